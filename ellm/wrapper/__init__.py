"""`ellm.wrap`: ELLM as the reward of an environment, for any learner."""
