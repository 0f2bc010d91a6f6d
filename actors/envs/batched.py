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
    """The goal can be achieved, but not with what is in view and in the inventory."""
    AGAINST_COMMON_SENSE = 2
    """The goal is an action, but one that never has an effect."""
    IMPOSSIBLE = 3
    """No transition caption achieves the goal."""


class _Transitions(NamedTuple):
    captions: list[str]
    """What each agent did, or "" if it did nothing of note."""
    terminated: np.ndarray
    """Whether each episode has reached a terminal state."""
    truncated: np.ndarray
    """Whether each episode was cut off by a time limit."""
    rewards: np.ndarray | None
    """The environment's own rewards or a task's; None unless the batch was made with `pays`."""


class Transitions(_Transitions):
    """The result of a batched step: captions, end flags and, if asked for, rewards."""

    def __new__(cls, captions: Any, terminated: Any, truncated: Any, rewards: Any = None) -> Self:
        flags = np.asarray(terminated, bool), np.asarray(truncated, bool)  # 0 and 1 would index
        return super().__new__(cls, list(captions), *flags, rewards)


def world_seeds(rng: np.random.Generator, count: int, *, unseen: bool = False) -> np.ndarray:
    """Draws world seeds. Training and evaluation use separate halves of the 64-bit range."""
    low = FIRST_UNSEEN if unseen else 0
    return rng.integers(low, low + FIRST_UNSEEN, count, np.uint64)


def one_each(values: Any, indices: np.ndarray, method: str) -> np.ndarray:
    """Checks that a plug-in's `method` gave one finite number per environment, and returns them."""
    numbers = np.asarray(values, float)
    if numbers.shape != indices.shape or not np.isfinite(numbers).all():
        raise UserCodeError(
            f"{method}() must give {len(indices)} finite numbers, not {in_brief(numbers)}"
        )
    return numbers


def symbol_space(levels: Sequence[int]) -> MultiDiscrete:
    """Returns the space of observations that are symbols of one byte each."""
    space = MultiDiscrete(list(levels), dtype=np.uint8)
    space.nvec = space.nvec.astype(np.int64)  # libraries add these up, which overflows a byte
    return space


def frame_space() -> Box:
    """Returns the space of one grey frame."""
    return Box(0, 255, (FRAME_SIZE, FRAME_SIZE), np.uint8)


def colour_space() -> Box:
    """Returns the space of one RGB frame."""
    return Box(0, 255, (COLOUR_SIZE, COLOUR_SIZE, 3), np.uint8)


class EnvView:
    """The read-only side of a batch of environments. Methods work on those in `indices`."""

    count: int
    """The number of environments."""
    observation_space: MultiDiscrete | Box
    """`MultiDiscrete` bytes, a flat float32 `Box`, or a uint8 `Box` of 84x84 or 64x64x3."""
    action_count: int
    """The number of actions."""
    deeds: Sequence[str] = ()
    """Every transition caption, if they can be listed."""
    caption_actions: Sequence[int | None] = ()
    """The action that can earn each of `deeds`, or None."""
    hidden_symbols: Sequence[int] = ()
    """Symbols hidden from an agent with a goal pointer, lest it learn routes by heart."""
    aliases: Mapping[str, str] = MappingProxyType({})
    """Maps a goal's second name to its first."""
    has_commands = False
    """Whether it is a text game, whose actions are places in each state's `commands`."""

    def observe(self, indices: np.ndarray) -> np.ndarray:
        """Returns an array with one observation for each environment.

        Args:
            indices: The environments to observe.
        """
        raise NotImplementedError

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        """Returns the caption of each environment's state.

        Args:
            indices: The environments to caption.
        """
        raise NotImplementedError

    def action_masks(self, indices: np.ndarray) -> np.ndarray | None:
        """Returns a flag for each environment and action that is allowed, or None if all are.

        Args:
            indices: The environments about to act.
        """
        return None

    def commands(self, indices: np.ndarray) -> list[Sequence[str]]:
        """Returns the commands of each environment's state, if it `has_commands`.

        Args:
            indices: The environments about to act.
        """
        raise NotImplementedError

    def succeeded(self, indices: np.ndarray) -> np.ndarray:
        """Tells whether each latest step did what its caption says, or only tried to.

        Args:
            indices: The environments that just stepped.
        """
        return np.ones(len(indices), bool)

    def picture(self, index: int) -> np.ndarray:
        """Returns an RGB image for the live page, videos and learned captioners.

        Args:
            index: The environment to draw.
        """
        return NO_PICTURE

    @property
    def history(self) -> int:
        """How many observations in a row the policy sees."""
        return FRAME_STACK if self.observation_space == frame_space() else 1

    @property
    def achieved_together(self) -> Mapping[str, Sequence[str]]:
        """Maps a goal to the others that count as achieved with it."""
        pairs = self.aliases.items()
        return {alias: [goal] for alias, goal in pairs} | {goal: [alias] for alias, goal in pairs}

    def captions_for_policy(self, indices: np.ndarray) -> list[str]:
        """Returns the state captions that the policy sees: by default, the LLM's.

        Args:
            indices: The environments to caption.
        """
        return self.captions_for_llm(indices)

    def point_out(self, indices: np.ndarray, observations: np.ndarray, wanted: np.ndarray) -> None:
        """Writes the way to the nearest wanted deed into the observations.

        Args:
            indices: The environments observed.
            observations: Their observations, changed in place.
            wanted: A flag per environment and deed.
        """
        raise NotImplementedError

    def subgoals(self, indices: np.ndarray) -> np.ndarray:
        """Flags the `deeds` that are each environment's next step in a downstream task.

        Args:
            indices: The environments to look at.
        """
        return np.zeros((len(indices), len(self.deeds)), bool)

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        """Flags the `deeds` that are right by ground truth, for `method=oracle`.

        Args:
            indices: The environments to look at.
        """
        raise UserCodeError("this environment has no oracle")


class BatchedEnv(EnvView, ABC):
    """A batch of environments that steps as arrays, for speed. None resets itself."""

    lockstep = False
    """Whether all `available` environments must step together."""
    first_action = 0
    """The environment's own number for the first of its actions."""
    follows_gymnasium = False
    """Whether these behave exactly as the `Environment`'s Gymnasium env and captioners do."""
    achievement_goals: Mapping[str, Sequence[str]] = MappingProxyType({})
    """The goals that name each achievement, for reports."""
    rewordings: Mapping[str, Sequence[str]] = MappingProxyType({})
    """Paraphrases of some goals, for trying out a threshold."""
    covering_captions: Sequence[str] = ()
    """Some state captions that, between them, raise every factored or closed question."""

    @abstractmethod
    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        """Starts new episodes.

        Args:
            indices: The environments to reset.
            seeds: A 64-bit seed for each.
        """

    @abstractmethod
    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        """Takes one action in each environment, and returns the `Transitions`.

        Args:
            indices: The environments to step.
            actions: An action for each, counted from 0.
        """

    @abstractmethod
    def observe(self, indices: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def captions_for_llm(self, indices: np.ndarray) -> list[str]: ...

    @abstractmethod
    def episodes(self, indices: np.ndarray) -> list[Episode]:
        """Returns a dict for each episode that has just ended, for reports only.

        It has a `length`, and may have a `reward`, a `success` from 0 to 1, and `achievement_NAME`
        counts.

        Args:
            indices: The environments whose episodes ended.
        """

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        """Returns RGB frames for a learned captioner.

        Args:
            indices: The environments to draw.
            size: The preferred side, in pixels.
        """
        return np.stack([self.picture(index) for index in indices])

    def available(self, indices: np.ndarray) -> np.ndarray:
        """Returns the environments that can act now. It is called before every step.

        Args:
            indices: The environments to choose from.
        """
        return indices

    def statistics(self) -> Any:
        """Returns, as JSON, what the envs have learned of their observations, such as a mean."""

    def restore_statistics(self, statistics: Any, *, frozen: bool) -> None:
        """Restores an earlier result of `statistics`.

        Args:
            statistics: What `statistics` returned.
            frozen: Whether to stop updating them.
        """

    def close(self) -> None:
        """Frees what the environments hold."""

    def check_observation(self, index: int) -> bool:
        """Tells `ellm check` whether an observation is within its space; raises if it is unusable.

        Args:
            index: The environment to observe.
        """
        observation = self.observe(np.array([index]))[0]
        check_usable(self.observation_space, observation)
        return observation in self.observation_space

    def verdicts(self, indices: np.ndarray) -> np.ndarray:
        """Returns the game's verdict on each of `deeds` as a goal, for reports.

        Args:
            indices: The environments to judge in.
        """
        raise UserCodeError("this environment has no rules to judge goals by")


class Wrapper:
    """Wraps a `BatchedEnv`, and passes on to it every attribute that it does not define."""

    def __init__(self, envs: BatchedEnv) -> None:
        self.envs = envs

    def __getattr__(self, name: str) -> Any:
        return getattr(self.envs, name)
