"""Decides which of a sweep's trials run, when and where. Their run folders are the only state.

Tune would keep a second state beside them, as pickles, and has no place for a trial that waits
for another.
"""

import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ellm.cluster.sharing import joins_cluster
from ellm.config.parts import run_strategy
from ellm.config.settings import Settings
from ellm.monitoring.logs import notices_on_stderr
from ellm.monitoring.measures import headline
from ellm.monitoring.wandb_log import check_wandb
from ellm.run.downstream import with_agent
from ellm.run.pinning import pin_models
from ellm.run.resubmission import same_run
from ellm.store.locations import Location, inside, open_folder
from ellm.store.run_folder import Run
from ellm.sweeps.grid import Trial, wants_gpu
from ellm.sweeps.processes import ProcessPool
from ellm.sweeps.trials import Pool
from ellm_common.errors import InputError, RunError
from ellm_common.limits import core_limit, free_memory
from ellm_common.signals import (
    Terminated,
    interruptible,
    stop_requested,
    stop_requests,
    undisturbed,
)

logger = logging.getLogger("ellm.sweep")

TRIAL_BYTES, LLM_BYTES = 2 * 10**9, 3 * 10**9
"""About what a run on symbols takes, and what the default LLM adds to that."""


def run_trials(
    trials: Sequence[Trial], out: Location, parallel: int | None, address: str | None
) -> list[Run]:
    with open_folder(out) as folder:
        if folder.has_run or folder.path.is_file():
            raise InputError(f"{folder.location} is a run or a file; choose another --out")
        root = folder.location
    trials = [replace(trial, settings=pin_models(trial.settings)) for trial in trials]
    schedule = _Schedule(root, len(trials))
    for trial in trials:
        check_wandb(trial.settings)
        schedule.check_folder(trial)
    with notices_on_stderr(unless_handled=True):
        logger.info("%d of %d runs to do, in %s", len(schedule.waiting), len(trials), root)
        if schedule.waiting:
            with suppress(Terminated), stop_requests(), ExitStack() as stack:
                with interruptible():
                    _check_writable(root)
                    pool = stack.enter_context(_pool(schedule.waiting, root, parallel, address))
                schedule.run(pool)
    unfinished = len(trials) - len(schedule.finished)
    if unfinished:
        failures = "".join(f"{path}: {cause}\n" for path, cause in schedule.failures.items())
        raise RunError(f"{failures}{unfinished} runs are unfinished; the same command goes on")
    return [schedule.finished[trial.path] for trial in trials]


@dataclass
class _Schedule:
    root: Path | str
    total: int
    waiting: list[Trial] = field(default_factory=list)
    finished: dict[str, Run] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def check_folder(self, trial: Trial) -> None:
        """Refuses a folder that holds anything but this trial."""
        with open_folder(inside(self.root, trial.path)) as folder:
            if not folder.has_run:
                folder.check_empty()
            elif trial.source:
                with open_folder(inside(self.root, trial.source)) as source:
                    same_run(folder, with_agent(trial.settings, source)[0])
            else:
                same_run(folder, trial.settings)
            if folder.finished:
                self.finished[trial.path] = folder.result()
            else:
                self.waiting.append(trial)

    def run(self, pool: Pool) -> None:
        running = 0
        with undisturbed(), ExitStack() as stack:
            stack.callback(pool.stop)
            while not stop_requested():
                ready = [e for e in self.waiting if e.source is None or e.source in self.finished]
                for trial in ready[: pool.room - running]:
                    self.waiting.remove(trial)
                    pool.submit(trial)
                    running += 1
                if not running:
                    return
                for trial, outcome in pool.collect():
                    self._note(trial, outcome)
                    running -= 1
            logger.info("Stopping: each run saves a checkpoint")

    def _note(self, trial: Trial, outcome: Run | str) -> None:
        if isinstance(outcome, str):
            self.failures[trial.path] = " ".join(outcome.split())
            logger.warning("%s failed: %s", trial.path, self.failures[trial.path])
            return
        self.finished[trial.path] = outcome
        measure = headline(outcome.summary, trial.settings.transfer.task)
        gist = measure.brief.format(measure.scale * outcome.summary[measure.key])
        logger.info("%d/%d %s: %s", len(self.finished), self.total, trial.path, gist)
        if outcome.summary.get("warning"):
            logger.warning("Warning, for %s: %s", trial.path, outcome.summary["warning"])


def _pool(
    trials: Sequence[Trial], root: Path | str, parallel: int | None, address: str | None
) -> AbstractContextManager[Pool]:
    """Returns plain processes for serial trials on this machine, and otherwise Ray."""
    serial = all(trial.settings.serial for trial in trials)
    threads = max(trial.settings.learner.threads for trial in trials)
    asks_as_it_goes = any(_loads_llm(e.settings) and not _can_warm(e.settings) for e in trials)
    size = TRIAL_BYTES + LLM_BYTES * asks_as_it_goes
    fitting = max(1, min(core_limit() // threads, free_memory() // size)) if serial else 1
    room = min(parallel or fitting, len(trials))
    is_local = not joins_cluster(address)
    if room > 1 or not is_local:
        _warm_caches(trials)
    if serial and is_local:
        variables = {"OMP_NUM_THREADS": str(max(threads, core_limit() // room)), **os.environ}
        if room > 1 and not any(wants_gpu(trial.settings) for trial in trials):
            variables["CUDA_VISIBLE_DEVICES"] = ""  # or each run's LLM would take all of one
        return nullcontext(ProcessPool(root, room, variables))
    from ellm.sweeps.ray_tasks import ray_pool

    return ray_pool(trials, root, room, address, may_queue=serial and not parallel)


def _check_writable(root: Path | str) -> None:
    if isinstance(root, Path):
        try:
            root.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
        except OSError as error:
            raise InputError(f"cannot write to {root}: {error.strerror}") from None


def _warm_caches(trials: Sequence[Trial]) -> None:
    """Fills the caches once, so that no run with factored or closed goals loads its own LLM."""
    askers = [e.settings for e in trials if _loads_llm(e.settings) and _can_warm(e.settings)]
    models = sorted({each.llm.model for each in askers})
    if models:
        logger.info("Filling the goal cache for %s", ", ".join(models))
    distinct = {(each.env, each.llm, each.goals, each.cache): each for each in askers}
    for settings in distinct.values():
        from ellm.run.warming import warm

        warm(settings, None, None, progress=False)


def _loads_llm(settings: Settings) -> bool:
    return settings.needs_llm and settings.serial and settings.llm.loads_model


def _can_warm(settings: Settings) -> bool:
    return settings.llm.max_queries is None and not run_strategy(settings).asks_per_state
