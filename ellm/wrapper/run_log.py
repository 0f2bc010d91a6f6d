"""Keeps a wrapper's run folder: its metrics, its catalogue and its live page."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from actors.goals.adaptive import Coordinator
from actors.goals.spec import GoalSpec
from ellm.config.settings import Settings
from ellm.monitoring.monitor import Monitor
from ellm.monitoring.wandb_log import WandbLog, check_wandb
from ellm.monitoring.watcher import Watcher
from ellm.store.locations import open_folder
from learner.checkpoint import Checkpoint, save_checkpoint
from learner.report import Activity, Progress, Report
from llm_service.cache.address import CacheAddress

SAVE_SECONDS = 10


class RunLog:
    """Its checkpoints hold no agent, but only what `ellm discoveries` reads."""

    def __init__(self, monitor: Monitor) -> None:
        self.failure: BaseException | None = None
        """If it is set at the end, the run has not finished."""
        self._monitor = monitor
        self._save_at = 0.0

    def update(self, report: Report, coordinator: Coordinator | None) -> None:
        monitor = self._monitor
        monitor.update(report)
        if coordinator and (report.done or time.monotonic() > self._save_at):
            self._save_at = time.monotonic() + SAVE_SECONDS
            state = {"progress": asdict(report.progress), "catalogue": coordinator.export()}
            save_checkpoint(
                monitor.folder.checkpoints, report.progress.steps, Checkpoint(state, {})
            )


@contextmanager
def run_log(
    out: Path | str, env_name: str, settings: Settings, spec: GoalSpec, cache: CacheAddress | None
) -> Iterator[RunLog]:
    """Makes the folder, and serves the page until the block ends."""
    check_wandb(settings)
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder(out))
        folder.check_empty()
        stack.enter_context(folder.locked())
        folder.create(settings, spec.description.packages, wrapped=env_name)
        watcher = stack.enter_context(Watcher(settings, folder, spec, cache, {}, Progress()))
        wandb = stack.enter_context(WandbLog(settings, folder))
        monitor = Monitor(settings, folder, watcher, wandb, time.monotonic(), show_bar=False)
        stack.enter_context(monitor.recording(Report(Progress(), Activity(), done=False), None))
        watcher.announce("training")
        log = RunLog(monitor)
        yield log
        if log.failure:
            stack.__exit__(type(log.failure), log.failure, None)  # the watcher stores the reason
            return
        folder.write_json("summary.json", monitor.summary(monitor.recent_scores()))
        folder.publish()
