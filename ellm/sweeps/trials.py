"""Carries out one trial, and says what a pool that does so must offer."""

from pathlib import Path
from typing import Protocol

from ellm.api import pretrain, transfer
from ellm.config.fields import Carried
from ellm.config.loading import flat_settings
from ellm.store.locations import inside, open_folder
from ellm.store.run_folder import Run
from ellm.sweeps.grid import Trial

RETRIES = 2
"""How often a run whose process or node dies is restarted from its checkpoint."""
WAIT_SECONDS = 0.5
STOP_SECONDS = 60


class Pool(Protocol):
    """Carries out trials side by side."""

    room: int
    """The most trials that may be under way."""

    def submit(self, trial: Trial) -> None: ...

    def collect(self) -> list[tuple[Trial, Run | str]]:
        """Waits briefly, and returns the trials that have ended: each run, or why it failed."""

    def stop(self) -> None:
        """Has each run save a checkpoint and end, and waits for that."""


def carry_out(trial: Trial, root: Path | str) -> Run:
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
