"""Carries out a sweep's trials as Ray tasks. Their run folders are the only state.

Tune would keep a second state beside them, as pickles, and has no place for a trial that waits
for another.
"""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ellm.api import pretrain, transfer
from ellm.cluster.connection import ray_cluster, user_modules
from ellm.cluster.placement import await_resources, local_needs
from ellm.config.fields import Carried
from ellm.config.loading import flat_settings
from ellm.config.parts import run_strategy
from ellm.monitoring.logs import notices_on_stderr
from ellm.monitoring.measures import headline
from ellm.monitoring.wandb_log import check_wandb
from ellm.run.downstream import with_agent
from ellm.run.pinning import pin_models
from ellm.run.resubmission import same_run
from ellm.run.warming import warm
from ellm.store.locations import Location, inside, open_folder
from ellm.store.run_folder import Run
from ellm.sweeps.grid import Trial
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

RETRIES = 2
"""How often a run whose process or node dies is restarted from its checkpoint."""
TRIAL_BYTES = 2 * 10**9
"""About what a run on symbols takes, without an LLM."""
STOP_SECONDS = 60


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
                    _warm_caches(schedule.waiting)
                    workers = _workers(schedule.waiting, parallel, address)
                    most, schedule.home = stack.enter_context(workers)
                    marker = stack.enter_context(_marker(root))
                schedule.run(most, marker)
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
    running: dict[Any, Trial] = field(default_factory=dict)
    finished: dict[str, Run] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    home: str | None = None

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

    def run(self, most: int, marker: Path | None) -> None:
        with undisturbed():
            while not stop_requested():
                ready = [e for e in self.waiting if e.source is None or e.source in self.finished]
                for trial in ready[: most - len(self.running)]:
                    self._submit(trial, marker)
                if not self.running:
                    return
                self._collect(ray.wait(list(self.running), timeout=0.5)[0])
            logger.info("Stopping: each run saves a checkpoint")
            for call in self.running:
                ray.cancel(call, recursive=False)
            ray.wait(list(self.running), num_returns=len(self.running), timeout=STOP_SECONDS)

    def _submit(self, trial: Trial, marker: Path | None) -> None:
        self.waiting.remove(trial)
        cpus = trial.settings.learner.threads if trial.settings.serial else 0
        task = ray.remote(_carry_out).options(num_cpus=cpus, max_retries=RETRIES)
        self.running[task.remote(trial, self.root, marker, self.home)] = trial

    def _collect(self, calls: list[Any]) -> None:
        for call in calls:
            trial = self.running.pop(call)
            try:
                run = self.finished[trial.path] = ray.get(call)
            except RayError as error:
                cause = error.cause if isinstance(error, RayTaskError) else None
                expected = isinstance(cause, InputError | RunError | OSError)
                self.failures[trial.path] = " ".join(str(cause if expected else error).split())
                logger.warning("%s failed: %s", trial.path, self.failures[trial.path])
            else:
                measure = headline(run.summary, trial.settings.transfer.task)
                gist = measure.brief.format(measure.scale * run.summary[measure.key])
                logger.info("%d/%d %s: %s", len(self.finished), self.total, trial.path, gist)
                warning = run.summary.get("warning")
                if warning:
                    logger.warning("Warning, for %s: %s", trial.path, warning)


def _carry_out(trial: Trial, root: Path | str, marker: Path | None, home: str | None) -> Run:
    """Carries out one trial. `home` restores the user's home on a private Ray, as for `~/.aws`."""
    if home:
        os.environ["HOME"] = home
    if marker and not marker.exists():
        raise InputError(f"a node cannot see {root}; give --out a shared folder, or a bucket")
    out = inside(root, trial.path)
    with open_folder(out) as folder:
        if folder.finished:  # by an attempt that died before it could say so
            return folder.result()
    if trial.source is None:
        return pretrain(trial.settings, out=out, progress=False)
    values = Carried(flat_settings(trial.settings))
    task, mode = values["transfer.task"], values["transfer.mode"]
    source = inside(root, trial.source)
    return transfer(source, task=task, mode=mode, overrides=values, out=out, progress=False)


def _warm_caches(trials: Sequence[Trial]) -> None:
    """Fills the caches once, so that no run with factored or closed goals loads its own LLM."""
    askers = [
        trial.settings
        for trial in trials
        if trial.settings.needs_llm and trial.settings.serial and trial.settings.llm.loads_model
        if trial.settings.llm.max_queries is None
        and not run_strategy(trial.settings).asks_per_state
    ]
    models = sorted({each.llm.model for each in askers})
    if models:
        logger.info("Filling the goal cache for %s", ", ".join(models))
    distinct = {(each.env, each.llm, each.goals, each.cache): each for each in askers}
    for settings in distinct.values():
        warm(settings, None, None, progress=False)


@contextmanager
def _workers(
    trials: Sequence[Trial], parallel: int | None, address: str | None
) -> Iterator[tuple[int, str | None]]:
    """Joins or starts Ray, and yields the most trials at once and, on this machine, the home."""
    serial = all(trial.settings.serial for trial in trials)
    cpus = max(
        trial.settings.learner.threads if trial.settings.serial else local_needs(trial.settings)[0]
        for trial in trials
    )
    room = min(core_limit() // cpus, free_memory() // TRIAL_BYTES)
    most = min(parallel or (max(1, room) if serial else 1), len(trials))
    modules = [name for trial in trials for name in user_modules(trial.settings)]
    with ray_cluster(address, most * cpus, {"parallel": most}, modules) as joined:
        if joined:
            try:
                await_resources(
                    [("a run", {"CPU": 1})] * cpus, trials[0].settings.cluster.wait_seconds
                )
            except RunError as error:
                raise InputError(str(error)) from None
            most = len(trials) if serial and not parallel else most  # a cluster queues them
        yield most, None if joined else str(Path.home())


@contextmanager
def _marker(root: Path | str) -> Iterator[Path | None]:
    """Yields a temporary file in `root`, by which a node can tell that it sees the same folder."""
    if not isinstance(root, Path):
        yield None
        return
    try:
        root.mkdir(parents=True, exist_ok=True)
        file = tempfile.NamedTemporaryFile(dir=root, prefix=".sweep-")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot write to {root}: {error.strerror}") from None
    with file:
        yield Path(file.name)
