"""A goal is tried about as often as trying it has worked."""

import numpy as np
import pytest

from actors.policy.attempts import MOST_OFTEN, Attempts
from reward_service.tables import NO_TEXT

ROWS, IDLE = 200, 0


def share_tried(goal, contexts, works):
    """For each row, in the last 100 steps. The action that has a goal's number achieves it."""
    attempts = Attempts(lambda goals: goals == np.arange(4), np.random.default_rng(0))
    tried = []
    for _ in range(200):
        actions = attempts.choose(np.full((ROWS, 1), goal), contexts[:, None], np.full(ROWS, IDLE))
        attempts.note(np.where(works & (actions == goal), goal, NO_TEXT))
        tried.append(actions != IDLE)
    return np.mean(tried[100:], axis=0)


def test_a_goal_is_tried_where_that_works_and_given_up_elsewhere():
    works = np.arange(ROWS) < ROWS // 2
    shares = share_tried(2, 1 + works, works)
    assert shares[works].mean() == pytest.approx(MOST_OFTEN, abs=0.02)
    assert 0 < shares[~works].mean() < 0.01


@pytest.mark.parametrize("goal", [NO_TEXT, 9])
def test_without_a_goal_or_an_action_for_it_the_choice_stands(goal):
    assert not share_tried(goal, np.ones(ROWS, int), np.ones(ROWS, bool)).any()
