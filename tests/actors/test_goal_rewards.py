"""What the `best` preset adds to the paper's method."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.settings import EnvSettings
from actors.goals.episode import EpisodeGoals
from actors.goals.rarity import RAREST
from actors.goals.rewards import GoalReward
from actors.policy.epsilon_greedy import Exploration
from actors.settings import PolicySettings
from ellm.envs.crafter.actions import PAPER_ACTIONS
from learner.checkpoint import load_checkpoint
from reward_service.settings import RewardSettings
from reward_service.similarity import NearestGoals
from tests.helpers.fakes import FakeSimilarity
from tests.helpers.loops import EVERYONE, always, rollout

SUGGESTED = ("ring", "chime", "dig")
TOGETHER = {"ring": ["chime"], "chime": ["ring"]}


def payments(episodes, **settings):
    """For each deed of each episode, where the goals are always the same."""
    reward = GoalReward(RewardSettings(**settings), 0.99, TOGETHER, novelty_filter=True)
    nearest, found = NearestGoals(FakeSimilarity()), []
    for deeds in episodes:
        episode = EpisodeGoals(0)
        found.append([reward.pay(episode, deed, SUGGESTED, nearest).reward for deed in deeds])
        reward.rarity.add(episode.times)
    return found


episodes = st.lists(st.lists(st.sampled_from([*SUGGESTED, "swim", ""]), max_size=9), max_size=5)


@given(episodes, st.integers(0, 3), st.sampled_from([0, 0.5, 1]))
def test_a_goal_pays_by_its_rarity_and_then_so_many_repeats(episodes, repeats, rarity):
    earlier = Counter()
    found = payments(episodes, repeats=repeats, rarity=rarity)
    for number, (deeds, paid) in enumerate(zip(episodes, found, strict=True)):
        times, expected = Counter(), []
        for goal in (deed.replace("chime", "ring") for deed in deeds):
            share = max(earlier[goal] / max(number, 1), 1 / (1 + number))
            worth = 0.2 * (times[goal] <= repeats) if times[goal] else share**-rarity
            expected.append(worth * (goal in SUGGESTED))
            times[goal] += 1
        earlier.update(times.keys())
        assert paid == pytest.approx(expected, abs=1e-4)


def test_rarity_has_a_ceiling_and_follows_recent_episodes():
    found = payments([["ring"]] * 400 + [["dig"]] * 1000 + [["ring"]], rarity=0.5)
    first_dig, last_dig, late_ring = found[400] + found[-2] + found[-1]
    assert (first_dig, last_dig, late_ring) == pytest.approx([RAREST**-0.5, 1, RAREST**-0.5], 0.01)


def test_a_count_of_achievements_does_not_wrap_round():
    [paid] = payments([["dig"] * 400], repeats=100)
    assert paid == pytest.approx([1] + [0.2] * 100 + [0] * 299)


@pytest.mark.parametrize("shown", [True, False])
def test_exploration_by_goals_takes_its_share_of_exploratory_actions(shown):
    changes = {
        "exploration": Exploration(by_goals=0.75),
        "policy": PolicySettings(goal_matches=shown),
    }
    loop = rollout("oracle", q=always("do nothing"), **changes).loop
    loop.actor.policy.epsilon, aimed, explored = 0.5, [], []
    for _ in range(300):
        goals = [each.active for each in loop.actor.core.suggest(EVERYONE)]
        for own, action in zip(goals, loop.step(EVERYONE).actions, strict=True):
            explored.append(action > 0)
            if action and own:
                aimed.append(PAPER_ACTIONS[action] in own)
    assert np.mean(explored) == pytest.approx(0.5, abs=0.04)
    assert np.mean(aimed) == pytest.approx(0.75, abs=0.06)


def test_exploration_by_goals_finds_the_action_behind_a_deed():
    changes = {"exploration": Exploration(by_goals=1), "env": EnvSettings(rules="stock")}
    loop = rollout("oracle", **changes).loop  # at the start, its goals are grass, trees and cows
    names = loop.envs.engine.action_names
    assert {names[action] for action in loop.step(EVERYONE).actions} == {"do"}


def test_without_goals_that_exploration_is_random():
    loop = rollout("rnd", similarity=None, exploration=Exploration(by_goals=1)).loop
    assert len({action for _ in range(20) for action in loop.step(EVERYONE).actions}) > 60


def test_the_reward_settings_reach_the_replay(tmp_path):
    def rewards(name, **reward):
        given = {"serial": True, "method": "oracle", "actors.envs": 4, "eval.episodes": 1}
        given["env.success"] = "always"  # so that an untrained agent repeats a goal
        run = ellm.pretrain(given | {"reward": reward}, steps=4000, out=tmp_path / name)
        replay = load_checkpoint(run.path / "checkpoints").arrays["replay"]
        return set(replay["rewards"].astype(float).round(3))

    assert rewards("paper", rarity=0, repeats=0) == {0, 1}
    assert 0.2 in (best := rewards("default"))
    assert 1 < max(best) <= RAREST**-0.5


@pytest.mark.parametrize("once", ["R*", ["ring", "swim"], " RING ,\r\nswim\r\n"])
def test_some_deeds_can_pay_only_once(once):
    [paid] = payments([["ring", "ring", "dig", "dig"]], repeats=1, once=once)
    assert paid == pytest.approx([1, 0, 1, 0.2])
