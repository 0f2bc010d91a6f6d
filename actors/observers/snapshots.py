"""Follows an actor's first environment, for people to watch."""

import io
from collections import deque
from typing import NamedTuple

import numpy as np
from PIL import Image

from actors.envs.batched import NO_PICTURE, BatchedEnv
from actors.goals.novelty import ActiveGoals
from reward_service.reward import GoalRewards
from reward_service.tables import NO_TEXT, TextTable

RECENT_REWARDS = 8


class RewardEvent(NamedTuple):
    caption: str
    goal: str
    reward: float


class Snapshot(NamedTuple):
    caption: str
    goals: list[str]
    rewards: list[RewardEvent]
    """The latest, newest first."""
    picture: bytes
    """A PNG, or nothing if the environment does not render."""


class SnapshotRecorder:
    def __init__(self, envs: BatchedEnv, texts: TextTable) -> None:
        self.wanted = False
        """Set it to get a snapshot of the next state."""
        self._envs = envs
        self._texts = texts
        self._paid: deque[RewardEvent] = deque(maxlen=RECENT_REWARDS)
        self._snapshot: Snapshot | None = None

    def before_step(self, active: ActiveGoals) -> None:
        if self.wanted and _includes_first(active.indices):
            self.wanted = False
            png = io.BytesIO()
            if (picture := self._envs.picture(0)) is not NO_PICTURE:
                Image.fromarray(picture).save(png, "PNG")
            self._snapshot = Snapshot(
                caption=self._envs.captions_for_llm(active.indices[:1])[0],
                goals=self._texts.names(active.goals[0]),
                rewards=list(self._paid),
                picture=png.getvalue(),
            )

    def after_step(self, active: ActiveGoals, captions: list[str], rewarded: GoalRewards) -> None:
        if _includes_first(active.indices) and (goal := rewarded.achieved[0]) != NO_TEXT:
            reward = float(rewarded.rewards[0])
            self._paid.appendleft(RewardEvent(captions[0], self._texts.texts[goal], reward))

    def take(self) -> Snapshot | None:
        snapshot, self._snapshot = self._snapshot, None
        return snapshot


def _includes_first(indices: np.ndarray) -> bool:
    return len(indices) > 0 and indices[0] == 0
