"""The environment that `ellm.wrap` makes of a sentence, and of any functions that it is given."""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from actors.envs.environment import Environment
from actors.envs.states import State
from ellm_common import settings as base

CAPTIONERS = ("caption_state", "caption_transition", "facts")


class Sentence(Environment):
    """Its options are all that the LLM is told. Each wrapper adds the captioners to its own."""

    class Options(base.Options):
        description: str = ""
        action_names: tuple[str, ...] = ()

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.description, self.action_names = self.options.description, self.options.action_names


def no_caption(state: State) -> str:
    """Stands in for the state captioner of a user who has written the other one alone."""
    return ""


def importable_name(function: Callable[..., Any]) -> str | None:
    """Returns the `module:name` that gives this function again, if there is one."""
    name = f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', '')}"
    with suppress(ValueError, ImportError, AttributeError):
        if pkgutil.resolve_name(name) is function:
            return name.replace("__mp_main__:", "__main__:")  # the script, in a worker
    return None
