"""Works out the least memory that each part of a run takes, from its settings and observations.

Every figure is a lower bound, so that no run that would fit is refused. The networks and bonuses
of users count for nothing, since their size is unknown.
"""

import math
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import psutil
from gymnasium.spaces import MultiDiscrete

from actors.envs.description import EnvDescription
from actors.envs.registry import create_envs, describe_env, load_environment
from actors.goals.methods import METHOD
from ellm.config.settings import Settings
from learner.dqn.encoders import TILE_FEATURES
from learner.dqn.tile_grid import TileGridEncoder
from learner.grids import view_in_use

FLOAT = 4
INDEX_BYTES = 4
"""The bytes for each row of the replay's capacity, filled or not."""
ROW_BYTES = 24
"""The bytes for each row of the replay or of a batch, besides its observations."""
CNN_ACTIVATION_BYTES = 2 * 11 * 1024
"""The bytes of activations for each image, at the smallest size and in bfloat16."""
MEASURABLE_BYTES = 32 * 2**20
"""The least growth of this process that is not taken for noise."""


@dataclass
class Footprint:
    """Estimates a run's bytes of memory, keyed by the setting that would lower each figure."""

    settings: Settings

    def replay(self) -> dict[str, int]:
        capacity = self.settings.learner.replay_size
        filled = min(capacity, self.settings.steps) * (self.observation_bytes + ROW_BYTES)
        return {"learner.replay_size": capacity * INDEX_BYTES + filled}

    def updates(self) -> dict[str, int]:
        """Counts the networks and a batch, which are on the learner's GPU if it has one."""
        copies = 5 if self._learns else 2  # with the target, the gradient and Adam's two moments
        weights = {key: copies * FLOAT * count for key, count in self._q_weights().items()}
        return weights | {
            "bonus.width": self._bonus_bytes(),
            "learner.batch_size": self._batch_bytes() if self._learns else 0,
        }

    def actors(self) -> dict[str, int]:
        """Counts the envs of all actors, and the fragments that they gather."""
        actors = self.settings.actors
        envs = actors.count * actors.envs
        rows = min(envs * actors.fragment_length, self.settings.steps)
        longer = (
            "actors.envs" if actors.envs >= actors.fragment_length else "actors.fragment_length"
        )
        needs = {"actors.envs": envs * self._env_bytes(), "actors.fragment_length": 0}
        needs[longer] += rows * (self.observation_bytes + ROW_BYTES)
        return needs

    @cached_property
    def envs(self) -> EnvDescription:
        return describe_env(self.settings.env)

    @property
    def observation_bytes(self) -> int:
        space = self.envs.observation_space
        return math.prod(space.shape) * (FLOAT if space.dtype == np.float32 else 1)

    @property
    def _learns(self) -> bool:
        return bool(self.settings.transfer.task) or METHOD.load(self.settings.method).learns

    def _q_weights(self) -> dict[str, int]:
        learner, policy = self.settings.learner, self.settings.active_policy
        if learner.network != "dueling" or self.envs.has_commands:
            return {}
        space = self.envs.observation_space
        view = view_in_use(learner, load_environment(self.settings.env), space)
        inputs = 0 if view else self._first_layer_inputs()
        if view and len(space.shape) == 3:
            inputs = TileGridEncoder(
                view, space.shape, self.envs.action_count, 1
            ).linear.in_features
        hidden = (1 + 2 * learner.blocks) * learner.width
        texts = policy.goal_embeddings + policy.state_caption
        return {
            "learner.width": (inputs + hidden + self.envs.action_count) * learner.width,
            "learner.text_width": texts * learner.text_width * learner.width,
        }

    def _first_layer_inputs(self) -> int:
        """Counts the inputs of the layer in `NetworkSpec.encoder` that grows with the width."""
        space, tile = self.envs.observation_space, self.settings.learner.tile
        if isinstance(space, MultiDiscrete):
            return int(space.nvec.sum())
        if len(space.shape) == 1:
            return space.shape[0]
        if len(space.shape) == 3 and tile:
            return math.prod(side // tile for side in space.shape[:2]) * TILE_FEATURES
        return math.prod((side - 28) // 8 for side in space.shape[:2]) * 64  # the Nature CNN's

    def _bonus_bytes(self) -> int:
        name, width = self.settings.active_bonus.name, self.settings.bonus.width
        features = (self._first_layer_inputs() + width) * width
        if name in ("rnd", "noveld"):  # a fixed network, and a trained one
            return (1 + 4) * FLOAT * features
        if name == "apt":  # with a forward and an inverse model
            return 4 * FLOAT * (features + 4 * width**2)
        return 0

    def _batch_bytes(self) -> int:
        """Takes the larger of an update and of the bonus's pass, which comes before it."""
        learner, bonus = self.settings.learner, self.settings.active_bonus
        state = self.observation_bytes * self.envs.history
        update = 2 * state + ROW_BYTES
        if learner.network == "dueling":  # what the backward pass needs
            update += 4 * (1 + learner.blocks) * FLOAT * learner.width
            if self.envs.history > 1:
                update += CNN_ACTIVATION_BYTES
        paths = 0 if bonus.name == "none" else (learner.n_step + 1) * state
        if bonus.name in ("rnd", "noveld", "apt"):
            paths += 2 * learner.n_step * FLOAT * bonus.width
        if bonus.name == "apt":  # the distances between all states
            paths += learner.n_step * FLOAT * learner.batch_size
        return learner.batch_size * max(update, paths)

    def _env_bytes(self) -> int:
        """Measures the bytes of one more env, on growing batches of up to 1/16 of an actor's.

        Comparing two batches leaves out what the envs of a batch share.
        """
        count, fewer_take = 1, None
        while 16 * count <= self.settings.actors.envs:
            these_take = self._growth_with(count)
            if fewer_take is not None and these_take - fewer_take > MEASURABLE_BYTES:
                return (these_take - fewer_take) // (count - count // 4)
            count, fewer_take = 4 * count, these_take
        return 0

    def _growth_with(self, count: int) -> int:
        process = psutil.Process()
        before = process.memory_info().rss
        with closing(create_envs(self.settings.env, count)):
            return max(0, process.memory_info().rss - before)
