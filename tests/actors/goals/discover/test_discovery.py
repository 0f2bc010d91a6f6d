"""Discovered goals, from the actors' counts to what they are paid."""

import json
import re
from collections import Counter
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from actors.goals.discover import catalogue as limits
from actors.goals.discover.catalogue import Catalogue
from actors.goals.discover.coordinator import DiscoveryCoordinator
from actors.goals.discover.grading import ANCHORS
from actors.goals.discover.notes import Notes, Tally
from actors.goals.discover.phrases import fold
from actors.goals.discover.source import DiscoveredGoals
from actors.goals.discover.strategy import Discover
from actors.goals.discover.table import Event, Goal, GoalTable
from actors.rollout import Rollout
from ellm_common.errors import InputError
from learner.dqn.frozen import FrozenPolicy
from reward_service.settings import RewardSettings
from tests.helpers.households import WordyLLM, discovering
from tests.helpers.loops import trained

CHORES = {"You wash the dishes.", "You clean the window.", "You take out the rubbish."}
SCALE = dict(zip(ANCHORS, [2, 2, -2, -2], strict=True))


def playing(spec, q=None, count=8, table=None):
    rollout = Rollout(spec, q, count, np.random.SeedSequence(0))
    if table:
        rollout.actor.core.source.receive(table)
    return closing(rollout)


def discover(spec, rounds, coordinator=None, steps_each=5000):
    coordinator = coordinator or DiscoveryCoordinator(spec)
    with playing(spec) as rollout:
        for number in range(1, rounds + 1):
            coordinator.add(rollout.fragment(1, 10**6).record.notes)
            coordinator.advance(number * steps_each)
            rollout.actor.core.source.receive(coordinator.broadcast)
    return coordinator


def game_reward(spec, trainer):
    policy = FrozenPolicy.from_checkpoint(trainer.checkpoint())
    final, seed = replace(spec, catalogue=policy.catalogue), np.random.SeedSequence(0)
    with closing(Rollout(final, policy, 32, seed, unseen_worlds=True)) as rollout:
        return fmean(each["reward"] for each in rollout.play_once(0))


def test_an_agent_learns_the_good_deeds_where_the_control_does_harm():
    reward = RewardSettings(penalty=0.25, rarity=0, repeats=0)
    specs = (replace(discovering(llm), reward=reward) for llm in (WordyLLM(), None))
    learner = {"samples_per_insert": 2, "lr": 3e-3, "target_every": 50, "gamma": 0.5, "n_step": 1}
    ours, control = (game_reward(e, trained(8000, rollout=e, **learner)) for e in specs)
    assert ours == 3
    assert control < 0


@pytest.mark.parametrize("shift", [-7, 0, 7])
def test_verdicts_do_not_depend_on_where_the_models_zero_is(shift):
    table = discover(discovering(llm := WordyLLM(shift)), 8).broadcast
    assert {each.text for each in table.goals} == CHORES | {"polish the taps (imagined)"}
    assert table.event("You flood the floor.").worth == -1
    assert max(Counter(llm.asked).values()) == 1


def test_an_imagined_goal_has_the_action_that_it_names_and_the_fact_that_raised_it():
    coordinator = discover(discovering(WordyLLM()), 8)
    [goal] = (each for each in coordinator.broadcast.goals if "polish the taps" in each.text)
    assert (goal.actions, goal.facts) == ((1,), {"you stand by the sink"})
    [row] = (each for each in coordinator.rows() if each["caption"] == "polish the taps")
    assert (row["count"], row["imagined_from"]) == (0, "You stand by the sink.")
    done = Tally("polish the taps", 5, actions=Counter({2: 5}), needs=frozenset())
    coordinator.catalogue.add(Notes({done.text: done}))
    coordinator.advance(10**6)
    [goal] = (each for each in coordinator.broadcast.goals if "polish the taps" in each.text)
    assert (goal.text, goal.actions, goal.facts) == (done.text, (2,), set())


def test_exploration_aims_at_the_goals_that_are_relevant_and_the_policy_sees_all(monkeypatch):
    monkeypatch.setattr(Discover, "most_for_one_action", 1)
    monkeypatch.setattr(Discover, "explorer", None)
    spec = discovering(WordyLLM())
    goals = [
        Goal("wash", Event("wash", 1), (1,), 0, frozenset({"you stand by the sink"})),
        Goal("elsewhere", Event("elsewhere", 1), (2,), 5, frozenset({"you stand on the roof"})),
    ]
    aimed = replace(spec.exploration, by_goals=1)
    with playing(replace(spec, exploration=aimed), table=GoalTable(1, tuple(goals))) as rollout:
        fragment = rollout.fragment(1, 10**6)
    at_sink = fragment.rows.observations[:, 0] == 0
    assert set(fragment.rows.actions[at_sink]) == {1}
    assert set(fragment.rows.actions[~at_sink]) == {0, 1, 2}
    assert [np.flatnonzero(each).tolist() for each in fragment.texts.vectors] == [[1, 3], [2, 8]]
    assert (fragment.rows.goals[:, :2] == [1, 2]).all()


def test_one_goal_does_not_take_all_exploration(monkeypatch):
    monkeypatch.setattr(Discover, "explorer", None)
    spec = discovering(WordyLLM())
    table = GoalTable(1, (Goal("out of reach", Event("out of reach", 1), (1,), 0, frozenset()),))
    aimed = replace(spec.exploration, by_goals=1)
    with playing(replace(spec, exploration=aimed), count=64, table=table) as rollout:
        actions = rollout.fragment(1, 10**6).rows.actions
    assert (actions == 1).mean() == pytest.approx(0.15 + 0.85 / 3, abs=0.05)


@pytest.mark.parametrize("deny", ["*dishes*", "You wash the dishes!"])
def test_a_denied_goal_is_not_paid(deny):
    rows = discover(discovering(WordyLLM(), deny=deny), 10).rows()
    assert {each["caption"] for each in rows if each["paid"]} == CHORES - {"You wash the dishes."}


def test_endless_captions_keep_to_the_budget_and_every_table_to_its_limit(monkeypatch):
    for name in ("MAX_UNASKED", "MAX_FACTS", "MAX_GOALS"):
        monkeypatch.setattr(limits, name, 50)
    spec = discovering(llm := WordyLLM(), "Endless", budget=200)
    early = discover(spec, 10, steps_each=1024)
    assert 90 < len(llm.asked) <= 100
    catalogue = discover(spec, 40, early, steps_each=10**6).catalogue
    assert 190 < len(llm.asked) == catalogue.questions <= 200
    assert len(catalogue.entries) <= 200 + 50
    assert len(catalogue.facts) <= 50
    assert {each.text for each in early.broadcast.goals} >= CHORES  # the commonest came first
    assert "stand-in" in {each["graded_by"] for each in early.describe(early.export())["captions"]}
    control = discover(discovering(None, "Endless"), 20)
    assert len(control.broadcast.goals) == 50
    assert len(control.catalogue.entries) <= 100


def test_actors_wait_for_the_first_answers_and_for_no_later_ones():
    spec = discovering(llm := WordyLLM(paused=True), "Endless", budget=200)
    coordinator = discover(spec, 1)
    assert coordinator.holds_actors
    llm.resume()
    discover(spec, 10, coordinator)
    llm.paused = True
    discover(spec, 10, coordinator, steps_each=10**6)
    assert llm.waiting
    assert not coordinator.holds_actors


def test_a_run_that_finds_nothing_worth_doing_says_so():
    llm = WordyLLM(good=re.compile("useful|progress"))
    warning = trained(3000, rollout=discovering(llm), learning_starts=10**6).report().warning
    assert "none of the 8 captions" in warning
    assert "`description`" in warning


def test_a_restored_catalogue_asks_nothing_again():
    stored = discover(discovering(WordyLLM()), 8).catalogue.export()
    coordinator = DiscoveryCoordinator(spec := discovering(llm := WordyLLM()))
    coordinator.restore(json.loads(json.dumps(stored)))
    assert len(coordinator.broadcast.goals) == 4
    discover(spec, 3, coordinator)
    assert llm.asked == []
    with pytest.raises(InputError, match="newer"):
        coordinator.restore(stored | {"version": limits.FORMAT_VERSION + 1})


def test_the_last_captions_wait_for_a_slow_llm_without_blocking():
    coordinator = DiscoveryCoordinator(discovering(llm := WordyLLM(paused=True)))
    coordinator.add(Notes({fold(each): Tally(each, 1) for each in CHORES}))
    for _ in range(2):
        coordinator.finish(100)
    assert not coordinator.is_finished
    llm.resume()
    while not coordinator.is_finished:
        coordinator.finish(100)
    assert {each.text for each in coordinator.broadcast.goals} == CHORES


TALLIES = st.builds(
    Tally,
    st.text(min_size=1, max_size=8).map(" ".join).map(str.split).map(" ".join).filter(bool),
    st.integers(1, 9),
    st.integers(0, 9),
    st.booleans(),
    st.dictionaries(st.integers(0, 5), st.integers(1, 9)).map(Counter),
    *[st.frozensets(st.sampled_from("abc"))] * 3,
)


@given(st.lists(TALLIES, max_size=12))
def test_a_catalogue_adds_up_all_actors_and_is_stored_whole(tallies):
    catalogue = Catalogue()
    for each in tallies:
        catalogue.add(Notes({fold(each.text): each}, facts=Counter(each.needs)))
    assert sum(e.count for e in catalogue.entries.values()) == sum(e.count for e in tallies)
    assert all(catalogue.entries[fold(each.text)].needs <= each.needs for each in tallies)
    assert Catalogue.restore(json.loads(json.dumps(catalogue.export()))) == catalogue


def old_format(version, rows):
    blank = {"count": 9, "paid": 3, "actions": [[0, 9]], "facts": [], "pays_as": None}
    blank |= {"imagined_from": None, "achieves": {}, "relevance": {}, "relevant_to": []}
    entries = {
        text.lower(): blank
        | {"text": text, "margin": margin, "grade": grade, "verdict": verdict}
        | {"number": number, "goal_actions": [0]}
        for number, (text, margin, grade, verdict) in enumerate(rows)
    }
    totals = {"questions": 9, "goal_count": len(entries), "states": 1}
    return {"version": version, "entries": entries, "facts": {}, "anchors": dict(SCALE)} | totals


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_catalogue_keeps_its_goals_until_it_is_trained_further(version):
    good, refused, rival, bad = "You wash bay 1!", "You flood it.", "You wash it.", "You break it."
    rows = [(good, 2, 0.5, "goal"), (refused, 0.0, 0.1, "goal"), (rival, 1, 0.25, "neutral")]
    stored = old_format(version, [*rows, (bad, -2, -0.5, "bad")])
    copied = Catalogue.restore(stored).export()  # as a downstream run does
    for each in (stored, copied):
        assert [goal.text for goal in Catalogue.restore(each).table().goals] == [good, refused]
        shown = DiscoveryCoordinator.describe(each)["captions"]
        assert [row["verdict"] for row in shown] == ["goal", "goal", "neutral", "bad"]

    coordinator = DiscoveryCoordinator(discovering(llm := WordyLLM()))
    coordinator.resume(stored)
    coordinator.add(Notes({fold(good): Tally(good, 1)}))
    while not coordinator.is_finished:
        coordinator.finish(5000)
    assert [goal.text for goal in coordinator.broadcast.goals] == [good, rival]
    assert coordinator.catalogue.entries[fold(good)].count == 10
    assert not any(good in each.question for each in llm.asked)


def test_each_listed_deed_has_its_own_flag():
    deeds = ["press 1", "press 2"]
    envs = SimpleNamespace(count=1, deeds=deeds, action_count=2, achieved_together={})
    assert DiscoveredGoals(envs, discovering(None)).flags(deeds[1:]).tolist() == [[False, True]]


def test_the_stand_in_follows_the_llm_but_makes_no_goal():
    def embed(texts):
        return np.array([[" wash " in each, " miss " in each] for each in texts], np.float32)

    texts = [f"You {verb} number {at}." for at in range(60) for verb in ("wash", "miss")]
    spec = replace(discovering(WordyLLM(), budget=100), similarity=SimpleNamespace(embed=embed))
    coordinator = DiscoveryCoordinator(spec)
    coordinator.add(Notes({fold(each): Tally(each, 1) for each in texts}))
    while not coordinator.is_finished:
        coordinator.finish(0)
    good, bad = DiscoveryCoordinator.describe(coordinator.export())["captions"][-2:]
    assert [(e["graded_by"], e["verdict"]) for e in (good, bad)] == [
        ("stand-in", "neutral"),
        ("stand-in", "bad"),
    ]
    assert good["reward"] > 0.9
    assert bad["reward"] == pytest.approx(-0.25, abs=0.01)


def test_shuffled_has_the_same_grades_on_other_events():
    def grades(method, seed):
        rows = discover(
            replace(discovering(WordyLLM(), "examples.chores:Chores", method), seed=seed), 4
        ).rows()
        return {each["caption"]: each["grade"] for each in rows}

    own, shuffled = grades("ellm", 0), [grades("shuffled", seed) for seed in (0, 0, 1)]
    assert all(sorted(each.values()) == sorted(own.values()) for each in shuffled)
    assert own != shuffled[0] == shuffled[1] != shuffled[2]


def test_attempts_try_each_goal_and_give_up_on_one_that_never_comes():
    table = GoalTable(1, (Goal("out of reach", Event("out of reach", 1), (1,), 0, frozenset()),))
    passes = lambda inputs: torch.eye(3)[[2] * len(inputs["observations"])]  # noqa: E731
    with playing(discovering(WordyLLM()), passes, count=8, table=table) as rollout:
        tried = [(rollout.fragment(0, 10**6).rows.actions == 1).sum() for _ in range(20)]
    assert tried[0] > 5
    assert sum(tried[10:]) < sum(tried[:10]) / 2
