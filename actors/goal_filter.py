"""Keeps unwanted goals from the agent: by a deny-list, and by a function of the user's."""

import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from fnmatch import translate

from llm_service.settings import GoalSettings


class GoalFilterError(RuntimeError):
    pass


class GoalFilter:
    def __init__(self, settings: GoalSettings, aliases: Mapping[str, str]) -> None:
        self._patterns = [re.compile(translate(each)) for each in settings.deny]
        self._other_names = {**aliases, **{goal: alias for alias, goal in aliases.items()}}
        self._name = settings.filter
        self._hook = load_hook(settings.filter) if settings.filter else None

    def __bool__(self) -> bool:
        return bool(self._patterns or self._hook)

    def denies(self, text: str) -> bool:
        """Under any of its names."""
        names = (text, self._other_names.get(text, text))
        return any(pattern.match(name) for pattern in self._patterns for name in names)

    def allows(self, goal: str, caption: str) -> bool:
        if self.denies(goal):
            return False
        try:
            return self._hook is None or bool(self._hook(goal=goal, caption=caption))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise GoalFilterError(
                f"goals.filter {self._name} failed on {goal!r}: {cause}"
            ) from error


def load_hook(name: str) -> Callable[..., object]:
    """From an installed module, or else one in the working folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        hook = pkgutil.resolve_name(name)
    except Exception as error:
        raise GoalFilterError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    try:
        inspect.signature(hook).bind(goal="", caption="")
    except (TypeError, ValueError):
        raise GoalFilterError(f"{name} must be a function of `goal` and `caption`") from None
    return hook
