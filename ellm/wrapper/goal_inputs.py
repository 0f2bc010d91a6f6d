"""Adds the goals to an observation, for `ellm.wrap(..., show_goals=True)`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from actors.goals.core import GoalCore
from actors.goals.episode import EpisodeGoals
from ellm_common.errors import InputError
from llm_service.client import MEMO_LIMIT
from llm_service.queries import Goals
from reward_service.similarity import Similarity

KEY = "goals"


class GoalInputs:
    """The goals are flags, as our own policy sees them, or else their mean embedding."""

    def __init__(self, core: GoalCore, similarity: Similarity, space: Any) -> None:
        """`space` is that of one env's own observations."""
        self._core, self._similarity = core, similarity
        self._joins_dict = isinstance(space, Dict)
        if self._joins_dict and KEY in space.spaces:
            raise InputError(f"show_goals: the observation has a key {KEY!r} already")
        has_flags = bool(core.flag_actions)
        self._size = len(core.flag_actions) or similarity.embed(["any text"]).shape[1]
        goals = Box(0 if has_flags else -1, 1, (self._size,), np.float32)
        self.space = Dict(self._joined(space.spaces if self._joins_dict else space, goals))
        self._vector = lru_cache(maxsize=MEMO_LIMIT)(self._work_out)

    def one(self, observation: Any, episode: EpisodeGoals) -> dict[str, Any]:
        return self._joined(observation, self._vector(episode.active).copy())

    def batch(self, observations: Any, episodes: Sequence[EpisodeGoals]) -> dict[str, Any]:
        return self._joined(observations, np.array([self._vector(e.active) for e in episodes]))

    def without(self, observation: Any) -> Any:
        """Returns the env's own part of an observation or a batch, if it has the goals."""
        if not (isinstance(observation, Mapping) and KEY in observation):
            return observation
        own = {key: value for key, value in observation.items() if key != KEY}
        return own if self._joins_dict else own["observation"]

    def _joined(self, own: Any, goals: Any) -> dict[str, Any]:
        return {**own, KEY: goals} if self._joins_dict else {"observation": own, KEY: goals}

    def _work_out(self, goals: Goals) -> np.ndarray:
        if not goals:
            return np.zeros(self._size, np.float32)
        if self._core.flag_actions:
            return np.any(self._core.flags(goals), axis=0).astype(np.float32)
        return self._similarity.embed(goals).mean(0).clip(-1, 1).astype(np.float32)
