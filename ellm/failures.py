"""Tells the failures that a user can act on from our own bugs."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray.exceptions import RayError, RayTaskError

from actors.captioners.service import CaptionerError
from actors.user_code import UserCodeError
from ellm.errors import RunError
from ellm.placement import ResourceError
from learner.errors import ActorsDownError
from llm_service.cache import CacheError
from llm_service.errors import LLMError
from reward_service.service import RewardError

_EXPECTED = (
    *(LLMError, CacheError, RewardError, CaptionerError, UserCodeError),
    *(ActorsDownError, ResourceError, RayError),
)


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turns the failure of a service or an actor into a `RunError` that names its cause."""
    try:
        yield
    except _EXPECTED as error:
        cause: BaseException = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if not isinstance(cause, _EXPECTED):
            raise  # a bug, whose traceback is wanted
        raise RunError(str(cause)) from error
