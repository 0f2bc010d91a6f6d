"""Notices that no goal is being reached, and finds the likely cause."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from actors.envs.batched import EnvView
from actors.goals.adaptive import Coordinator
from actors.goals.episode import EpisodeGoals, Payment

LONG_STEPS, LONG_STEPS_EACH = 10_000, 200
"""A silence is long after so many steps of an actor, and so many of each of its environments."""
KEPT_MISSES, SHOWN_MISSES = 50, 3


class Silence(NamedTuple):
    long: bool
    explanation: str


def why_nothing_pays(
    silences: Collection[Silence | None], coordinator: Coordinator | None, *, never_paid: bool
) -> str | None:
    """Returns a warning, if the strategy cannot work or every actor has long been silent.

    For a run that has ended and was `never_paid`, a short silence is enough.
    """
    if coordinator and coordinator.fault:
        return coordinator.fault
    known = [each for each in silences if each and (each.long or never_paid)]
    if not known or len(known) < len(silences):
        return None
    return (coordinator and coordinator.explanation()) or known[0].explanation


class SilenceDetector:
    """Follows what has been captioned and suggested since a goal last paid."""

    def __init__(self, envs: EnvView, threshold: float) -> None:
        self._envs = envs
        self._threshold = threshold
        self._restart()

    def _restart(self) -> None:
        self._steps = 0
        self._suggested = False
        self._state = self._caption = ""
        self._misses: dict[tuple[str, str], float] = {}

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        self._steps += len(episodes)
        if self._suggested:
            return
        self._suggested = any(each.suggested for each in episodes)
        if episodes and not (self._suggested or self._state):
            self._state = self._envs.captions_for_llm(np.array([episodes[0].index]))[0]

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        if not any(captions):
            return
        for caption, payment in zip(captions, payments, strict=True):
            if payment.achieved:
                self._restart()
                return
            if payment.nearest:
                self._misses[caption, payment.nearest] = payment.similarity
        self._caption = next(filter(None, captions))
        if len(self._misses) > KEPT_MISSES:
            self._misses = dict(self._nearest_misses())

    def report(self) -> Silence | None:
        if not self._steps:
            return None
        long = self._steps >= max(LONG_STEPS, LONG_STEPS_EACH * self._envs.count)
        return Silence(long, f"no goal has been reached for {self._steps:,} steps. {self._cause()}")

    def _cause(self) -> str:
        if not self._suggested:
            example = f", such as {self._state[:200]!r}" if self._state else ""
            return (
                f"No state has had a goal{example}. Check goals.deny, goals.filter and the prompts."
            )
        if not self._caption:
            return (
                "No transition has had a caption. Either the agent does nothing of note, or "
                'caption_transition() always gives "".'
            )
        if not self._misses:
            return (
                f"Deeds such as {self._caption[:200]!r} came only in states without an active "
                "goal: none was suggested there, or the episode had achieved them all."
            )
        misses = "; ".join(
            f"{caption[:200]!r} for the goal {goal[:200]!r} ({score:.2f})"
            for (caption, goal), score in self._nearest_misses()
        )
        return (
            f"No caption has scored above the threshold of {self._threshold:g}. "
            f"The nearest misses: {misses}. "
            "If those mean the same, word them alike, or lower the threshold."
        )

    def _nearest_misses(self) -> list[tuple[tuple[str, str], float]]:
        return sorted(self._misses.items(), key=lambda miss: -miss[1])[:SHOWN_MISSES]
