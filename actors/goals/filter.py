"""Keeps unwanted goals from the agent: by a deny-list, and by a function of the user's."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from fnmatch import translate
from functools import lru_cache, partial

import numpy as np

from ellm_common.errors import UserCodeError
from ellm_common.parts import import_name
from llm_service.client import MEMO_LIMIT
from llm_service.settings import GoalSettings
from llm_service.strategies.phrases import outline
from reward_service.tables import NO_TEXT, TextTable


class GoalFilter:
    def __init__(self, settings: GoalSettings, aliases: Mapping[str, str]) -> None:
        self._patterns = {e: re.compile(translate(e), re.IGNORECASE) for e in settings.deny}
        self._discovered = settings.discovered
        self._other_names = {**aliases, **{goal: alias for alias, goal in aliases.items()}}
        self._name = settings.filter
        self._hook = load_hook(settings.filter) if settings.filter else None
        self._kept = lru_cache(maxsize=MEMO_LIMIT)(self._keep)

    def __bool__(self) -> bool:
        return bool(self._patterns or self._hook)

    def forget(self) -> None:
        """Drops its answers, which it remembers by the goals' ids."""
        self._kept.cache_clear()

    def denies(self, text: str) -> bool:
        return any(self._covers(entry, text) for entry in self._patterns)

    def idle_entries(self, goals: Collection[str]) -> list[str]:
        """Those of the deny list that cover none of `goals`."""
        return [e for e in self._patterns if not any(self._covers(e, goal) for goal in goals)]

    def _covers(self, entry: str, text: str) -> bool:
        """Under any of its names. A discovered goal may be worded as any near-duplicate."""
        names = (text, self._other_names.get(text, text))
        alike = self._discovered and outline(text) == outline(entry)
        return alike or any(map(self._patterns[entry].match, names))

    def allows(self, goal: str, caption: str) -> bool:
        if self.denies(goal):
            return False
        try:
            return self._hook is None or bool(self._hook(goal=goal, caption=caption))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise UserCodeError(f"goals.filter {self._name} failed on {goal!r}: {cause}") from error

    def apply(self, texts: TextTable, captions: list[str], goals: np.ndarray) -> np.ndarray:
        """Rows of goal ids, with `NO_TEXT` in place of those that are not allowed."""
        rows = map(partial(self._kept, texts), captions, map(tuple, goals.tolist()))
        return np.array(list(rows), np.int32).reshape(goals.shape)

    def _keep(self, texts: TextTable, caption: str, goals: tuple[int, ...]) -> list[int]:
        return [
            e if e != NO_TEXT and self.allows(texts.texts[e], caption) else NO_TEXT for e in goals
        ]


def load_hook(name: str) -> Callable[..., object]:
    hook = import_name(name)
    try:
        inspect.signature(hook).bind(goal="", caption="")
    except (TypeError, ValueError):
        raise UserCodeError(f"{name} must be a function of `goal` and `caption`") from None
    return hook
