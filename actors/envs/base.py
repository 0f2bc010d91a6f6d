"""What the goal loop needs of an environment."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from gymnasium.spaces import MultiDiscrete

from actors.settings import EnvSettings
from llm_service.strategies import Vocabulary

Episode = dict[str, float]
"""The record of a finished episode. It is for people to read: nothing learns from it."""


class Transitions(NamedTuple):
    """What a step reveals. The game's reward is not part of it."""

    captions: list[str]
    """What each agent did, or "" if it did nothing of note."""
    terminated: np.ndarray
    truncated: np.ndarray


class CaptionedEnvs(Protocol):
    """A batch of environments. Each method works on those listed in `indices`."""

    count: int
    observation_space: MultiDiscrete
    action_names: Sequence[str]
    vocabulary: Vocabulary
    all_goals: Sequence[str]
    """Every transition caption that there is."""
    caption_actions: Sequence[int | None]
    """For each of those, the action that can earn it, if any."""
    aliases: Mapping[str, str]
    """Goals that the novelty filter takes for another."""
    covering_captions: Sequence[str]
    """Some state captions that, between them, raise every factored question."""

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None: ...

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions: ...

    def observe(self, indices: np.ndarray) -> np.ndarray: ...

    def captions_for_llm(self, indices: np.ndarray) -> list[str]: ...

    def captions_for_policy(self, indices: np.ndarray) -> list[str]: ...

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        """Which of `all_goals` are within reach, by the game's own rules. For the baseline only."""

    def picture(self, index: int) -> np.ndarray:
        """RGB bytes, for people to watch."""

    def episodes(self, indices: np.ndarray) -> list[Episode]: ...


def create_envs(settings: EnvSettings, count: int) -> CaptionedEnvs:
    from actors.envs.crafter.captioned import CaptionedCrafter

    return CaptionedCrafter(settings, count)
