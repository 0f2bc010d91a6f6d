"""Samples steps of the goal loop, for debugging a prompt or a threshold."""

from typing import Any

import numpy as np

from actors.envs.base import CaptionedEnvs
from actors.observers import Standing
from reward_service.reward import Payout
from reward_service.tables import TextTable

TraceRow = dict[str, Any]


class Tracer:
    """Every so many steps, it notes the next captioned step that paid and the next that did not.

    A fair sample would be nearly all steps in which nothing happened.
    """

    def __init__(self, envs: CaptionedEnvs, texts: TextTable, every: int) -> None:
        self._envs = envs
        self._texts = texts
        self._every = every
        self._steps = 0
        self._wanted = {True, False}
        """Whether a step must have paid, for each that is still sought."""
        self._states: list[str] = []
        self._rows: list[TraceRow] = []

    def before_step(self, standing: Standing) -> None:
        self._steps += len(standing.indices)
        if self._steps >= self._every:
            self._steps, self._wanted = 0, {True, False}
        if self._wanted:
            self._states = self._envs.captions_for_llm(standing.indices)

    def after_step(self, standing: Standing, captions: list[str], payout: Payout) -> None:
        for paid in sorted(self._wanted):
            fits = np.array(captions, bool) & ((payout.rewards > 0) == paid)
            if not len(found := np.flatnonzero(fits)):
                continue
            self._wanted.remove(paid)
            index = found[self._steps % len(found)]
            goals = self._texts.names(standing.goals[index])
            nearest = self._texts.texts[payout.nearest[index]]
            self._rows.append(
                {
                    "caption": self._states[index],
                    "goals": goals,
                    "already_achieved": [
                        goal
                        for goal in self._texts.names(standing.suggested[index])
                        if goal not in goals
                    ],
                    "transition": captions[index],
                    "nearest_goal": nearest or None,
                    "similarity": round(float(payout.similarities[index]), 4) if nearest else None,
                    "reward": round(float(payout.rewards[index]), 4),
                }
            )

    def take(self) -> list[TraceRow]:
        rows, self._rows = self._rows, []
        return rows
