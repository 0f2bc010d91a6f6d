"""Housekeep's data, and how well an LLM agrees with its annotators."""

import gymnasium

gymnasium.register("ellm/Housekeep-v0", entry_point="actors.envs.housekeep.gymnasium:HousekeepEnv")
