"""Crafter's score, report sections, synthetic labels and engine benchmark."""

import gymnasium

gymnasium.register(
    "ellm/Crafter-v0",
    entry_point="actors.envs.crafter.gymnasium:CrafterEnv",
    vector_entry_point="actors.envs.crafter.gymnasium:CrafterVectorEnv",
)
