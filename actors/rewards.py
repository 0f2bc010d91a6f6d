"""What a transition pays: by the goals in pretraining, and by the task downstream."""

from dataclasses import dataclass

import numpy as np

from actors.envs.base import Transitions
from actors.goal_filter import GoalFilter
from actors.novelty import NoveltyFilter
from actors.observers import Standing
from reward_service.reward import CosineReward, Payout
from reward_service.settings import RewardSettings
from reward_service.tables import NO_TEXT

RAREST = 0.02
"""A goal that fewer episodes achieve pays no more than at this share."""


@dataclass(frozen=True)
class GoalReward:
    """With the default settings, this is the paper's reward, and nothing else."""

    cosine: CosineReward
    settings: RewardSettings
    novel: NoveltyFilter
    wanted: GoalFilter

    def __call__(self, transitions: Transitions, standing: Standing) -> Payout:
        captions, settings = transitions.captions, self.settings
        if self.wanted:  # or a denied deed could be paid for under a goal in other words
            captions = ["" if self.wanted.denies(each) else each for each in captions]
        payout = self.cosine(captions, standing.goals)
        if settings.rarity:
            shares = np.maximum(self.novel.shares(payout.achieved), RAREST)
            payout = payout._replace(rewards=payout.rewards * shares**-settings.rarity)
        if settings.repeats:
            payout = self._with_repeats(payout, captions, standing)
        if settings.penalty:
            asked = self.cosine(captions, standing.suggested).achieved != NO_TEXT
            unasked = np.array(transitions.captions, bool) & ~asked
            payout = payout._replace(rewards=payout.rewards - settings.penalty * unasked)
        return payout

    def _with_repeats(self, first: Payout, captions: list[str], standing: Standing) -> Payout:
        unspent = self.novel(standing.indices, standing.suggested, self.settings.repeats)
        again = self.cosine(captions, unspent)
        again = again._replace(rewards=again.rewards * self.settings.repeat_weight)
        repeated = (first.achieved == NO_TEXT) & (again.achieved != NO_TEXT)
        return Payout(*(np.where(repeated, *pair) for pair in zip(again, first, strict=True)))


def task_reward(transitions: Transitions, standing: Standing) -> Payout:
    """Nothing, in pretraining."""
    rewards = (
        np.zeros(len(standing.indices)) if transitions.rewards is None else transitions.rewards
    )
    return Payout.without_goals(rewards.clip(-1, 1))
