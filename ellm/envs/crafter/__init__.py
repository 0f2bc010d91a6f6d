"""Crafter: its engines, captions, prompts, tasks, score, commands and report sections."""

import gymnasium

gymnasium.register(
    "ellm/Crafter-v0",
    entry_point="ellm.envs.crafter.gymnasium:CrafterEnv",
    vector_entry_point="ellm.envs.crafter.gymnasium:CrafterVectorEnv",
)
