from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.fragment import Kind
from actors.goals.filter import GoalFilter
from actors.policy.epsilon_greedy import Exploration
from actors.policy.stuck import WINDOW, StuckDetector
from actors.settings import PolicySettings
from ellm.envs.crafter.actions import ALIASES, PAPER_ACTIONS
from ellm.envs.crafter.captions import caption_states
from ellm.envs.crafter.observation import FACED, INVENTORY
from ellm_common.errors import UserCodeError
from llm_service.cache.address import CacheAddress
from llm_service.client import LLMAccess, Tier
from llm_service.settings import GoalSettings, LLMSettings
from llm_service.strategies.base import create_strategy
from llm_service.strategies.templates import load_templates
from tests.helpers.fakes import FakeSimilarity, ManualLLM
from tests.helpers.loops import CRAFTER, EVERYONE, always, rollout


@pytest.mark.parametrize("method", ["everything", "oracle"])
def test_a_goal_pays_once_per_episode_and_only_if_it_stood_before_the_step(method):
    loop = rollout(method).loop
    paid, repeats_across_episodes, ever = defaultdict(set), 0, set()
    for _ in range(900):
        rows = loop.step(EVERYONE)
        for env, goals, action, reward, kind in zip(
            rows.envs, rows.goals, rows.actions, rows.rewards, rows.kinds, strict=True
        ):
            shown = {loop.actor.texts.table.texts[goal] for goal in goals}
            assert not {ALIASES.get(goal, goal) for goal in shown} & paid[env]
            if reward:
                name = PAPER_ACTIONS[action]
                assert name in shown
                assert reward == pytest.approx(1, abs=1e-5)
                paid[env].add(ALIASES.get(name, name))
                repeats_across_episodes += (env, name) in ever
                ever.add((env, name))
            if kind != Kind.STEP:
                paid[env].clear()
    assert repeats_across_episodes > 5


def play(loop, steps):
    """The name of each action, whether it paid, and its environment's episode."""
    episodes, found = np.arange(8), []
    for _ in range(steps):
        rows = loop.step(EVERYONE)
        names = np.array(PAPER_ACTIONS)[rows.actions]
        acted = rows.kinds != Kind.FINAL
        found += zip(names[acted], rows.rewards[acted] > 0, episodes[acted], strict=True)
        episodes[rows.kinds != Kind.STEP] += 8
    return found


def test_novelty_pays_for_each_first_choice_and_uniform_for_every_one():
    seen = set()
    for name, paid, episode in play(rollout("novelty").loop, 300):
        key = episode, ALIASES.get(name, name)
        assert paid == (key not in seen)
        seen.add(key)
    assert all(paid for _, paid, _ in play(rollout("uniform").loop, 50))


@pytest.mark.parametrize("filtered", [True, False])
def test_without_the_filter_a_goal_pays_again(filtered):
    goals = GoalSettings(novelty_filter=filtered)
    loop = rollout(q=always("drink grass"), goals=goals).loop
    loop.actor.policy.epsilon = 0
    assert sum(paid for _, paid, _ in play(loop, 3)) == (8 if filtered else 24)


def away_from_trees(goal, caption):
    return "tree" not in caption or goal == "sleep"


def broken(goal, caption):
    raise KeyError(goal)


def test_a_denied_deed_is_neither_shown_nor_paid_under_any_name():
    goals = GoalSettings(deny="Attack cow, * grass", novelty_filter=False)
    loop = rollout(goals=goals, threshold=0.0).loop  # at which other goals resemble it
    shown = set(loop.actor.texts.table.names(loop.step(EVERYONE).goals[0]))
    denied = {"attack cow", "eat cow", *(name for name in PAPER_ACTIONS if "grass" in name)}
    assert shown == set(PAPER_ACTIONS) - denied
    paid = {name for name, paid, _ in play(loop, 100) if paid}
    assert paid
    assert not paid & denied


def test_a_goal_is_denied_in_any_case():
    assert GoalFilter(GoalSettings(deny="turn on the TV"), {}).denies("Turn on the TV")


def test_the_filter_hook_sees_each_goal_with_its_state():
    loop = rollout(goals=GoalSettings(filter=f"{__name__}:away_from_trees")).loop
    near = ["tree" in caption for caption in loop.envs.captions_for_llm(EVERYONE)]
    counts = (loop.step(EVERYONE).goals > 0).sum(1)
    assert counts.tolist() == [1 if each else 139 for each in near]
    assert len(set(near)) == 2
    with pytest.raises(UserCodeError, match="broken failed on 'do nothing': KeyError"):
        rollout(goals=GoalSettings(filter=f"{__name__}:broken")).loop.step(EVERYONE)


def test_the_trace_samples_paid_and_unpaid_steps():
    run = rollout("oracle", trace_every=500)
    trace = [row for _ in range(30) for row in run.fragment(1.0, 10**6).record.trace]
    assert 8 < len(trace) <= 16
    assert {row["reward"] for row in trace} == {0, 1}
    for row in trace:
        assert row["caption"].startswith("You see")
        assert (
            (row["transition"] in row["goals"]) == (row["reward"] == 1) == (row["similarity"] == 1)
        )
        assert not set(row["goals"]) & set(row["already_achieved"])


def test_aliases_are_one_goal():
    core, goals = rollout().actor.core, ("eat cow", "attack cow", "mine cow")
    first, second = core.episodes[:2]
    first.suggested = goals
    assert core.price(first, "attack cow").reward == pytest.approx(1)
    assert [core.reward.left(each, goals) for each in (first, second)] == [("mine cow",), goals]


def test_the_games_reward_is_not_paid():
    run = rollout("random", similarity=None)
    fragments = [run.fragment(1.0, 10**6) for _ in range(40)]
    assert sum(episode["reward"] for each in fragments for episode in each.episodes) > 0
    assert not any(each.rows.rewards.any() for each in fragments)


def test_the_time_limit_leaves_a_final_state_and_death_does_not():
    loop = rollout().loop
    worlds = loop.envs.engine.worlds
    worlds["time"][0] = 399
    worlds["inventory"][1, :2], worlds["recovery"][1] = (1, 0), -15
    first = loop.step(EVERYONE)
    last_seen = loop.envs.observe(EVERYONE)[0]
    second = loop.step(EVERYONE)
    assert first.kinds[:3].tolist() == [Kind.STEP, Kind.TERMINAL, Kind.STEP]
    assert second.kinds[:3].tolist() == [Kind.FINAL, Kind.STEP, Kind.STEP]
    assert (second.observations[0] == last_seen).all()
    assert second.goals[0].any()
    assert (second.steps, worlds["time"][:3].tolist()) == (7, [0, 1, 2])
    assert [(env, episode["length"]) for env, episode in loop.finished] == [(0, 400), (1, 1)]


def test_a_miss_parks_only_the_environments_that_wait_for_it(tmp_path):
    llm = ManualLLM()
    access = LLMAccess(
        GoalSettings(),
        load_templates(None, CRAFTER.prompts),
        CacheAddress(str(tmp_path / "cache")),
        llm,
        LLMSettings(),
        60,
    )
    loop = rollout("ellm", llm=access).loop
    assert loop.step(EVERYONE).steps == 0
    llm.answer_all()
    loop.envs.engine.observations[3, FACED] = 10  # a diamond, which nobody has asked about
    assert loop.step(EVERYONE).envs.tolist() == [0, 1, 2, 4, 5, 6, 7]
    assert loop.step(np.array([3])).steps == 0
    llm.answer_all()
    rows = loop.step(np.array([3]))
    assert "mine diamond" in [loop.actor.texts.table.texts[goal] for goal in rows.goals[0]]
    assert loop.actor.core.source.lookups[Tier.LLM] == 8  # each wait counts once, however long


@pytest.mark.parametrize("matches", [False, True])
@pytest.mark.parametrize("goals", [False, True])
@pytest.mark.parametrize("caption", [False, True])
def test_the_policy_sees_what_it_is_set_to(matches, goals, caption):
    seen, similarity = {}, FakeSimilarity()

    def q(inputs):
        seen.update(inputs)
        return always("sleep")(inputs)

    policy = PolicySettings(goal_matches=matches, goal_embeddings=goals, state_caption=caption)
    loop = rollout("oracle", q=q, similarity=similarity, policy=policy).loop
    loop.actor.policy.epsilon = 0
    expected, suggested = {"observations": loop.envs.observe(EVERYONE)}, loop.envs.oracle(EVERYONE)
    if matches:
        expected["matches"] = suggested
    if goals:
        expected["goals"] = suggested @ similarity.embed(PAPER_ACTIONS)
    if caption:
        expected["caption"] = similarity.embed(loop.envs.captions_for_policy(EVERYONE))
    assert loop.step(EVERYONE).actions.tolist() == [PAPER_ACTIONS.index("sleep")] * 8
    assert seen.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(seen[name], value, atol=1e-4)


def test_a_fragment_stops_at_the_steps_that_are_left():
    run = rollout()
    assert [run.fragment(1.0, steps).rows.steps for steps in (3, 21, 10**6)] == [3, 21, 8 * 16]


def test_evaluation_plays_each_world_once_and_shares_none_with_training():
    assert len(rollout(q=always("move left"), unseen=True).play_once(0.5)) == 8
    assert (
        rollout().loop._world_seeds(1000).max()
        < 2**63
        <= rollout(unseen=True).loop._world_seeds(1000).min()
    )


def test_a_snapshot_shows_the_first_environment_and_changes_nothing():
    watched, unwatched = rollout("oracle"), rollout("oracle")
    for _ in range(6):
        watched.recorder.snapshots.wanted = True
        caption = watched.loop.envs.captions_for_llm(EVERYONE)[0]
        seen, unseen = watched.fragment(1.0, 10**6), unwatched.fragment(1.0, 10**6)
        np.testing.assert_equal(tuple(seen.rows), tuple(unseen.rows))
        goals = [watched.loop.actor.texts.table.texts[goal] for goal in seen.rows.goals[0] if goal]
        assert (
            seen.record.snapshot.caption,
            seen.record.snapshot.goals,
            unseen.record.snapshot,
        ) == (
            caption,
            goals,
            None,
        )
        assert seen.record.snapshot.picture.startswith(b"\x89PNG")


def test_the_covering_captions_raise_every_question_that_play_does():
    loop = rollout().loop
    strategy = create_strategy(GoalSettings(), load_templates(None, CRAFTER.prompts), CRAFTER)
    covered = {query for each in loop.envs.covering_captions for query in strategy.queries(each)}
    loop.envs.observation_space.seed(0)
    states = np.array([loop.envs.observation_space.sample() for _ in range(100)])
    states[::2, :INVENTORY] = states[::2, FACED, None]  # a view of one thing, seldom a table
    captions = caption_states(states, all_needs=False)
    assert {query for each in captions for query in strategy.queries(each)} == covered


@pytest.mark.parametrize("stretch", [1, 10])
def test_exploration_comes_in_stretches_and_keeps_its_share(stretch):
    loop = rollout("oracle", q=always("do nothing"), exploration=Exploration(stretch=stretch)).loop
    loop.actor.policy.epsilon = 0.3
    explored = np.array([loop.step(EVERYONE).actions > 0 for _ in range(600)])
    assert explored.mean() == pytest.approx(0.3, abs=0.06)
    assert explored[1:][explored[:-1]].mean() == pytest.approx(1 - 0.7 / stretch, abs=0.04)


def test_an_episode_does_not_begin_with_a_stretch_of_exploration():
    loop = rollout("oracle", q=always("do nothing"), exploration=Exploration(stretch=10)).loop
    loop.actor.policy.epsilon = 0.001
    assert not loop.step(EVERYONE).actions.any()


@given(st.lists(st.integers(0, 30), max_size=80), st.integers(2, 5))
def test_being_stuck_is_one_observation_so_many_times_of_late(seen, repeats):
    detector, recent = StuckDetector(repeats), []
    for step, value in enumerate(seen):
        recent = [*recent, value][-WINDOW * repeats :]
        stuck = recent.count(value) == repeats
        found = detector(np.array([3, 0]), np.array([[value], [step]], np.uint8))
        assert found.tolist() == [stuck, False]
        recent = [] if stuck else recent


@pytest.mark.parametrize(("stuck_after", "explores"), [(None, False), (3, True)])
def test_a_stuck_agent_explores(stuck_after, explores):
    loop = rollout(
        "oracle", q=always("do nothing"), exploration=Exploration(stuck_after=stuck_after)
    ).loop
    loop.actor.policy.epsilon = 0
    explored = np.array([loop.step(EVERYONE).actions > 0 for _ in range(20)])
    assert not explored[:2].any()
    assert explored.any() == explores
