"""Rollout actors: environments, captioners and the goal loop."""
