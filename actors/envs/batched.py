"""The batched interface: what the goal loop steps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import IntEnum
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete

from actors.envs.episodes import Episode
from actors.envs.states import check_usable
from ellm_common.errors import UserCodeError, in_brief

FRAME_SIZE, FRAME_STACK = 84, 4
COLOUR_SIZE = 64
FIRST_UNSEEN = 2**63
NO_PICTURE = np.zeros((1, 1, 3), np.uint8)


class Verdict(IntEnum):
    """What the game's rules make of a goal in a state: the paper's four kinds."""

    GOOD = 0
    CONTEXT_INSENSITIVE = 1
    """It can be achieved, but not with what is in view and in the inventory."""
    AGAINST_COMMON_SENSE = 2
    """It is an action, but one that never has an effect."""
    IMPOSSIBLE = 3
    """No transition caption achieves it."""


class _Transitions(NamedTuple):
    captions: list[str]
    """What each agent did, or "" if it did nothing of note."""
    terminated: np.ndarray
    truncated: np.ndarray
    rewards: np.ndarray | None
    """The environment's own, or a downstream task's."""


class Transitions(_Transitions):
    """What a step reveals. The game's reward is part of it only if the run asks for that."""

    def __new__(cls, captions: Any, terminated: Any, truncated: Any, rewards: Any = None) -> Self:
        flags = np.asarray(terminated, bool), np.asarray(truncated, bool)  # 0 and 1 would index
        return super().__new__(cls, list(captions), *flags, rewards)


def world_seeds(rng: np.random.Generator, count: int, *, unseen: bool = False) -> np.ndarray:
    """Training and evaluation draw theirs from the two halves of 64 bits."""
    low = FIRST_UNSEEN if unseen else 0
    return rng.integers(low, low + FIRST_UNSEEN, count, np.uint64)


def one_each(values: Any, indices: np.ndarray, method: str) -> np.ndarray:
    """What a plug-in's `method` has returned for these environments, as numbers."""
    numbers = np.asarray(values, float)
    if numbers.shape != indices.shape or not np.isfinite(numbers).all():
        raise UserCodeError(
            f"{method}() must give {len(indices)} finite numbers, not {in_brief(numbers)}"
        )
    return numbers


def symbol_space(levels: Sequence[int]) -> MultiDiscrete:
    """Symbols of one byte each."""
    space = MultiDiscrete(list(levels), dtype=np.uint8)
    space.nvec = space.nvec.astype(np.int64)  # libraries add these up, which overflows a byte
    return space


def frame_space() -> Box:
    """One picture, in grey."""
    return Box(0, 255, (FRAME_SIZE, FRAME_SIZE), np.uint8)


def colour_space() -> Box:
    """One picture, in RGB."""
    return Box(0, 255, (COLOUR_SIZE, COLOUR_SIZE, 3), np.uint8)


class EnvView:
    """What can be read of many environments. Each method works on those listed in `indices`."""

    count: int
    observation_space: MultiDiscrete | Box
    """Symbols of one byte each, a vector of float32, `frame_space()` or `colour_space()`."""
    action_count: int
    deeds: Sequence[str] = ()
    """Every transition caption, if they can be listed."""
    caption_actions: Sequence[int | None] = ()
    """For each of those, the action that can earn it, if any."""
    hidden_symbols: Sequence[int] = ()
    """Symbols that would let an agent with a goal pointer learn routes by heart instead."""
    aliases: Mapping[str, str] = MappingProxyType({})
    """Goals that are another by a second name."""

    def observe(self, indices: np.ndarray) -> np.ndarray:
        """Returns what the policy sees of each."""
        raise NotImplementedError

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        """Returns the caption of each one's state."""
        raise NotImplementedError

    def succeeded(self, indices: np.ndarray) -> np.ndarray:
        """Says whether each latest step did what its caption says, if attempts get captions too."""
        return np.ones(len(indices), bool)

    def picture(self, index: int) -> np.ndarray:
        """RGB bytes, for people to watch. `NO_PICTURE` if it does not render."""
        return NO_PICTURE

    @property
    def history(self) -> int:
        """How many observations in a row the policy sees."""
        return FRAME_STACK if self.observation_space == frame_space() else 1

    @property
    def achieved_together(self) -> Mapping[str, Sequence[str]]:
        """For a goal, the others that the novelty filter drops with it."""
        pairs = self.aliases.items()
        return {alias: [goal] for alias, goal in pairs} | {goal: [alias] for alias, goal in pairs}

    def captions_for_policy(self, indices: np.ndarray) -> list[str]:
        return self.captions_for_llm(indices)

    def point_out(self, indices: np.ndarray, observations: np.ndarray, wanted: np.ndarray) -> None:
        """Writes into the observations the way to the nearest of the `wanted` of `deeds`."""
        raise NotImplementedError

    def subgoals(self, indices: np.ndarray) -> np.ndarray:
        """In a downstream task, which of `deeds` name the next step towards it."""
        return np.zeros((len(indices), len(self.deeds)), bool)

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        """Which of `deeds` are right just now, by ground truth. For the baseline only."""
        raise UserCodeError("this environment has no oracle")


class BatchedEnv(EnvView, ABC):
    """Many environments as arrays. Each method works on those listed in `indices`."""

    lockstep = False
    """Whether all that are `available` must step together."""
    first_action = 0
    """The environment's own number for the first of its actions."""
    follows_gymnasium = False
    """Whether the `Environment`'s Gymnasium env and captioners tell all that these envs do."""
    achievement_goals: Mapping[str, Sequence[str]] = MappingProxyType({})
    """For each achievement, the goals that name it. For reports only."""
    rewordings: Mapping[str, Sequence[str]] = MappingProxyType({})
    """For some goals, the same in other words. For trying out a threshold only."""
    covering_captions: Sequence[str] = ()
    """Some state captions that, between them, raise every factored or closed question."""

    @abstractmethod
    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None: ...

    @abstractmethod
    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions: ...

    @abstractmethod
    def observe(self, indices: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def captions_for_llm(self, indices: np.ndarray) -> list[str]: ...

    @abstractmethod
    def episodes(self, indices: np.ndarray) -> list[Episode]: ...

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        """RGB frames for a learned captioner: with that side, if they can be drawn at any."""
        return np.stack([self.picture(index) for index in indices])

    def available(self, indices: np.ndarray) -> np.ndarray:
        """Those of `indices` that have a state to act on. It is called before every step."""
        return indices

    def statistics(self) -> Any:
        """Returns, as JSON, what the envs have learned of their observations, such as a mean."""

    def restore_statistics(self, statistics: Any, *, frozen: bool) -> None:
        """Takes over an earlier result of `statistics`. If `frozen`, it no longer changes."""

    def close(self) -> None:
        """Frees what the worlds hold. Their description stays readable."""

    def check_observation(self, index: int) -> bool:
        """For `ellm check`: whether it is within its space. It raises if it cannot be used."""
        observation = self.observe(np.array([index]))[0]
        check_usable(self.observation_space, observation)
        return observation in self.observation_space

    def verdicts(self, indices: np.ndarray) -> np.ndarray:
        """A `Verdict` on each of `deeds`. For reports only."""
        raise UserCodeError("this environment has no rules to judge goals by")


class Wrapper:
    """In all that it does not define, it is the `BatchedEnv` that it wraps."""

    def __init__(self, envs: BatchedEnv) -> None:
        self.envs = envs

    def __getattr__(self, name: str) -> Any:
        return getattr(self.envs, name)
