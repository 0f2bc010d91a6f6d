"""Refuses a learner that this machine's memory cannot hold, before anything starts."""

import math

import numpy as np
import psutil

from actors.envs.registry import describe_envs
from ellm.config.settings import Settings
from ellm_common.errors import InputError

INDEX_BYTES = 4
"""For each row of the replay's capacity, filled or not."""
ROW_BYTES = 24
"""For each filled row, besides its observation."""
WEIGHT_BYTES = 5 * 4
"""Two networks, the gradient and Adam's two moments, in float32."""


def learner_bytes(settings: Settings) -> dict[str, int]:
    """Lower bounds, by the setting that decides each."""
    learner, space = settings.learner, describe_envs(settings.env).observation_space
    observation = math.prod(space.shape) * (4 if space.dtype == np.float32 else 1)
    filled = min(learner.replay_size, settings.steps) * (observation + ROW_BYTES)
    weights = (1 + 2 * learner.blocks) * learner.width**2
    return {
        "learner.replay_size": learner.replay_size * INDEX_BYTES + filled,
        "learner.width": WEIGHT_BYTES * weights if learner.network == "dueling" else 0,
    }


def check_memory(settings: Settings) -> None:
    """No run that would fit is refused."""
    if settings.learner.gpus and not settings.serial:  # on another node, whose memory is unknown
        return
    needs = learner_bytes(settings)
    if sum(needs.values()) > (has := psutil.virtual_memory().total + psutil.swap_memory().total):
        key = max(needs, key=needs.__getitem__)
        raise InputError(
            f"{key}: the learner would need at least {sum(needs.values()) / 1e9:,.0f} GB of "
            f"memory, and this machine has {has / 1e9:,.0f} GB"
        )
