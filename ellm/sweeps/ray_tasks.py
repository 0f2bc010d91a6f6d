"""Carries out trials as Ray tasks: on a cluster, or because the runs need Ray themselves."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ellm.cluster.connection import ray_cluster, user_modules
from ellm.cluster.placement import await_resources, local_needs
from ellm.store.run_folder import Run
from ellm.sweeps.grid import Trial
from ellm.sweeps.trials import RETRIES, STOP_SECONDS, WAIT_SECONDS, carry_out
from ellm_common.errors import InputError, RunError


@dataclass
class RayPool:
    root: Path | str
    room: int
    marker: Path | None
    """A file in `root`, by which a node can tell that it sees the same folder."""
    home: str | None
    """The user's home, which a private Ray hides, and a run needs as for `~/.aws`."""
    _running: dict[Any, Trial] = field(default_factory=dict)

    def submit(self, trial: Trial) -> None:
        cpus = trial.settings.learner.threads if trial.settings.serial else 0
        task = ray.remote(_carry_out).options(num_cpus=cpus, max_retries=RETRIES)
        self._running[task.remote(trial, self.root, self.marker, self.home)] = trial

    def collect(self) -> list[tuple[Trial, Run | str]]:
        calls = ray.wait(list(self._running), timeout=WAIT_SECONDS)[0]
        return [(self._running.pop(call), _outcome(call)) for call in calls]

    def stop(self) -> None:
        for call in self._running:
            ray.cancel(call, recursive=False)
        if self._running:
            ray.wait(list(self._running), num_returns=len(self._running), timeout=STOP_SECONDS)


@contextmanager
def ray_pool(
    trials: Sequence[Trial], root: Path | str, room: int, address: str | None, *, may_queue: bool
) -> Iterator[RayPool]:
    """Joins or starts Ray. If it `may_queue`, a cluster gets all the trials at once."""
    cpus = max(
        trial.settings.learner.threads if trial.settings.serial else local_needs(trial.settings)[0]
        for trial in trials
    )
    modules = [name for trial in trials for name in user_modules(trial.settings)]
    with ray_cluster(address, room * cpus, {"parallel": room}, modules) as joined:
        if joined:
            try:
                await_resources(
                    [("a run", {"CPU": 1})] * cpus, trials[0].settings.cluster.wait_seconds
                )
            except RunError as error:
                raise InputError(str(error)) from None
        with _marker(root) as marker:
            room = len(trials) if joined and may_queue else room
            yield RayPool(root, room, marker, None if joined else str(Path.home()))


def _carry_out(trial: Trial, root: Path | str, marker: Path | None, home: str | None) -> Run:
    if home:
        os.environ["HOME"] = home
    if marker and not marker.exists():
        raise InputError(f"a node cannot see {root}; give --out a shared folder, or a bucket")
    return carry_out(trial, root)


def _outcome(call: Any) -> Run | str:
    try:
        return ray.get(call)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else None
        return str(cause if isinstance(cause, InputError | RunError | OSError) else error)


@contextmanager
def _marker(root: Path | str) -> Iterator[Path | None]:
    if isinstance(root, Path):
        with tempfile.NamedTemporaryFile(dir=root, prefix=".sweep-") as file:
            yield Path(file.name)
    else:
        yield None
