"""A Gymnasium `VectorEnv` behind the batched interface."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from gymnasium.wrappers.vector import DictInfoToList

from actors.envs.adapter import EpisodeSoFar, GymnasiumEnvs, Outcome
from actors.envs.families import packages_of
from actors.envs.masks import read_masks
from actors.envs.normalisers import Normalisers
from actors.envs.states import State, kept_state
from ellm_common.errors import UserCodeError


class VectorEnvs(GymnasiumEnvs):
    """Steps a `VectorEnv` in lockstep. Each env spends the step after an episode on its reset.

    An env that is left out of a step in mid-episode, as at the end of a run, has taken an action
    that nobody chose. It is never `available` again.
    """

    lockstep = True

    def __init__(self, environment: Any, vector: Any, count: int, *, pays: bool) -> None:
        if not isinstance(vector, VectorEnv) or vector.num_envs != count:
            raise UserCodeError(
                f"make_vec({count}) must return a VectorEnv of {count}, not {vector}"
            )
        if (
            AutoresetMode(vector.metadata.get("autoreset_mode", "NextStep"))
            != AutoresetMode.NEXT_STEP
        ):
            raise UserCodeError(
                "make_vec() must keep Gymnasium's default autoreset mode, NEXT_STEP"
            )
        if environment.defines("commands"):
            raise UserCodeError("a text game needs make(), not make_vec()")
        spaces = vector.single_observation_space, vector.single_action_space
        super().__init__(environment, spaces, vector.render_mode == "rgb_array", count, pays)
        self._vector: Any = DictInfoToList(vector)
        self._normalisers = Normalisers([vector])
        self.env_packages = packages_of(vector, spaces[0])
        self._states: list[State] = []
        self._frames: Any = None
        self._ended, self._resetting, self._retired = np.zeros((3, count), bool)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        """Starts episodes. Several envs are seeded only once; a single env takes every seed."""
        if len(indices) and (self.count == 1 or not self._states):
            self._see(*self._vector.reset(seed=int(seeds[0]) >> 32))
            self._ended[:] = self._retired[:] = False
        self._begin_episodes(indices)

    def _begin_episodes(self, indices: np.ndarray) -> None:
        self._resetting[indices] = self._ended[indices]
        for index in indices.tolist():
            self._episodes[index] = EpisodeSoFar(kept_state(*self._states[index]))

    def close(self) -> None:
        self._vector.close()

    def available(self, indices: np.ndarray) -> np.ndarray:
        indices = indices[~self._retired[indices]]
        while len(indices) and self._resetting[indices].all():
            self._advance([], [])
        return indices[~self._resetting[indices]]

    def _act(self, indices: list[int], actions: list[int]) -> Iterable[Outcome]:
        return self._advance(indices, actions) if indices else []

    def _advance(self, indices: list[int], actions: list[int]) -> list[Outcome]:
        masks = read_masks(self._states, self.action_count)  # those left out must obey theirs too
        everyones = np.full(self.count, self.first_action) + (
            0 if masks is None else masks.argmax(1)
        )
        everyones[indices] = actions
        for index in set(np.flatnonzero(~self._ended).tolist()) - set(indices):
            self._retired[index] |= self._episodes[index].length < self._environment.max_steps
        observations, rewards, terminated, truncated, infos = self._vector.step(everyones)
        self._see(observations, infos)
        self._ended = np.logical_or(terminated, truncated)
        self._begin_episodes(np.flatnonzero(self._resetting))
        return [
            (self._states[e][0], rewards[e], terminated[e], truncated[e], infos[e]) for e in indices
        ]

    def _see(self, observations: Any, infos: list[dict[str, Any]]) -> None:
        self._states = list(
            map(State, iterate(self._vector.observation_space, observations), infos)
        )
        self._frames = None

    def _render(self, index: int) -> Any:
        if self._frames is None:
            self._frames = self._vector.render()
        return None if self._frames is None else self._frames[index]
