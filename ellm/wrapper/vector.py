"""The wrapper of a Gymnasium `VectorEnv`, in any autoreset mode."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate

from actors.envs.states import State, kept_observation, split_infos
from actors.goals.episode import NOTHING, EpisodeGoals, Payment
from ellm.wrapper.base import RewardWrapper
from ellm.wrapper.setup import Setup
from ellm_common.errors import RunError


class ELLMVectorWrapper(VectorWrapper, RewardWrapper):
    """`ellm.wrap` makes it."""

    def __init__(self, env: VectorEnv[Any, Any, Any], setup: Setup, show_goals: bool) -> None:
        super().__init__(env)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        spaces = env.single_observation_space, env.single_action_space
        render = self._first_frame if env.render_mode == "rgb_array" else None
        self._start_rewards(setup, env, spaces, env.num_envs, render, show_goals=show_goals)
        if self._goal_inputs:
            self.single_observation_space = self._goal_inputs.space
            self.observation_space = batch_space(self._goal_inputs.space, env.num_envs)
        self._everyone = np.arange(env.num_envs)
        self._episodes: list[EpisodeGoals] = []
        self._resetting = np.zeros(env.num_envs, bool)
        """With `NEXT_STEP`, these envs spend the next step on their reset."""

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        observations, infos = self.env.reset(seed=seed, options=options)
        self._start(np.flatnonzero(mask).tolist(), self._states(observations, infos))
        self._resetting[mask] = False
        count = self.num_envs
        return self._with_goals(
            observations, infos, [""] * count, [NOTHING] * count, np.zeros(count)
        )

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._episodes:
            raise RunError("call reset() before step()")
        resetting = np.flatnonzero(self._resetting).tolist()
        stepping = (~self._resetting).tolist() if resetting else None
        episodes = _chosen(self._episodes, stepping)
        self._rewards.core.before_step(episodes)
        observations, game_rewards, terminated, truncated, infos = self.env.step(actions)
        game_rewards, ended = np.array(game_rewards, float), np.logical_or(terminated, truncated)

        states = after = self._states(observations, infos)
        resets_now = self._mode == AutoresetMode.SAME_STEP and ended.any()
        if resets_now:
            resetting = np.flatnonzero(ended).tolist()
            after = [
                _final(each) if over else each for each, over in zip(states, ended, strict=True)
            ]
        columns = self._each(actions), after, game_rewards.tolist(), ended.tolist()
        captions, payments = self._rewards.pay(episodes, *(_chosen(e, stepping) for e in columns))
        for index in resetting if stepping is not None else ():
            captions.insert(index, "")
            payments.insert(index, NOTHING)
        if resets_now and self._goal_inputs:
            infos = infos | {"final_obs": self._finals_with_goals(infos["final_obs"], resetting)}

        self._start(resetting, states)
        self._resetting = ended & (self._mode == AutoresetMode.NEXT_STEP)
        observations, infos = self._with_goals(
            observations, infos, captions, payments, game_rewards
        )
        rewards = self._rewards.total(infos["ellm"]["intrinsic"].copy(), game_rewards)
        return observations, rewards, terminated, truncated, infos

    def close(self, **arguments: Any) -> None:
        try:
            self._rewards.close()
        finally:
            self.env.close(**arguments)

    def _start(self, indices: list[int], states: list[State]) -> None:
        self._rewards.start(indices, [states[index] for index in indices])

    def _states(self, observations: Any, infos: dict[str, Any]) -> list[State]:
        each = iterate(self.env.observation_space, kept_observation(observations))
        pairs = zip(each, split_infos(infos, self.num_envs), strict=False)
        return [tuple.__new__(State, pair) for pair in pairs]  # faster than `State(*pair)`

    def _each(self, actions: Any) -> list[Any]:
        if self._discrete:
            return np.ravel(actions).astype(int).tolist()
        return list(iterate(self.env.action_space, actions))

    def _finals_with_goals(self, finals: np.ndarray, ended: list[int]) -> np.ndarray:
        assert self._goal_inputs is not None
        finals = finals.copy()
        for episode in self._rewards.suggest(np.array(ended)):
            finals[episode.index] = self._goal_inputs.one(finals[episode.index], episode)
        return finals

    def _with_goals(
        self,
        observations: Any,
        infos: dict[str, Any],
        captions: list[str],
        payments: list[Payment],
        game_rewards: np.ndarray,
    ) -> tuple[Any, dict[str, Any]]:
        """Adds `info["ellm"]` in Gymnasium's form: an array for each key, with its mask."""
        self._episodes = episodes = self._rewards.suggest(self._everyone)
        if self._goal_inputs:
            observations = self._goal_inputs.batch(observations, episodes)
        columns = {
            "caption": _objects(captions),
            "achieved": _objects([each.achieved for each in payments]),
            "intrinsic": np.array([each.reward for each in payments], float),
            "game_reward": game_rewards,
            "state_caption": _objects([each.state for each in episodes]),
            "goals": _objects([[*each.active] for each in episodes]),
            "actions": _objects(self._rewards.suggested_actions(episodes)),
        }
        everyone = np.ones(self.num_envs, bool)
        masks = {f"_{key}": everyone for key in columns}
        return observations, {**infos, "ellm": columns | masks, "_ellm": everyone}

    def _first_frame(self) -> Any:
        frames: Any = self.env.render()
        return frames[0] if frames else None


def _final(state: State) -> State:
    """Returns an episode's last state, from the first of the next one."""
    return State(state.info["final_obs"], state.info.get("final_info", {}))


def _chosen(values: list[Any], mask: list[bool] | None) -> list[Any]:
    return values if mask is None else list(compress(values, mask))


def _objects(values: Sequence[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))
