"""Gymnasium envs behind the batched interface, captioned by their `Environment`."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv

from actors.envs.batched import BatchedEnv, Transitions
from actors.envs.episodes import ACHIEVEMENT, Episode
from actors.envs.inputs import grey_frame, learner_inputs
from ellm_common.errors import UserCodeError


class State(NamedTuple):
    """What a Gymnasium env returned from `reset` or `step`."""

    observation: Any
    info: dict[str, Any]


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

    def __init__(
        self, environment: Any, spaces: tuple[Any, Any], renders: bool, count: int, pays: bool
    ) -> None:
        self.count = count
        self._environment = environment
        self._renders = renders
        self._pays = pays
        self._own_space, actions = spaces
        if not isinstance(actions, Discrete):
            raise UserCodeError(f"DQN needs Discrete actions, not {actions}")
        self.action_count, self._first_action = int(actions.n), int(actions.start)
        pixels = environment.settings.observation == "pixels"
        self.observation_space, self._convert = learner_inputs(self._own_space, pixels)
        deeds = _checked_deeds(environment.deeds, actions)
        self.deeds = list(deeds)
        self.caption_actions = [
            e if e is None else int(e) - self._first_action for e in deeds.values()
        ]
        self._episodes: dict[int, EpisodeSoFar] = {}

    @abstractmethod
    def _act(self, indices: list[int], actions: list[int]) -> Iterable[Outcome]: ...

    @abstractmethod
    def _render(self, index: int) -> Any: ...

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        captions, rewards = [], np.zeros(len(indices))
        terminated, truncated = np.zeros((2, len(indices)), bool)
        chosen = (actions + self._first_action).tolist()
        for row, outcome in enumerate(self._act(indices.tolist(), chosen)):
            observation, reward, ended, cut_off, info = outcome
            episode = self._episodes[indices[row]]
            before, episode.state = episode.state, kept_state(observation, info)
            caption = self._environment.caption_transition(before, chosen[row], episode.state)
            captions.append(_text(caption, "caption_transition"))
            episode.deeds[caption] += 1
            episode.length += 1
            episode.reward += float(reward)
            rewards[row], terminated[row] = reward, ended
            truncated[row] = not ended and (
                cut_off or episode.length >= self._environment.max_steps
            )
        return Transitions(captions, terminated, truncated, rewards if self._pays else None)

    def observe(self, indices: np.ndarray) -> np.ndarray:
        if self._convert:
            rows = [self._convert(self._episodes[each].state.observation) for each in indices]
        else:
            rows = list(map(grey_frame, self._rendered(indices, "env.observation=pixels")))
        dtype = np.float32 if self.observation_space.dtype == np.float32 else np.uint8
        return np.array(rows, dtype).reshape(-1, *self.observation_space.shape)

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        captions = (self._environment.caption_state(self._episodes[e].state) for e in indices)
        return [_text(caption, "caption_state") for caption in captions]

    def picture(self, index: int) -> np.ndarray:
        return np.asarray(self._render(index)) if self._renders else super().picture(index)

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        return np.stack(self._rendered(indices, "captioner.model"))

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        """Each of the listed deeds counts as an achievement."""
        return [
            {"length": each.length, "reward": each.reward}
            | {ACHIEVEMENT + deed: each.deeds[deed] for deed in self.deeds}
            for each in map(self._episodes.__getitem__, indices)
        ]

    def check_observation(self, index: int) -> None:
        if (observation := self._episodes[index].state.observation) not in (
            space := self._own_space
        ):
            raise UserCodeError(f"the observation {observation!r:.200} is not in {space!r:.200}")
        super().check_observation(index)

    def _rendered(self, indices: np.ndarray, setting: str) -> list[np.ndarray]:
        if not self._renders:
            raise UserCodeError(f'{setting} needs an env with render_mode="rgb_array"')
        return list(map(self.picture, indices))


class SingleEnvs(GymnasiumEnvs):
    """One env after another."""

    def __init__(self, environment: Any, count: int, *, pays: bool) -> None:
        self._envs = [environment.make() for _ in range(count)]
        if not isinstance(env := self._envs[0], gymnasium.Env):
            hint = "; a VectorEnv comes from make_vec(count)" * isinstance(env, VectorEnv)
            raise UserCodeError(
                f"make() must return a gymnasium.Env, not {type(env).__name__}{hint}"
            )
        if len({id(each.unwrapped) for each in self._envs}) < count:
            raise UserCodeError("make() must return a new env each time")
        spaces = env.observation_space, env.action_space
        super().__init__(environment, spaces, env.render_mode == "rgb_array", count, pays)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        for index, seed in zip(indices.tolist(), seeds.tolist(), strict=True):
            # Many envs take 32 bits. The upper ones keep training and evaluation apart.
            first = self._envs[index].reset(seed=seed >> 32)
            self._episodes[index] = EpisodeSoFar(kept_state(*first))

    def _act(self, indices: list[int], actions: list[int]) -> Iterable[Outcome]:
        return (
            self._envs[each].step(action) for each, action in zip(indices, actions, strict=True)
        )

    def _render(self, index: int) -> Any:
        return self._envs[index].render()


def kept_state(observation: Any, info: dict[str, Any]) -> State:
    """An env may write its next observation over this one."""
    return State(deepcopy(observation), dict(info))


def _text(caption: object, method: str) -> str:
    if not isinstance(caption, str):
        raise UserCodeError(f'{method}() must return a str, if only "", not {caption!r:.80}')
    return caption


def _checked_deeds(deeds: Any, actions: Discrete) -> dict[str, Any]:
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
