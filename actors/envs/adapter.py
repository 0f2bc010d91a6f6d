"""Steps any `Environment` as a batch, one Gymnasium env after another."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from actors.envs.base import ACHIEVEMENT, CaptionedEnvs, Episode, Transitions
from actors.envs.environment import Environment, State
from actors.envs.inputs import learner_inputs
from actors.user_code import UserCodeError

_NO_PICTURE = np.zeros((1, 1, 3), np.uint8)


@dataclass
class _Play:
    """An episode so far."""

    state: State
    length: int = 0
    reward: float = 0.0
    deeds: Counter[str] = field(default_factory=Counter)


class GymnasiumEnvs(CaptionedEnvs):
    def __init__(self, environment: Environment, count: int, *, pays: bool) -> None:
        """Only if it `pays` does the env's own reward leave here, other than in the records."""
        self.count = count
        self._environment = environment
        self._pays = pays
        self._envs = [environment.make() for _ in range(count)]
        if not isinstance(env := self._envs[0], gymnasium.Env):
            raise UserCodeError(f"make() must return a gymnasium.Env, not {type(env).__name__}")
        if len({id(each.unwrapped) for each in self._envs}) < count:
            raise UserCodeError("make() must return a new env each time")
        if not isinstance(env.action_space, Discrete):
            raise UserCodeError(f"DQN needs Discrete actions, not {env.action_space}")
        self.action_count, self._first_action = int(env.action_space.n), int(env.action_space.start)
        pixels = environment.settings.observation == "pixels"
        self.observation_space, self._convert = learner_inputs(env.observation_space, pixels)
        deeds = _checked_deeds(environment.deeds, env.action_space)
        self.deeds = list(deeds)
        self.caption_actions = [
            e if e is None else int(e) - self._first_action for e in deeds.values()
        ]
        self._plays: dict[int, _Play] = {}

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        for index, seed in zip(indices.tolist(), seeds.tolist(), strict=True):
            # Many envs take 32 bits. The upper ones keep training and evaluation apart.
            self._plays[index] = _Play(_kept(*self._envs[index].reset(seed=seed >> 32)))

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        captions, rewards = [], np.zeros(len(indices))
        terminated, truncated = np.zeros((2, len(indices)), bool)
        for row, index in enumerate(indices.tolist()):
            play, action = self._plays[index], int(actions[row]) + self._first_action
            observation, reward, ended, cut_off, info = self._envs[index].step(action)
            before, play.state = play.state, _kept(observation, info)
            caption = self._environment.caption_transition(before, action, play.state)
            captions.append(_text(caption, "caption_transition"))
            play.deeds[caption] += 1
            play.length += 1
            play.reward += float(reward)
            rewards[row], terminated[row] = reward, ended
            truncated[row] = not ended and (cut_off or play.length >= self._environment.max_steps)
        return Transitions(captions, terminated, truncated, rewards if self._pays else None)

    def observe(self, indices: np.ndarray) -> np.ndarray:
        rows = [self._convert(self._envs[e], self._plays[e].state.observation) for e in indices]
        dtype = np.float32 if self.observation_space.dtype == np.float32 else np.uint8
        return np.array(rows, dtype).reshape(-1, *self.observation_space.shape)

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        captions = (self._environment.caption_state(self._plays[e].state) for e in indices)
        return [_text(caption, "caption_state") for caption in captions]

    def picture(self, index: int) -> np.ndarray:
        env = self._envs[index]
        return np.asarray(env.render()) if env.render_mode == "rgb_array" else _NO_PICTURE

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        if self._envs[0].render_mode != "rgb_array":
            raise UserCodeError('captioner.model needs an env with render_mode="rgb_array"')
        return super().pictures(indices, size)

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        """Each of the listed deeds counts as an achievement."""
        return [
            {"length": play.length, "reward": play.reward}
            | {ACHIEVEMENT + deed: play.deeds[deed] for deed in self.deeds}
            for play in map(self._plays.__getitem__, indices)
        ]

    def check_observation(self, index: int) -> None:
        """Too slow for every step of a run."""
        space, observation = self._envs[index].observation_space, self._plays[index].state[0]
        if observation not in space:
            raise UserCodeError(f"the observation {observation!r:.200} is not in {space!r:.200}")


def _kept(observation: Any, info: dict[str, Any]) -> State:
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
