"""Keeps a learner going to the last step: saves it, stops it on request, and replaces it."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ellm.cluster.failures import explained_failures
from ellm.cluster.placement import await_resources, learner_demands
from ellm.config.settings import Settings
from ellm.monitoring.monitor import Monitor, Row
from ellm.run.signals import stop_requests
from ellm.run.validation import Validator
from ellm.store.run_folder import LOGS, RunFolder
from ellm_common.errors import InputError, RunError
from learner.checkpoint import Checkpoint, find_checkpoint, list_checkpoints, save_checkpoint
from learner.plan import Plan
from learner.ray_actor import Learner, LearnerLostError, RemoteLearner
from learner.trainer import Trainer

logger = logging.getLogger("ellm")

Callback = Callable[[Row], object]

MAX_LOSSES = 3
"""How often the learner may die between one checkpoint and the next."""


@dataclass
class Supervisor:
    settings: Settings
    folder: RunFolder
    plan: Plan
    monitor: Monitor
    saved: int
    """The step of the newest checkpoint."""
    callback: Callback | None = None

    def run(self, checkpoint: Checkpoint | None) -> None:
        """To the last step. A learner that dies gives way to a new one, from the checkpoint."""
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
            await_resources(learner_demands(self.settings, actors=1), self.plan.patience)
            checkpoint = starting_point(self.folder, self.settings)

    def _run_learner(self, checkpoint: Checkpoint | None) -> None:
        self.saved = checkpoint.state["progress"]["steps"] if checkpoint else 0
        with closing(self._create_learner()) as learner:
            if checkpoint:
                learner.restore(checkpoint)
                checkpoint.arrays.clear()  # as large as the replay
            carried = checkpoint.state["monitor"] if checkpoint else None
            with self.monitor.recording(learner.report(), carried):
                self.monitor.watcher.announce("training")
                self._learn(learner, self.monitor)

    def _create_learner(self) -> Learner:
        if self.settings.learner.gpus and not self.settings.serial:
            return RemoteLearner(self.plan)
        return Trainer(self.plan, serial=self.settings.serial)

    def _learn(self, learner: Learner, monitor: Monitor) -> None:
        interval = self.settings.output.checkpoint_seconds
        due = time.monotonic() + interval
        validate = Validator(self.settings, self.folder, self.plan.rollout, self.saved)
        with stop_requests() as stop:
            while not monitor.report.done:
                try:
                    if stop.is_set():
                        raise RunError("stopped on request")
                    with explained_failures():
                        report = learner.advance()
                    if report.progress.steps > self.saved and self.folder.finished:
                        self.folder.reopen(self.settings.steps)
                    scores = {}
                    try:
                        with explained_failures():
                            scores = validate(learner, report)
                    finally:  # the report's episodes come only once
                        row = monitor.update(report, scores)
                except RunError:
                    self._save(learner, monitor)
                    raise
                if row and not self._goes_on(row, learner):
                    return
                has_news = monitor.report.progress.steps > self.saved
                if monitor.report.done or (has_news and time.monotonic() > due):
                    self._save(learner, monitor)
                    due = time.monotonic() + interval

    def _goes_on(self, row: Row, learner: Learner) -> bool:
        """It saves the run if the callback stops it, or fails."""
        goes_on = False
        try:
            answer = self.callback(dict(row)) if self.callback else None
            goes_on = not (isinstance(answer, bool | np.bool_) and not answer)
        finally:
            if not goes_on:
                self._save(learner, self.monitor)
        return goes_on

    def _save(self, learner: Learner, monitor: Monitor) -> None:
        monitor.update(learner.report())
        checkpoint, steps = learner.checkpoint(), monitor.report.progress.steps
        checkpoint.state["monitor"] = monitor.state()
        save_checkpoint(self.folder.checkpoints, steps, checkpoint)
        self.saved = steps
        self.folder.publish()


def starting_point(folder: RunFolder, settings: Settings) -> Checkpoint | None:
    """The newest intact checkpoint. Any that cannot be read is refused, or else set aside."""
    paths = list_checkpoints(folder.checkpoints)
    # In a store, one without a manifest is an upload that broke off.
    if not paths or (folder.uploaded and not any((e / "manifest.json").exists() for e in paths)):
        if folder.finished:  # starting again would wipe its results
            raise InputError(f"{folder.location} has finished, but its checkpoints are gone")
        logger.warning("The run has no checkpoint, so it starts from the beginning")
        if paths or any(log.stat().st_size for name in LOGS for log in folder.path.glob(name)):
            logger.warning("What it had is kept in %s", folder.set_aside(paths))
        return None
    try:
        path, checkpoint = find_checkpoint(folder.checkpoints)
    except InputError as error:
        raise InputError(
            f"{error}\nnothing was changed; restore one, or move that folder away to start again"
        ) from None
    if (done := checkpoint.state["progress"]["steps"]) > settings.steps:
        raise InputError(f"steps is the new total, and the run has taken {done:,} already")
    if unread := paths[: paths.index(path)]:
        logger.warning("What could not be read is kept in %s", folder.set_aside(unread))
    logger.info("Resuming from step %s", f"{done:,}")
    return checkpoint
