"""Finds what went wrong in a service or an actor, beneath Ray's wrapping of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import FrameSummary, extract_tb

from ray.exceptions import RayError, RayTaskError

from ellm_common.errors import RunError

_FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)$', re.MULTILINE)


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turns the failure of a service or an actor into a `RunError` that names its cause."""
    try:
        yield
    except (RunError, RayError) as error:
        cause = true_cause(error)
        if type(error) is RunError:
            raise  # it is explained already
        if not isinstance(cause, RunError | RayError):
            raise  # a bug, whose traceback is wanted
        raise RunError(str(cause)) from error


def true_cause(error: BaseException) -> BaseException:
    """Returns the exception as it was raised, in whichever process that was."""
    while isinstance(error, RayTaskError):
        error = error.cause
    return error


def frames_of(error: BaseException) -> list[FrameSummary]:
    """Lists the calls that led to an error, on into other processes, whose calls come as text."""
    remote = _FRAME.findall(str(error)) if isinstance(error, RayTaskError) else []
    local = extract_tb(error.__traceback__)
    return [*local, *(FrameSummary(file, int(line), name) for file, line, name in remote)]
