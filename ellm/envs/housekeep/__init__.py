"""Housekeep: its data, simulator and captions, and how well an LLM agrees with its annotators."""

import gymnasium

gymnasium.register("ellm/Housekeep-v0", entry_point="ellm.envs.housekeep.gymnasium:HousekeepEnv")
