"""Notices that no goal is being reached, and finds the likely cause."""

from typing import NamedTuple

import numpy as np

from actors.envs.batched import BatchedEnv
from actors.goals.novelty import ActiveGoals
from reward_service.reward import GoalRewards
from reward_service.tables import TextTable

LONG_STEPS, LONG_STEPS_EACH = 10_000, 200
"""A silence is long after so many steps of an actor, and so many of each of its environments."""
KEPT_MISSES, SHOWN_MISSES = 50, 3


class Silence(NamedTuple):
    long: bool
    explanation: str


class SilenceDetector:
    """Follows what has been captioned and suggested since a goal last paid."""

    def __init__(self, envs: BatchedEnv, texts: TextTable, threshold: float) -> None:
        self._envs = envs
        self._texts = texts
        self._threshold = threshold
        self._restart()

    def _restart(self) -> None:
        self._steps = 0
        self._suggested = False
        self._state = self._caption = ""
        self._misses: dict[tuple[str, str], float] = {}

    def before_step(self, active: ActiveGoals) -> None:
        self._steps += len(active.indices)
        self._suggested = self._suggested or bool(active.suggested.any())
        if not (self._suggested or self._state) and len(active.indices):
            self._state = self._envs.captions_for_llm(active.indices[:1])[0]

    def after_step(self, active: ActiveGoals, captions: list[str], rewarded: GoalRewards) -> None:
        if rewarded.achieved.any():
            self._restart()
            return
        self._caption = next(filter(None, captions), self._caption)
        for row in np.flatnonzero(rewarded.nearest).tolist():
            pair = captions[row], self._texts.texts[rewarded.nearest[row]]
            self._misses[pair] = float(rewarded.similarities[row])
        if len(self._misses) > KEPT_MISSES:
            self._misses = dict(self._nearest_misses())

    def report(self) -> Silence | None:
        if not self._steps:
            return None
        long = self._steps >= max(LONG_STEPS, LONG_STEPS_EACH * self._envs.count)
        return Silence(long, f"no goal has been reached for {self._steps:,} steps. {self._cause()}")

    def _cause(self) -> str:
        if not self._suggested:
            return (
                f"No state has had a goal, such as {self._state[:200]!r}. See what `ellm goals` "
                "suggests for it, and check goals.deny and goals.filter."
            )
        if not self._caption:
            return (
                "No transition has had a caption. Either the agent does nothing of note, or "
                'caption_transition() always gives ""; `ellm check` shows which.'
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
