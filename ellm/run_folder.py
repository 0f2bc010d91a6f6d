"""The folder that holds everything about one run."""

import fcntl
import json
import os
import platform
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from operator import attrgetter
from pathlib import Path
from typing import Any

from ellm.config import FIELDS, load_settings
from ellm.errors import InputError
from ellm.settings import Settings
from ellm.text_files import read_text
from llm_service.templates import load_templates

FORMAT_VERSION = 1
LOGS = ("metrics.jsonl", "stats.jsonl")
_PACKAGES = (
    "ellm-rl",
    "ray",
    "torch",
    "numba",
    "numpy",
    "crafter",
    "transformers",
    "sentence-transformers",
)


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path
    summary: dict[str, Any]
    """What `summary.json` holds."""


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.checkpoints = self.path / "checkpoints"

    @classmethod
    def for_new_run(cls, out: str | os.PathLike[str] | None, settings: Settings) -> "RunFolder":
        """Checks the place, and writes nothing yet."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{settings.method}-seed{settings.seed}"
        folder = cls(Path("runs", name) if out is None else out)
        if folder.path.exists() and (not folder.path.is_dir() or any(folder.path.iterdir())):
            raise InputError(f"{folder.path} is not an empty folder; choose another --out")
        return folder

    def create(self, settings: Settings) -> None:
        versions = {name: _version(name) for name in _PACKAGES} | {
            "python": platform.python_version()
        }
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with (self.path / "run.json").open("x") as file:  # of two new runs, one gets it
                json.dump({"version": FORMAT_VERSION, "packages": versions}, file, indent=2)
        except OSError as error:
            raise InputError(f"cannot start a run in {self.path}: {error.strerror}") from None
        (self.path / "prompts").mkdir()
        for name, template in load_templates(settings.goals.templates).items():
            (self.path / "prompts" / f"{name}.txt").write_text(template.text + "\n", "utf-8")
        self.write_json("config.json", settings.public())

    def settings(self, overrides: Mapping[str, Any], may_set: tuple[str, ...]) -> Settings:
        """The run's own, with its own prompts. `overrides` may change the keys in `may_set`."""
        if not (self.path / "run.json").is_file():
            raise InputError(f"{self.path} is not a run folder: it has no run.json")
        if (version := self.read_json("run.json").get("version")) != FORMAT_VERSION:
            raise InputError(f"{self.path} has format {version}, from a newer ellm-rl; upgrade")
        prompts = {"goals.templates": self.path / "prompts"}
        own = load_settings(self.read_json("config.json"), overrides=prompts)
        settings = load_settings(own, overrides=overrides)
        changed = [key for key in FIELDS if attrgetter(key)(settings) != attrgetter(key)(own)]
        if fixed := [key for key in changed if not key.startswith(may_set)]:
            raise InputError("\n".join(f"{key}: is fixed for this run" for key in fixed))
        if "llm.model" in changed and "llm.revision" not in changed:
            return load_settings(settings, overrides={"llm.revision": None})
        return settings

    def set_steps(self, steps: int) -> None:
        """Reopens the run, for a new total."""
        self.write_json("config.json", self.read_json("config.json") | {"steps": steps})
        (self.path / "summary.json").unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out, for as long as this process lives."""
        with (self.path / "run.json").open("r+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another process is writing to {self.path}") from None
            yield

    def read_json(self, name: str) -> dict[str, Any]:
        text = read_text(self.path / name)
        try:
            data = json.loads(text)
        except ValueError as error:
            raise InputError(f"{self.path / name} is damaged: {error}") from None
        if not isinstance(data, dict):
            raise InputError(f"{self.path / name} is damaged: it holds no JSON object")
        return data

    def write_json(self, name: str, data: Mapping[str, Any]) -> None:
        """Atomically."""
        partial = self.path / f"{name}.partial"
        with partial.open("w") as file:
            file.write(json.dumps(data, indent=2) + "\n")
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path / name)

    def append(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a") as file:
            file.write("".join(json.dumps(row) + "\n" for row in rows))

    def log_sizes(self) -> dict[str, int]:
        return {name: (self.path / name).stat().st_size for name in LOGS}

    def rewind_logs(self, sizes: Mapping[str, int]) -> None:
        """Drops the rows after a checkpoint: the steps that they tell of will be taken again."""
        for name in LOGS:
            with (self.path / name).open("ab") as file:
                file.truncate(min(file.tell(), sizes.get(name, 0)))


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
