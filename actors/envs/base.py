"""What the goal loop needs of an environment."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete

from actors.settings import EnvSettings
from llm_service.strategies import Vocabulary

Episode = dict[str, float]
"""The record of a finished episode. It is for people to read: nothing learns from it."""


class Verdict(IntEnum):
    """What the game's rules make of a goal in a state: the paper's four kinds."""

    GOOD = 0
    CONTEXT_INSENSITIVE = 1
    """It can be achieved, but not with what is in view and in the inventory."""
    AGAINST_COMMON_SENSE = 2
    """It is an action, but one that never has an effect."""
    IMPOSSIBLE = 3
    """No transition caption achieves it."""


class Transitions(NamedTuple):
    """What a step reveals. In pretraining, the game's reward is not part of it."""

    captions: list[str]
    """What each agent did, or "" if it did nothing of note."""
    terminated: np.ndarray
    truncated: np.ndarray
    rewards: np.ndarray | None = None
    """Those of a downstream task."""


class CaptionedEnvs(Protocol):
    """A batch of environments. Each method works on those listed in `indices`."""

    count: int
    observation_space: MultiDiscrete | Box
    """Symbols, or one frame."""
    history: int
    """How many observations in a row the policy sees."""
    action_names: Sequence[str]
    vocabulary: Vocabulary
    all_goals: Sequence[str]
    """Every transition caption that there is."""
    caption_actions: Sequence[int | None]
    """For each of those, the action that can earn it, if any."""
    aliases: Mapping[str, str]
    """Goals that the novelty filter takes for another."""
    achievement_goals: Mapping[str, Sequence[str]]
    """For each achievement, the goals that name it. For reports only."""
    rewordings: Mapping[str, Sequence[str]]
    """For some goals, the same in other words. For trying out a threshold only."""
    covering_captions: Sequence[str]
    """Some state captions that, between them, raise every factored question."""

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None: ...

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions: ...

    def observe(self, indices: np.ndarray) -> np.ndarray: ...

    def captions_for_llm(self, indices: np.ndarray) -> list[str]: ...

    def captions_for_policy(self, indices: np.ndarray) -> list[str]: ...

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        """Which of `all_goals` are within reach, by the game's own rules. For the baseline only."""

    def verdicts(self, indices: np.ndarray) -> np.ndarray:
        """A `Verdict` on each of `all_goals`. For reports only."""

    def picture(self, index: int) -> np.ndarray:
        """RGB bytes, for people to watch."""

    def episodes(self, indices: np.ndarray) -> list[Episode]: ...


class TaskEnvs(CaptionedEnvs, Protocol):
    """Environments that pay for a downstream task."""

    def subgoals(self, indices: np.ndarray) -> np.ndarray:
        """Which of `all_goals` name the next step towards it."""


def create_envs(settings: EnvSettings, count: int) -> CaptionedEnvs:
    from actors.envs.crafter.captioned import CaptionedCrafter

    return CaptionedCrafter(settings, count)


def create_task_envs(settings: EnvSettings, count: int, task: str) -> TaskEnvs:
    from actors.envs.crafter.tasks import CrafterTask

    return CrafterTask(settings, count, task)
