"""Measures how rare each goal is, so that a rare one can pay more."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

RAREST = 0.02
"""A goal that fewer episodes achieve pays no more than at this share."""
RECENT_EPISODES = 200
"""An actor remembers about so many episodes."""
MAX_GOALS = 4096
"""Beyond this many goals, an actor forgets those whose share is at most `RAREST`."""

_NEVER = np.float32(0)


class Rarity:
    """Tracks the share of recent episodes that achieved each goal."""

    def __init__(self, exponent: float) -> None:
        self._exponent = exponent
        self._shares: dict[str, np.float32] = {}
        self._episodes = 0
        self._frozen = False

    def add(self, achieved: Collection[str]) -> None:
        """Counts an episode, which achieved these goals."""
        if self._frozen or not self._exponent:
            return
        self._episodes += 1
        window = min(self._episodes, RECENT_EPISODES)
        shares = self._shares
        for goal in achieved:
            shares.setdefault(goal, _NEVER)
        for goal, share in shares.items():
            shares[goal] = share + ((goal in achieved) - share) / window
        if len(shares) > MAX_GOALS:
            self._shares = {goal: share for goal, share in shares.items() if share > RAREST}

    def weight(self, goal: str) -> float:
        """Returns what the goal's reward is multiplied by. Few episodes cannot show it is rare."""
        least = np.float32(max(1 / (1 + self._episodes), RAREST))
        return float(np.power(max(self._shares.get(goal, _NEVER), least), -self._exponent))

    def export(self) -> dict[str, Any]:
        """Returns its measurements as JSON."""
        shares = {goal: float(share) for goal, share in self._shares.items()}
        return {"episodes": self._episodes, "shares": shares}

    def freeze_at(self, stored: Mapping[str, Any]) -> None:
        """Takes over a result of `export`, which later episodes then leave as it is."""
        self._episodes, self._frozen = stored["episodes"], True
        self._shares = {goal: np.float32(share) for goal, share in stored["shares"].items()}
