"""MiniHack as an `ellm.Environment`."""

from typing import Any

import gymnasium

import ellm
from ellm.envs.nethack.environment import NetHack


class MiniHack(NetHack):
    max_steps = ellm.Environment.max_steps  # each game has a shorter limit of its own
    default_variant = "MiniHack-KeyRoom-S15-v0"
    variant_prefix = "MiniHack"

    def make_engine(self, variant: str) -> Any:
        from ellm.envs.minihack.buffers import drop_unread_buffers
        from ellm.envs.minihack.levels import install_compiler
        from ellm.envs.nethack.game import KEYS

        install_compiler()
        engine = gymnasium.make(variant, observation_keys=KEYS, fix_moon_phase=True).unwrapped
        drop_unread_buffers(engine)
        return engine

    def judge_success(self, state: ellm.State) -> float:
        return float(state.info["end_status"] == "TASK_SUCCESSFUL")
