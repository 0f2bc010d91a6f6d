"""The errors that are raised on purpose. Any other is a bug."""

import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np


class InputError(ValueError):
    """A setting, file or argument is wrong. The command line exits with 2."""


class RunError(RuntimeError):
    """Something failed while running. The command line exits with 1."""


class UserCodeError(RunError):
    """A plug-in or a filter misbehaves. Found before a run, it becomes an `InputError`."""


class WriteError(RunError):
    """A file of the run could not be written, so its logs may lack rows."""


class UploadError(RunError):
    """Object storage lacks some of a run's files. Trying again may help."""


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Blames the folder for an `OSError`, so the block should do nothing but write to it."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write to {folder}: {error}") from error


def first_line(error: BaseException) -> str:
    """Returns the first line of an error's message, which may run to pages."""
    return str(error).strip().partition("\n")[0]


def located(error: BaseException, frames: Sequence[traceback.FrameSummary] = ()) -> str:
    """Names an unexpected error, with the last place that it passed outside any library.

    The `frames` are by default those of its traceback.
    """
    frames = frames or traceback.extract_tb(error.__traceback__)
    standard = sysconfig.get_path("stdlib")
    own = [e for e in frames if "-packages" not in e.filename and standard not in e.filename]
    last = (own or frames)[-1]
    return f"{type(error).__name__}: {error} (in {last.name}, {last.filename}, line {last.lineno})"


def in_brief(numbers: np.ndarray) -> str:
    """Describes a wrong array for an error message: its shape, and any NaN or inf."""
    return f"the shape {numbers.shape}" + (
        "" if np.isfinite(numbers).all() else ", with NaN or inf"
    )
