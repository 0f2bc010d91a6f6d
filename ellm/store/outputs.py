"""Writes where the user says, without harm to their files, to a run, or to another command."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Self

from ellm.store.run_folder import LOGS, QUALITY_FILE, STATUS_FILE, RunFolder
from ellm_common.errors import InputError
from ellm_common.files import draft_of

Name = str | os.PathLike[str]

_OF_A_RUN = (
    *("run.json", "config.json", "summary.json", "summary-*.json", ".lock"),
    *(*LOGS, STATUS_FILE, QUALITY_FILE),
    *("checkpoints", "best", "pretrained", "prompts", "set-aside", "tensorboard", "wandb"),
)


@dataclass(frozen=True)
class OutputFile:
    """A file to be written. Only with `force` may it take the place of another."""

    path: Path
    force: bool

    @classmethod
    def checked(cls, name: Name, force: bool) -> Self:
        """Refuses, before any work is done, a name that cannot or must not be written to."""
        path = Path(name).expanduser()
        check_no_run_owns(path)
        in_folder = path.parent.is_dir() and os.access(path.parent, os.W_OK)
        if not in_folder or (path.exists() and not path.is_file()):
            raise InputError(f"{path} is not a file name in a folder that can be written to")
        if os.path.lexists(path) and not force:
            raise _taken(path)
        return cls(path, force)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yields a temporary path to write to, which gets the real name if the block succeeds."""
        with draft_of(self.path) as draft:
            yield draft
            if not self.force:
                self._claim_name()

    def _claim_name(self) -> None:
        """Fails if another command has taken the name since it was checked."""
        try:
            self.path.touch(exist_ok=False)
        except FileExistsError:
            raise _taken(self.path) from None


@contextmanager
def output_folder(name: Name) -> Iterator[Path]:
    """Makes a folder, and keeps other commands out. A new one that stays empty is removed."""
    folder = Path(name).expanduser()
    is_new = not folder.exists()
    make_folder(folder)
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another command is writing to {folder}; choose another --out"
            ) from None
        if is_new:
            stack.callback(_remove_if_empty, folder)
        yield folder


@contextmanager
def empty_folder(name: Name) -> Iterator[Path]:
    """Yields an `output_folder`, provided that it holds nothing."""
    with output_folder(name) as folder:
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not an empty folder; choose another --out")
        yield folder


def make_folder(folder: Path) -> None:
    """Makes a folder for output unless it is there, and checks that it can be written to."""
    check_no_run_owns(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file, not an empty folder; choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to {folder}: Permission denied")


def check_no_run_owns(path: Path) -> None:
    """Refuses a name that any run has, or may yet give to a file, also by way of a link."""
    spellings = os.path.abspath(path), os.path.realpath(path)
    for spelling in map(Path, spellings):
        for each in (spelling, *spelling.parents):
            is_reserved = any(fnmatch(each.name.lower(), pattern) for pattern in _OF_A_RUN)
            if is_reserved and RunFolder(each.parent).has_run:
                raise InputError(f"{path} belongs to the run in {each.parent}; choose another name")


def _taken(path: Path) -> InputError:
    return InputError(f"{path} exists; choose another name, or overwrite it with --force")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
