"""The folder that holds everything about one run."""

import json
import os
import platform
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from ellm.config import load_settings
from ellm.errors import InputError
from ellm.settings import Settings
from ellm.text_files import read_text

FORMAT_VERSION = 1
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
        self.write_json("config.json", settings.public())

    def settings(self, overrides: Mapping[str, Any] | None = None) -> Settings:
        if not (self.path / "run.json").is_file():
            raise InputError(f"{self.path} is not a run folder: it has no run.json")
        if (version := self.read_json("run.json").get("version")) != FORMAT_VERSION:
            raise InputError(f"{self.path} has format {version}, from a newer ellm-rl; upgrade")
        return load_settings(self.read_json("config.json"), overrides=overrides)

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


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
