"""Keeps unwanted goals from the agent: by a deny-list, and by a function of the user's."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from fnmatch import translate
from functools import lru_cache

from actors.goals.choice import adaptive_strategy
from ellm_common.errors import UserCodeError
from ellm_common.parts import import_name
from llm_service.client import MEMO_LIMIT
from llm_service.queries import Goals
from llm_service.settings import GoalSettings


class GoalFilter:
    """Drops unwanted goals, and caches its answers. It is falsy if it has nothing to drop."""

    def __init__(self, settings: GoalSettings, aliases: Mapping[str, str]) -> None:
        self._patterns = {e: re.compile(translate(e), re.IGNORECASE) for e in settings.deny}
        strategy = adaptive_strategy(settings)
        self._outline = strategy.outline if strategy else str
        self._other_names = {**aliases, **{goal: alias for alias, goal in aliases.items()}}
        self._name = settings.filter
        self._hook = load_hook(settings.filter) if settings.filter else None
        self.denies = lru_cache(maxsize=MEMO_LIMIT)(self._denies)
        self.allowed = lru_cache(maxsize=MEMO_LIMIT)(self._allowed)

    def __bool__(self) -> bool:
        return bool(self._patterns or self._hook)

    def idle_entries(self, goals: Collection[str]) -> list[str]:
        """Returns the entries of the deny list that cover none of the goals."""
        return [e for e in self._patterns if not any(self._covers(e, goal) for goal in goals)]

    def allows(self, goal: str, state: str) -> bool:
        if self.denies(goal):
            return False
        try:
            return self._hook is None or bool(self._hook(goal=goal, caption=state))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise UserCodeError(f"goals.filter {self._name} failed on {goal!r}: {cause}") from error

    def _allowed(self, goals: Goals, state: str) -> Goals:
        return tuple(goal for goal in goals if self.allows(goal, state))

    def _denies(self, text: str) -> bool:
        return any(self._covers(entry, text) for entry in self._patterns)

    def _covers(self, entry: str, text: str) -> bool:
        """Tells whether a deny entry covers a goal, by any name or as a near-duplicate."""
        names = (text, self._other_names.get(text, text))
        alike = self._outline(text) == self._outline(entry)
        return alike or any(map(self._patterns[entry].match, names))


def load_hook(name: str) -> Callable[..., object]:
    """Imports the function that `goals.filter` names."""
    hook = import_name(name)
    try:
        inspect.signature(hook).bind(goal="", caption="")
    except (TypeError, ValueError):
        raise UserCodeError(f"{name} must be a function of `goal` and `caption`") from None
    return hook
