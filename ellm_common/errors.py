"""The errors that are raised on purpose. Any other is a bug."""

import traceback

import numpy as np


class InputError(ValueError):
    """A setting, file or argument is wrong. The command line exits with 2."""


class RunError(RuntimeError):
    """Something failed while running. The command line exits with 1."""


class UserCodeError(RunError):
    """A plug-in or a filter misbehaves. Found before a run, it becomes an `InputError`."""


def first_line(error: BaseException) -> str:
    """Of a library's message, which may run to pages."""
    return str(error).strip().partition("\n")[0]


def located(error: BaseException) -> str:
    """An unexpected error, with the last place that it passed outside installed packages."""
    frames = traceback.extract_tb(error.__traceback__)
    last = next((e for e in reversed(frames) if "-packages" not in e.filename), frames[-1])
    return f"{type(error).__name__}: {error} (in {last.name}, {last.filename}, line {last.lineno})"


def in_brief(numbers: np.ndarray) -> str:
    """An array that is not what was asked for."""
    return f"the shape {numbers.shape}" + (
        "" if np.isfinite(numbers).all() else ", with NaN or inf"
    )
