"""A method: ELLM, plus a reward for deeds that the actor has seldom done.

From this folder: ellm pretrain --set method=own_method:RareDeeds --set method_options.weight=0.5
"""

from collections import Counter

import numpy as np

import ellm


class RareDeeds(ellm.Method):
    goals = ellm.LLMGoals  # None for a baseline without the LLM

    class Options(ellm.Options):
        weight: float = 0.1

    def __init__(self, envs: ellm.BatchedEnv) -> None:
        super().__init__(envs)
        self.counts: Counter[str] = Counter()

    def reward(self, step: ellm.Step) -> np.ndarray:
        self.counts.update(step.captions)
        rarity = [self.counts[caption] ** -0.5 if caption else 0 for caption in step.captions]
        return step.goal_rewards + self.options.weight * np.array(rarity)
