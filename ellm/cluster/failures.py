"""Tells the failures that a user can act on from our own bugs."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray.exceptions import RayError, RayTaskError

from ellm_common.errors import RunError


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turns the failure of a service or an actor into a `RunError` that names its cause."""
    try:
        yield
    except (RunError, RayError) as error:
        cause: BaseException = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if not isinstance(cause, RunError | RayError):
            raise  # a bug, whose traceback is wanted
        raise RunError(str(cause)) from error
