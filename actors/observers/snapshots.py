"""Follows an actor's first environment, for people to watch."""

import io
from collections import deque
from typing import NamedTuple

import numpy as np
from PIL import Image

from actors.envs.batched import NO_PICTURE, EnvView
from actors.goals.episode import EpisodeGoals, Payment

RECENT_REWARDS = 8


class RewardEvent(NamedTuple):
    caption: str
    goal: str
    reward: float


class Snapshot(NamedTuple):
    caption: str
    goals: list[str]
    rewards: list[RewardEvent]
    """The latest rewards, newest first."""
    picture: bytes
    """A PNG, or nothing if the environment does not render."""


class SnapshotRecorder:
    def __init__(self, envs: EnvView) -> None:
        self.wanted = False
        """Set it to get a snapshot of the next state."""
        self._envs = envs
        self._paid: deque[RewardEvent] = deque(maxlen=RECENT_REWARDS)
        self._snapshot: Snapshot | None = None

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        if not (self.wanted and episodes and episodes[0].index == 0):
            return
        self.wanted = False
        png = io.BytesIO()
        picture = self._envs.picture(0)
        if picture is not NO_PICTURE:
            Image.fromarray(picture).save(png, "PNG")
        self._snapshot = Snapshot(
            caption=self._envs.captions_for_llm(np.arange(1))[0],
            goals=list(episodes[0].active),
            rewards=list(self._paid),
            picture=png.getvalue(),
        )

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        if episodes and episodes[0].index == 0 and payments[0].achieved:
            paid = payments[0]
            self._paid.appendleft(RewardEvent(captions[0], paid.achieved, paid.reward))

    def take(self) -> Snapshot | None:
        snapshot, self._snapshot = self._snapshot, None
        return snapshot
