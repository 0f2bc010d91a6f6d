"""Follows an actor's first environment, for people to watch."""

import io
from collections import deque
from typing import NamedTuple

import numpy as np
from PIL import Image

from actors.envs.base import CaptionedEnvs
from actors.observers import Standing
from reward_service.reward import Payout
from reward_service.tables import NO_TEXT, TextTable

RECENT_REWARDS = 8


class Paid(NamedTuple):
    caption: str
    goal: str
    reward: float


class Glimpse(NamedTuple):
    caption: str
    goals: list[str]
    rewards: list[Paid]
    """The latest, newest first."""
    picture: bytes
    """A PNG."""


class Spotlight:
    def __init__(self, envs: CaptionedEnvs, texts: TextTable) -> None:
        self.wanted = False
        """Set it to get a glimpse of the next state."""
        self._envs = envs
        self._texts = texts
        self._paid: deque[Paid] = deque(maxlen=RECENT_REWARDS)
        self._glimpse: Glimpse | None = None

    def before_step(self, standing: Standing) -> None:
        if self.wanted and _includes_first(standing.indices):
            self.wanted = False
            Image.fromarray(self._envs.picture(0)).save(png := io.BytesIO(), "PNG")
            self._glimpse = Glimpse(
                caption=self._envs.captions_for_llm(standing.indices[:1])[0],
                goals=self._texts.names(standing.goals[0]),
                rewards=list(self._paid),
                picture=png.getvalue(),
            )

    def after_step(self, standing: Standing, captions: list[str], payout: Payout) -> None:
        if _includes_first(standing.indices) and (goal := payout.achieved[0]) != NO_TEXT:
            reward = float(payout.rewards[0])
            self._paid.appendleft(Paid(captions[0], self._texts.texts[goal], reward))

    def take(self) -> Glimpse | None:
        glimpse, self._glimpse = self._glimpse, None
        return glimpse


def _includes_first(indices: np.ndarray) -> bool:
    return len(indices) > 0 and indices[0] == 0
