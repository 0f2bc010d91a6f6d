"""Mirrors a run's metrics to Weights & Biases, if the settings ask for that."""

import hashlib
import importlib.util
import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from ellm.config.settings import Settings
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from ellm_common.settings import given

logger = logging.getLogger("ellm.wandb")


def check_wandb(settings: Settings) -> None:
    if settings.output.wandb_project and not importlib.util.find_spec("wandb"):
        raise InputError("output.wandb_project needs the `wandb` extra: pip install '.[wandb]'")


class WandbLog:
    """Logs to Weights & Biases. A failure ends no run, since the run folder has every figure."""

    def __init__(self, settings: Settings, folder: RunFolder) -> None:
        self._settings = settings
        self._folder = folder
        self._run: Any = None

    def __enter__(self) -> Self:
        if self._settings.output.wandb_project:
            with self._tolerant():
                self._run = self._start(self._settings.output.wandb_project)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._run:
            with self._tolerant():
                self._run.finish(exit_code=int(error is not None))

    def add(self, row: Mapping[str, Any]) -> None:
        if self._run:
            with self._tolerant():
                self._run.log(given(row))

    def conclude(self, summary: Mapping[str, Any]) -> None:
        if self._run:
            with self._tolerant():
                self._run.summary.update({"final": dict(summary)})

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._run = None
            logger.warning("Going on without Weights & Biases: %s", error)

    def _start(self, target: str) -> Any:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        entity, _, project = target.rpartition("/")
        location, config = str(self._folder.location).partition("?")[0], self._settings.public()
        identity = json.dumps([location, self._folder.read_json("run.json")])
        run = wandb.init(
            entity=entity or None,
            project=project,
            id=hashlib.sha256(identity.encode()).hexdigest()[:16],  # the same after a resume
            resume="allow",
            name=self._folder.name,
            group=self._settings.output.label or self._settings.method,
            config=config,
            dir=self._folder.path,
            reinit="create_new",
            # Left to itself it records the command line, which may hold a password.
            settings=wandb.Settings(
                x_disable_meta=True, x_disable_stats=True, console="off", quiet=True, symlink=False
            ),
        )
        run.define_metric("*", step_metric="steps")
        return run
