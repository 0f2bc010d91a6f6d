"""Checkpoints: folders of JSON and safetensors that appear whole or not at all."""

import json
import logging
import os
import shutil
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from ellm_common.errors import InputError

logger = logging.getLogger("ellm.checkpoint")

FORMAT_VERSION = 1
ONLINE, AVERAGE = "online.", "average."
"""The prefixes of the names of the trained network's weights, and of their running averages."""
KEEP = 2
"""How many checkpoints are kept: the newest, and one to fall back on."""


class _DamagedError(InputError):
    pass


@dataclass
class Checkpoint:
    state: dict[str, Any]
    """Everything but the arrays, which is stored as JSON."""
    arrays: dict[str, dict[str, np.ndarray]]
    """The arrays, by file name and then by tensor name."""

    @property
    def has_nan(self) -> bool:
        """Whether some array holds NaN, so that a run could not go on from here."""
        arrays = (array for file in self.arrays.values() for array in file.values())
        return any(np.isnan(each.max(initial=0)) for each in arrays if each.dtype.kind == "f")


def save_checkpoint(folder: Path, steps: int, checkpoint: Checkpoint) -> Path:
    """Saves a checkpoint, deletes the oldest ones, and returns the new one's path."""
    final, partial = folder / f"step-{steps:012d}", folder / "partial"
    superseded = final.with_suffix(".old")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir(parents=True)
        _write(partial, checkpoint)
    except (OSError, SafetensorError) as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise OSError(f"the checkpoint failed ({error})") from error
    if final.exists():  # it stays a checkpoint until its successor is in place
        shutil.rmtree(superseded, ignore_errors=True)
        final.rename(superseded)
    partial.rename(final)
    _sync(folder)
    shutil.rmtree(superseded, ignore_errors=True)
    for old in [each for each in list_checkpoints(folder) if each.stem <= final.stem][KEEP:]:
        shutil.rmtree(old, ignore_errors=True)
    return final


def load_checkpoint(folder: Path, files: Collection[str] | None = None) -> Checkpoint:
    """Loads the newest intact checkpoint, with all its array files or only those named."""
    return find_checkpoint(folder, files)[1]


def find_checkpoint(folder: Path, files: Collection[str] | None = None) -> tuple[Path, Checkpoint]:
    """Returns the path and the contents of the newest intact checkpoint."""
    problems = []
    for path in list_checkpoints(folder):
        try:
            return path, read_checkpoint(path, files)
        except _DamagedError as error:
            problems.append(f"{path.name}: {error}")
            logger.warning("Passing over the damaged checkpoint %s: %s", path, error)
    detail = f" ({'; '.join(problems)})" if problems else ""
    raise InputError(f"{folder} holds no intact checkpoint{detail}")


def read_checkpoint(path: Path, files: Collection[str] | None = None) -> Checkpoint:
    """Reads the one checkpoint at `path`, and raises an `InputError` if that cannot be done."""
    try:
        return _read(path, files)
    except (OSError, json.JSONDecodeError, UnicodeError, SafetensorError) as error:
        raise _DamagedError(str(error)) from error


def list_checkpoints(folder: Path) -> list[Path]:
    """Returns the paths of a folder's checkpoints, newest first."""
    return sorted(
        folder.glob("step-*"), key=lambda path: (path.stem, not path.suffix), reverse=True
    )


def _write(path: Path, checkpoint: Checkpoint) -> None:
    (path / "state.json").write_text(json.dumps(checkpoint.state))
    for name, arrays in checkpoint.arrays.items():
        file = path / f"{name}.safetensors"
        save_file(arrays, file)
        shutil.copymode(path / "state.json", file)  # or only its owner could read it
    checksums = {file.name: _checksum(file) for file in sorted(path.iterdir())}
    (path / "manifest.json").write_text(json.dumps({"version": FORMAT_VERSION, "crc32": checksums}))
    for each in (*path.iterdir(), path):
        _sync(each)


def _read(path: Path, files: Collection[str] | None) -> Checkpoint:
    match json.loads((path / "manifest.json").read_text()):
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise InputError(f"{path} has format {version}, from a newer ellm-rl; upgrade")
        case {"version": int(), "crc32": dict(checksums)}:
            pass
        case _:
            raise _DamagedError("manifest.json is not a manifest")

    def verified(name: str) -> Path:
        if _checksum(path / name) != checksums.get(name):
            raise _DamagedError(f"{name} fails its checksum")
        return path / name

    if files is None:
        files = [Path(name).stem for name in checksums if name.endswith(".safetensors")]
    return Checkpoint(
        state=json.loads(verified("state.json").read_text()),
        arrays={name: load_file(verified(f"{name}.safetensors")) for name in files},
    )


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
