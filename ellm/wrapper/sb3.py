"""The wrapper of a Stable-Baselines3 `VecEnv`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space, iterate
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from actors.envs.states import State, kept_info, kept_observation
from actors.goals.episode import NOTHING, EpisodeGoals
from ellm.wrapper.base import RewardWrapper
from ellm.wrapper.setup import Setup

FINAL = "terminal_observation"


class ELLMVecEnv(VecEnvWrapper, RewardWrapper):
    """`ellm.wrap` makes it."""

    def __init__(self, venv: VecEnv, setup: Setup, show_goals: bool) -> None:
        spaces = venv.observation_space, venv.action_space
        render = self._first_frame if venv.render_mode == "rgb_array" else None
        self._start_rewards(setup, venv, spaces, venv.num_envs, render, show_goals=show_goals)
        super().__init__(venv, self._goal_inputs.space if self._goal_inputs else None)
        self._batch_space = batch_space(venv.observation_space, venv.num_envs)
        self._everyone = np.arange(venv.num_envs)
        self._episodes: list[EpisodeGoals] = []

    def reset(self) -> Any:
        observations = self.venv.reset()
        self._start(self._everyone.tolist(), self._each(observations))
        observations = self._with_goals(observations)
        own_infos = self.venv.unwrapped.reset_infos
        self.reset_infos = [
            {**info, "ellm": self._rewards.info(episode, "", NOTHING, 0.0)}
            for info, episode in zip(own_infos, self._episodes, strict=True)
        ]
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.ravel(actions).astype(int).tolist() if self._discrete else list(actions)
        self._rewards.core.before_step(self._episodes)
        self.venv.step_async(actions)

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, game_rewards, dones, infos = self.venv.step_wait()
        rewards, latest, game = self._rewards, self._each(observations), game_rewards.tolist()
        after = [
            State(kept_observation(info[FINAL]) if FINAL in info else observation, kept_info(info))
            for observation, info in zip(latest, infos, strict=True)
        ]
        captions, payments = rewards.pay(self._episodes, self._actions, after, game, dones.tolist())

        infos, ended = [dict(info) for info in infos], np.flatnonzero(dones)
        if self._goal_inputs:
            for episode in rewards.suggest(ended):
                info = infos[episode.index]
                info[FINAL] = self._goal_inputs.one(info[FINAL], episode)
        self._start(ended.tolist(), latest)
        observations = self._with_goals(observations)
        for row, info in enumerate(infos):
            step = self._episodes[row], captions[row], payments[row], game[row]
            info["ellm"] = rewards.info(*step)
        intrinsic = np.array([payment.reward for payment in payments], np.float32)
        return observations, rewards.total(intrinsic, game_rewards), dones, infos

    def close(self) -> None:
        try:
            self._rewards.close()
        finally:
            self.venv.close()

    def _each(self, observations: Any) -> list[Any]:
        batch = dict(observations) if isinstance(observations, Mapping) else observations
        return list(iterate(self._batch_space, kept_observation(batch)))

    def _start(self, indices: list[int], observations: list[Any]) -> None:
        infos = self.venv.unwrapped.reset_infos if indices else []
        self._rewards.start(indices, [State(observations[e], kept_info(infos[e])) for e in indices])

    def _with_goals(self, observations: Any) -> Any:
        self._episodes = self._rewards.suggest(self._everyone)
        if self._goal_inputs:
            return self._goal_inputs.batch(observations, self._episodes)
        return observations

    def _first_frame(self) -> Any:
        return self.venv.env_method("render", indices=0)[0]
