"""The wrapper of one Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from actors.envs.states import kept_state
from actors.goals.episode import NOTHING, EpisodeGoals, Payment
from ellm.wrapper.base import RewardWrapper
from ellm.wrapper.setup import Setup
from ellm_common.errors import RunError

ONLY = np.arange(1)


class ELLMWrapper(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs, RewardWrapper):
    """`ellm.wrap` makes it."""

    def __init__(self, env: gymnasium.Env[Any, Any], setup: Setup, show_goals: bool) -> None:
        RecordConstructorArgs.__init__(
            self, setup=setup, show_goals=show_goals, _disable_deepcopy=True
        )
        gymnasium.Wrapper.__init__(self, env)
        render = env.render if env.render_mode == "rgb_array" else None
        spaces = env.observation_space, env.action_space
        self._start_rewards(setup, env, spaces, 1, render, show_goals=show_goals)
        if self._goal_inputs:
            self.observation_space = self._goal_inputs.space
        self._episodes: list[EpisodeGoals] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._rewards.start([0], [kept_state(observation, info)])
        return self._with_goals(observation, info, "", NOTHING, 0.0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rewards, episodes = self._rewards, self._episodes
        if not episodes:
            raise RunError("call reset() before step()")
        rewards.core.before_step(episodes)
        observation, game_reward, terminated, truncated, info = self.env.step(action)
        game_reward = float(game_reward)
        [caption], [payment] = rewards.pay(
            episodes,
            [int(action) if self._discrete else action],
            [kept_state(observation, info)],
            [game_reward],
            [terminated or truncated],
        )
        observation, info = self._with_goals(observation, info, caption, payment, game_reward)
        return observation, rewards.total(payment.reward, game_reward), terminated, truncated, info

    def close(self) -> None:
        try:
            self._rewards.close()
        finally:
            self.env.close()

    def _with_goals(
        self, observation: Any, info: dict[str, Any], caption: str, paid: Payment, game: float
    ) -> tuple[Any, dict[str, Any]]:
        self._episodes = [episode] = self._rewards.suggest(ONLY)
        if self._goal_inputs:
            observation = self._goal_inputs.one(observation, episode)
        return observation, {**info, "ellm": self._rewards.info(episode, caption, paid, game)}
