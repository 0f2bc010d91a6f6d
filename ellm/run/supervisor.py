"""Keeps a learner going to the last step: saves it, whatever ends the run, and replaces it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ellm.cluster.placement import await_resources, learner_demands
from ellm.config.settings import Settings
from ellm.monitoring.monitor import Monitor, Row
from ellm.run.recovery import starting_point
from ellm.run.uploads import Uploader
from ellm.run.validation import Validator
from ellm.store.run_folder import RunFolder
from ellm_common.errors import RunError, WriteError, located, writing_to
from ellm_common.signals import Terminated, interruptible, last_resort, stop_requested, undisturbed
from learner.checkpoint import Checkpoint, save_checkpoint
from learner.plan import Plan
from learner.ray_actor import Learner, LearnerLostError, RemoteLearner
from learner.report import Report
from learner.trainer import Trainer

logger = logging.getLogger("ellm")

Callback = Callable[[Row], object]

MAX_LOSSES = 3
"""How often the learner may die between one checkpoint and the next."""
ROUND_SECONDS = 1.0
"""How long a stop waits for the round in progress. `ray job stop` allows 3 s, saving included."""
CLOSE_SECONDS = 3.0
"""How long a stop waits for the envs to close."""


@dataclass
class Supervisor:
    settings: Settings
    folder: RunFolder
    plan: Plan
    monitor: Monitor
    uploader: Uploader
    saved: int
    """The step of the newest checkpoint."""
    callback: Callback | None = None
    callback_error: BaseException | None = None
    """What the callback has raised, which its author expects to get back as it is."""

    def run(self, checkpoint: Checkpoint | None) -> None:
        """Trains to the last step. A learner that dies is replaced, from the newest checkpoint."""
        losses: list[int] = []
        while True:
            try:
                return self._run_learner(checkpoint)
            except LearnerLostError as error:
                losses.append(self.saved)
                if losses.count(self.saved) >= MAX_LOSSES:
                    raise RunError(f"the learner keeps dying: {error}") from error
                logger.warning("The learner is lost, and will be replaced: %s", error)
            self.monitor.watcher.announce("recovering")
            with interruptible():
                await_resources(learner_demands(self.settings, actors=1), self.plan.patience)
                checkpoint = starting_point(self.folder, self.settings)

    def _run_learner(self, checkpoint: Checkpoint | None) -> None:
        self.saved = checkpoint.state["progress"]["steps"] if checkpoint else 0
        with ExitStack() as stack:
            with interruptible():
                learner = self._create_learner()
                stack.callback(_close, learner)
                if checkpoint:
                    learner.restore(checkpoint)
                    checkpoint.arrays.clear()  # as large as the replay
                report = learner.report()
            carried = checkpoint.state["monitor"] if checkpoint else None
            with self._writing():
                stack.enter_context(self.monitor.recording(report, carried))
            self.monitor.watcher.announce("training")
            try:
                with last_resort(partial(self._rescue, learner)):
                    self._learn(learner)
            except (LearnerLostError, WriteError):  # there is no learner, or the logs lack rows
                raise
            except BaseException:
                self._rescue(learner)
                raise

    def _create_learner(self) -> Learner:
        if self.settings.learner.gpus and not self.settings.serial:
            return RemoteLearner(self.plan)
        return Trainer(self.plan, serial=self.settings.serial)

    def _learn(self, learner: Learner) -> None:
        interval = self.settings.output.checkpoint_seconds
        due = time.monotonic() + interval
        validate = Validator(self.settings, self.folder, self.plan.rollout, self.saved)
        goes_on = not self.monitor.report.done
        while goes_on:
            if stop_requested():
                raise Terminated
            self.uploader.retry()
            row = self._take_round(learner, validate)
            goes_on = self._callback_agrees(row) and not self.monitor.report.done
            if not goes_on:
                _finish(learner)
            has_news = self.monitor.report.progress.steps > self.saved
            if not goes_on or (has_news and time.monotonic() > due):
                self._record(learner.report())
                with undisturbed():
                    self._save(learner.checkpoint())
                due = time.monotonic() + interval

    def _take_round(self, learner: Learner, validate: Validator) -> Row | None:
        report, scores = None, {}
        try:
            with interruptible(after=ROUND_SECONDS):
                report = learner.advance()
                scores = validate(learner, report)
        finally:  # a report's episodes come only once
            row = self._record(report, scores) if report else None
        return row

    def _callback_agrees(self, row: Row | None) -> bool:
        if not row or not self.callback:
            return True
        try:
            with interruptible(after=ROUND_SECONDS):
                answer = self.callback(dict(row))
        except (Exception, SystemExit) as error:
            self.callback_error = error
            raise
        return not (isinstance(answer, bool | np.bool_) and not answer)

    def _record(self, report: Report, scores: dict[str, Any] | None = None) -> Row | None:
        with self._writing():
            if report.progress.steps > self.saved and self.folder.finished:
                self.folder.reopen(self.settings)
            return self.monitor.update(report, scores)

    def _save(self, checkpoint: Checkpoint) -> None:
        steps = checkpoint.state["progress"]["steps"]
        with self._writing():
            checkpoint.state["monitor"] = self.monitor.state()
            save_checkpoint(self.folder.checkpoints, steps, checkpoint)
            self.saved = steps
        self.uploader.send()

    def _rescue(self, learner: Learner) -> None:
        """Saves a run that is ending early. A failure to do so does not hide why it ends."""
        try:
            report = learner.report()
            with undisturbed():
                try:
                    self._record(report)
                except WriteError:
                    raise
                except Exception as error:  # of the env's `summarise`, after the episodes' rows
                    logger.warning("The last row of metrics is left out: %s", located(error))
                checkpoint = learner.checkpoint()
                if not stop_requested() and checkpoint.has_nan:
                    raise RunError("the learner holds NaN")
                self._save(checkpoint)
        except Exception as error:
            logger.warning("The steps since the last checkpoint are not saved: %s", error)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with undisturbed(), writing_to(self.folder.path):
            yield


def _finish(learner: Learner) -> None:
    """Has the last captions graded, even if it is a callback that ends the run."""
    with interruptible(after=ROUND_SECONDS):
        while not learner.finish():
            pass


def _close(learner: Learner) -> None:
    """Closes the learner, and only warns if its envs fail, so as not to hide an earlier error."""
    with suppress(Terminated), interruptible(after=CLOSE_SECONDS):
        try:
            learner.close()
        except (Exception, SystemExit) as error:
            logger.warning("Warning: the envs did not close: %s", located(error))
