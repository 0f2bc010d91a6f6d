"""Samples steps of the goal loop, for debugging a prompt or a threshold."""

from typing import Any

import numpy as np

from actors.envs.batched import BatchedEnv
from actors.goals.novelty import ActiveGoals
from reward_service.reward import GoalRewards
from reward_service.tables import TextTable

TraceRow = dict[str, Any]


class Tracer:
    """Every so many steps, it notes the next captioned step that paid and the next that did not.

    A fair sample would be nearly all steps in which nothing happened.
    """

    def __init__(self, envs: BatchedEnv, texts: TextTable, every: int) -> None:
        self._envs = envs
        self._texts = texts
        self._every = every
        self._steps = 0
        self._wanted = {True, False}
        """Whether a step must have paid, for each that is still sought."""
        self._states: list[str] = []
        self._rows: list[TraceRow] = []

    def before_step(self, active: ActiveGoals) -> None:
        self._steps += len(active.indices)
        if self._steps >= self._every:
            self._steps, self._wanted = 0, {True, False}
        if self._wanted:
            self._states = self._envs.captions_for_llm(active.indices)

    def after_step(self, active: ActiveGoals, captions: list[str], rewarded: GoalRewards) -> None:
        for paid in sorted(self._wanted):
            fits = np.array(captions, bool) & ((rewarded.rewards > 0) == paid)
            if not len(found := np.flatnonzero(fits)):
                continue
            self._wanted.remove(paid)
            index = found[self._steps % len(found)]
            goals = self._texts.names(active.goals[index])
            nearest = self._texts.texts[rewarded.nearest[index]]
            self._rows.append(
                {
                    "caption": self._states[index],
                    "goals": goals,
                    "already_achieved": [
                        goal
                        for goal in self._texts.names(active.suggested[index])
                        if goal not in goals
                    ],
                    "transition": captions[index],
                    "nearest_goal": nearest or None,
                    "similarity": round(float(rewarded.similarities[index]), 4)
                    if nearest
                    else None,
                    "reward": round(float(rewarded.rewards[index]), 4),
                }
            )

    def take(self) -> list[TraceRow]:
        rows, self._rows = self._rows, []
        return rows
