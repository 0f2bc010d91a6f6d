"""Which goals were suggested and reached, over the whole of a run, in bounded memory."""

from copy import deepcopy
from typing import Any

from actors.observers.goal_counts import GoalCounts

PERIODS, FIRST_PERIOD_STEPS = 32, 500
"""The number of periods and their first length. When a run outgrows them, pairs merge."""
KEPT_GOALS, SHOWN_GOALS = 256, 60
_COUNTS = ("suggested", "reached")


class GoalHistory:
    def __init__(self, stored: dict[str, Any] | None) -> None:
        stored = deepcopy(stored) or {"period_steps": FIRST_PERIOD_STEPS, "steps": 0, "goals": {}}
        self._period_steps, self._steps = stored["period_steps"], stored["steps"]
        self._goals: dict[str, dict[str, Any]] = stored["goals"]

    def add(self, steps: int, counts: GoalCounts) -> None:
        while steps > PERIODS * self._period_steps:
            self._merge_periods()
        self._steps = steps
        for name in _COUNTS:
            for goal, count in getattr(counts, name).items():
                self._goal(goal)[name][self._period] += count
        for goal, exchanges in counts.exchanges.items():
            self._goal(goal)["exchanges"] = [each._asdict() for each in exchanges]
        if len(self._goals) > 2 * KEPT_GOALS:
            self._goals = {goal: self._goals[goal] for goal in self._ranked()[:KEPT_GOALS]}

    def rows(self) -> list[dict[str, Any]]:
        """Returns the top goals' counts, ranked by times reached, then by times suggested."""
        return [
            {"goal": goal, "exchanges": self._goals[goal]["exchanges"]}
            | {name: self._goals[goal][name][: self._period + 1] for name in _COUNTS}
            for goal in self._ranked()[:SHOWN_GOALS]
        ]

    def export(self) -> dict[str, Any]:
        goals = deepcopy(self._goals)
        return {"period_steps": self._period_steps, "steps": self._steps, "goals": goals}

    @property
    def _period(self) -> int:
        return max(self._steps - 1, 0) // self._period_steps

    def _goal(self, goal: str) -> dict[str, Any]:
        if goal not in self._goals:
            self._goals[goal] = {"exchanges": []} | {name: [0] * PERIODS for name in _COUNTS}
        return self._goals[goal]

    def _merge_periods(self) -> None:
        self._period_steps *= 2
        for goal in self._goals.values():
            for name in _COUNTS:
                pairs = zip(goal[name][::2], goal[name][1::2], strict=True)
                goal[name] = [*map(sum, pairs), *[0] * (PERIODS // 2)]

    def _ranked(self) -> list[str]:
        totals = {e: [-sum(self._goals[e][name]) for name in _COUNTS[::-1]] for e in self._goals}
        return sorted(totals, key=totals.__getitem__)
