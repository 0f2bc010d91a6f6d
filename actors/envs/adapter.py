"""Gymnasium envs behind the batched interface, captioned by their `Environment`."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from PIL import Image

from actors.envs.batched import BatchedEnv, Transitions
from actors.envs.commands import MAX_COMMANDS, text_space
from actors.envs.episodes import ACHIEVEMENT, Episode
from actors.envs.groups import EnvGroup
from actors.envs.inputs import as_batch, learner_inputs, needs_render
from actors.envs.masks import read_masks
from actors.envs.normalisers import Normalisers
from actors.envs.states import OLD_GYM, State, check_usable, kept_state
from actors.envs.text_games import command_masks, commands_of, text_rows
from ellm_common.errors import UserCodeError

Outcome = tuple[Any, Any, Any, Any, dict[str, Any]]
"""What a Gymnasium env returns from `step`."""


@dataclass
class EpisodeSoFar:
    state: State
    length: int = 0
    reward: float = 0.0
    deeds: Counter[str] = field(default_factory=Counter)


class GymnasiumEnvs(BatchedEnv):
    """Converts observations, captions transitions, and keeps the record of each episode."""

    _normalisers: Normalisers | EnvGroup
    env_packages: Sequence[str]

    def __init__(
        self, environment: Any, spaces: tuple[Any, Any], renders: bool, count: int, pays: bool
    ) -> None:
        self.count = count
        self._environment = environment
        self._renders = renders
        self._has_success = False
        self._pays = pays
        self.own_space, actions = spaces
        self.has_commands = environment.defines("commands")
        if self.has_commands:
            actions = Discrete(MAX_COMMANDS)
        elif not isinstance(actions, Discrete):
            raise UserCodeError(
                f"DQN needs Discrete actions, not {actions!s:.80}; a text game needs `commands`, "
                "and ellm.wrap takes any actions"
            )
        self.action_count, self.first_action = int(actions.n), int(actions.start)
        self._seen_as = seen_as = environment.settings.observation
        if self.has_commands and seen_as != "symbols":
            raise UserCodeError(f"env.observation={seen_as} does not apply to a text game")
        self.observation_space = text_space()
        if not self.has_commands:
            inputs = learner_inputs(
                self.own_space, seen_as, renders=renders, view=environment.grid_view
            )
            self.observation_space, self._convert = inputs
        self.sees_render = needs_render(self.own_space, seen_as, renders=renders)
        self.follows_gymnasium = seen_as not in ("pixels", "colour")
        listed = dict.fromkeys(environment.deeds) if self.has_commands else environment.deeds
        deeds = checked_deeds(listed, actions)
        self.deeds, self.aliases = list(deeds), environment.aliases
        self.caption_actions = [
            e if e is None else int(e) - self.first_action for e in deeds.values()
        ]
        self._episodes: dict[int, EpisodeSoFar] = {}

    @abstractmethod
    def _act(self, indices: list[int], actions: list[Any]) -> Iterable[Outcome]: ...

    @abstractmethod
    def _render(self, index: int) -> Any: ...

    def state_of(self, index: int) -> State:
        return self._episodes[index].state

    def own_actions(self, indices: np.ndarray, actions: np.ndarray) -> list[Any]:
        """Returns what the envs take for these actions: their own numbers, or commands."""
        if not self.has_commands:
            return (actions + self.first_action).tolist()
        return [each[at] for each, at in zip(self.commands(indices), actions, strict=True)]

    def commands(self, indices: np.ndarray) -> list[Sequence[str]]:
        return [commands_of(self._environment, self.state_of(each)) for each in indices]

    def action_masks(self, indices: np.ndarray) -> np.ndarray | None:
        if self.has_commands:
            return command_masks(self.commands(indices))
        return read_masks(list(map(self.state_of, indices)), self.action_count)

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        captions, rewards = [], np.zeros(len(indices))
        terminated, truncated = np.zeros((2, len(indices)), bool)
        chosen = self.own_actions(indices, actions)
        for row, outcome in enumerate(self._act(indices.tolist(), chosen)):
            if len(outcome) != 5:
                raise UserCodeError(f"step() gave {len(outcome)} values, not 5: {OLD_GYM}")
            observation, reward, ended, cut_off, info = outcome
            if not math.isfinite(reward):
                raise UserCodeError(f"step() gave the reward {reward}")
            episode = self._episodes[indices[row]]
            before, episode.state = episode.state, kept_state(observation, info)
            caption = self._environment.caption_transition(before, chosen[row], episode.state)
            captions.append(checked_caption(caption, "caption_transition"))
            episode.deeds[caption] += 1
            episode.length += 1
            episode.reward += float(reward)
            rewards[row], terminated[row] = reward, ended
            truncated[row] = not ended and (
                cut_off or episode.length >= self._environment.max_steps
            )
        return Transitions(captions, terminated, truncated, rewards if self._pays else None)

    def observe(self, indices: np.ndarray) -> np.ndarray:
        if self.has_commands:
            return text_rows(self._environment, list(map(self.state_of, indices)))
        if self.sees_render:
            observations = self._rendered(indices, f"env.observation={self._seen_as}")
        else:
            observations = [self._episodes[each].state.observation for each in indices]
            for observation in observations:
                check_usable(self.own_space, observation)
        return as_batch(self.observation_space, list(map(self._convert, observations)))

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        captions = (self._environment.caption_state(self._episodes[e].state) for e in indices)
        return [checked_caption(caption, "caption_state") for caption in captions]

    def captions_for_policy(self, indices: np.ndarray) -> list[str]:
        captions = (self._environment.caption_for_policy(self._episodes[e].state) for e in indices)
        return [checked_caption(caption, "caption_for_policy") for caption in captions]

    def succeeded(self, indices: np.ndarray) -> np.ndarray:
        return np.array(
            [self._environment.succeeded(self._episodes[e].state) for e in indices], bool
        )

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        states = [self._episodes[each].state for each in indices]
        return oracle_flags(self._environment, self.deeds, states)

    def picture(self, index: int) -> np.ndarray:
        frame = None
        with suppress(gymnasium.error.DependencyNotInstalled):  # such as pygame
            frame = self._render(index) if self._renders else None
        if frame is None:
            self._renders = False
            return super().picture(index)
        return as_rgb(frame)

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        return np.stack(self._rendered(indices, "captioner.model"))

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        """Returns the episodes' records, in which each listed deed counts as an achievement."""
        episodes = [self._episodes[index] for index in indices]
        successes = [self._environment.judge_success(each.state) for each in episodes]
        self._has_success |= any(each is not None for each in successes)  # some say so only if so
        return [
            {"length": each.length, "reward": each.reward}
            | ({"success": float(success or 0)} if self._has_success else {})
            | {ACHIEVEMENT + deed: each.deeds[deed] for deed in self.deeds}
            for each, success in zip(episodes, successes, strict=True)
        ]

    def statistics(self) -> Any:
        return self._normalisers.statistics()

    def restore_statistics(self, statistics: Any, *, frozen: bool) -> None:
        self._normalisers.restore(statistics, frozen=frozen)

    def check_observation(self, index: int) -> bool:
        if self.has_commands:  # a text's space is seldom more than a formality
            return len(self.observe(np.array([index]))) == 1
        super().check_observation(index)
        return self._episodes[index].state.observation in self.own_space

    def _rendered(self, indices: np.ndarray, setting: str) -> list[np.ndarray]:
        pictures = list(map(self.picture, indices))
        if not self._renders:
            raise UserCodeError(
                f'{setting} needs an env that renders, with render_mode="rgb_array"'
            )
        return pictures


class SingleEnvs(GymnasiumEnvs):
    """A batch of separate Gymnasium envs. It closes its `group`, even if it cannot be made."""

    def __init__(self, environment: Any, group: EnvGroup, count: int, *, pays: bool) -> None:
        self._group = self._normalisers = group
        spaces, renders, self.env_packages = group.traits
        try:
            super().__init__(environment, spaces, renders, count, pays)
        except BaseException:
            group.close()
            raise

    def close(self) -> None:
        self._group.close()

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        # Many envs take 32 bits. The upper ones keep training and evaluation apart.
        own = {e: seed >> 32 for e, seed in zip(indices.tolist(), seeds.tolist(), strict=True)}
        for index, first in zip(own, self._group.reset(own), strict=True):
            if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], Mapping)):
                raise UserCodeError(f"reset() gave no pair of an observation and `info`: {OLD_GYM}")
            self._episodes[index] = EpisodeSoFar(kept_state(*first))

    def _act(self, indices: list[int], actions: list[Any]) -> Iterable[Outcome]:
        return self._group.step(dict(zip(indices, actions, strict=True)))

    def _render(self, index: int) -> Any:
        return self._group.render(index)


def as_rgb(rendered: Any) -> np.ndarray:
    """Converts what an env has rendered to RGB bytes."""
    frame = np.asarray(rendered)
    if frame.dtype.kind == "f" and frame.max() <= 1:
        frame = 255 * frame
    return np.asarray(Image.fromarray(frame.astype(np.uint8)).convert("RGB"))


def oracle_flags(environment: Any, deeds: Sequence[str], states: Sequence[State]) -> np.ndarray:
    """Flags, for each state, the deeds that the environment's oracle names."""
    flags = [[deed in right for deed in deeds] for right in map(environment.oracle, states)]
    return np.array(flags, bool).reshape(len(states), len(deeds))


def checked_caption(caption: object, method: str) -> str:
    if not isinstance(caption, str):
        raise UserCodeError(f'{method}() must return a str, if only "", not {caption!r:.80}')
    return caption


def checked_deeds(deeds: Any, actions: Discrete) -> dict[str, Any]:
    if not hasattr(deeds, "items") or not all(isinstance(each, str) and each for each in deeds):
        raise UserCodeError("deeds must map each transition caption to its action, or to None")
    for deed, action in deeds.items():
        if action is not None and action not in actions:
            raise UserCodeError(f"deeds gives {deed!r} the action {action!r}, not one of {actions}")
    return dict(deeds)


def checked_render_mode(mode: str | None) -> str | None:
    if mode not in (None, "rgb_array"):
        raise ValueError(f"render_mode must be None or 'rgb_array', not {mode!r}")
    return mode
