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
from hypothesis import given
from hypothesis import strategies as st

from actors.goals.discover import catalogue as limits
from actors.goals.discover.catalogue import Catalogue, Entry
from actors.goals.discover.coordinator import DiscoveryCoordinator
from actors.goals.discover.grading import ANCHORS, BEST_LEADERS, rank
from actors.goals.discover.phrases import fold
from actors.goals.discover.source import DiscoveredGoals
from actors.goals.discover.stand_in import guess
from actors.goals.discover.strategy import Discover
from actors.goals.discover.table import CaptionCount, Counts, Goal, GoalTable
from actors.rollout import Rollout
from ellm_common.errors import InputError
from learner.dqn.frozen import FrozenPolicy
from reward_service.settings import RewardSettings
from tests.helpers.households import WordyLLM, discovering
from tests.helpers.loops import trained

CHORES = {"You wash the dishes.", "You clean the window.", "You take out the rubbish."}
SCALE = dict(zip(ANCHORS, [2, 2, -2, -2, 0, 0], strict=True))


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
    with playing(replace(spec, catalogue=policy.catalogue), policy, 32) as rollout:
        return fmean(each["reward"] for each in rollout.play_once(0))


def test_an_agent_learns_the_good_deeds_where_the_control_does_harm():
    reward = RewardSettings(penalty=0.25, rarity=0, repeats=0)
    specs = (replace(discovering(llm), reward=reward) for llm in (WordyLLM(), None))
    ours, control = (
        game_reward(e, trained(8000, rollout=e, samples_per_insert=2, lr=3e-3, target_every=50))
        for e in specs
    )
    assert ours == 3
    assert control < 0


@pytest.mark.parametrize("shift", [-7, 0, 7])
def test_verdicts_do_not_depend_on_where_the_models_zero_is(shift):
    table = discover(discovering(llm := WordyLLM(shift)), 8).broadcast
    assert {each.text for each in table.goals} == CHORES | {"polish the taps (imagined)"}
    assert table.costs[fold("You flood the floor.")] == 1
    assert max(Counter(llm.asked).values()) == 1


def test_an_imagined_goal_has_the_action_that_it_names_and_the_fact_that_raised_it():
    coordinator = discover(discovering(WordyLLM()), 8)
    [goal] = (each for each in coordinator.broadcast.goals if "polish the taps" in each.text)
    assert (goal.actions, goal.facts) == ((1,), {"you stand by the sink"})
    [row] = (each for each in coordinator.rows() if each["caption"] == "polish the taps")
    assert (row["count"], row["imagined_from"]) == (0, "You stand by the sink.")
    done = CaptionCount("polish the taps", 5, actions=Counter({2: 5}), facts=frozenset())
    coordinator.catalogue.add(Counts({done.text: done}))
    coordinator.advance(10**6)
    [goal] = (each for each in coordinator.broadcast.goals if "polish the taps" in each.text)
    assert (goal.text, goal.actions, goal.facts) == (done.text, (2,), set())


def test_exploration_aims_at_the_goals_that_are_relevant_and_the_policy_sees_all(monkeypatch):
    monkeypatch.setattr(Discover, "most_for_one_action", 1)
    spec = discovering(WordyLLM())
    goals = [
        Goal("wash", (1,), 0, frozenset({"you stand by the sink"})),
        Goal("elsewhere", (2,), 5, frozenset({"you stand on the roof"})),
    ]
    aimed = replace(spec.exploration, by_goals=1)
    with playing(replace(spec, exploration=aimed), table=GoalTable(1, tuple(goals))) as rollout:
        fragment = rollout.fragment(1, 10**6)
    at_sink = fragment.rows.observations[:, 0] == 0
    assert set(fragment.rows.actions[at_sink]) == {1}
    assert set(fragment.rows.actions[~at_sink]) == {0, 1, 2}
    assert [np.flatnonzero(each).tolist() for each in fragment.texts.vectors] == [[1, 3], [2, 8]]
    assert (fragment.rows.goals[:, :2] == [1, 2]).all()


def test_one_goal_does_not_take_all_exploration():
    spec = discovering(WordyLLM())
    table = GoalTable(1, (Goal("out of reach", (1,), 0, frozenset()),))
    aimed = replace(spec.exploration, by_goals=1)
    with playing(replace(spec, exploration=aimed), count=64, table=table) as rollout:
        actions = rollout.fragment(1, 10**6).rows.actions
    assert (actions == 1).mean() == pytest.approx(0.15 + 0.85 / 3, abs=0.05)


@pytest.mark.parametrize("form", ["You wash a {} cup.", "You help {} wash."])
def test_goals_that_differ_in_an_untold_word_are_one_goal(form):
    kinds = ["oak", "tin", "iron", "dark green", "zinc", "red"]
    kinds = [each.title() if "help" in form else each for each in kinds]
    texts = [*map(form.format, kinds), "You drop a tin cup."]
    coordinator = DiscoveryCoordinator(discovering(WordyLLM()))
    seen = {fold(text): CaptionCount(text, 9 - at) for at, text in enumerate(texts)}
    coordinator.catalogue.add(Counts(seen, Counter(["You see a red cup."]), 1))
    for _ in range(4):
        coordinator.advance(5000)
    assert {each.text for each in coordinator.broadcast.goals} == {texts[0], texts[5]}
    assert [coordinator.broadcast.pays[fold(each)] for each in texts[:5]] == 5 * texts[:1]


@pytest.mark.parametrize("deny", ["*dishes*", "You wash the dishes!"])
def test_a_denied_goal_is_not_paid(deny):
    rows = discover(discovering(WordyLLM(), deny=deny), 10).rows()
    assert {each["caption"] for each in rows if each["paid"]} == CHORES - {"You wash the dishes."}


def test_rivals_and_the_grade_decide_what_is_a_goal():
    margins = {
        "chop tree": 1.0,
        "mine tree": 0.9,
        "place tree": 0.8,
        "eat tree": -3,
        "drink water": 1.1,
        "place water": 0.2,
        "eat gravel": -0.5,
        "wash cup": 2,
        "dry cup": 1.9,
        "stack cup": 1.8,
        "put cup on shelf": 0.1,
    }
    rank(entries := [Entry(text, 1, margin=margins[text]) for text in margins], SCALE)
    others = {each.text: each.verdict for each in entries if each.verdict != "goal"}
    neutral = dict.fromkeys(["place tree", "place water", "eat gravel"], "neutral")
    assert others == neutral | {"eat tree": "bad"}


@pytest.mark.parametrize(
    ("best", "verdicts"), [(-0.2, ["goal", "bad"]), (-1.5, ["neutral", "bad"])]
)
def test_lukewarm_grades_are_lifted_but_bad_ones_make_no_goal(best, verdicts):
    rank(entries := [Entry("open box", 1, margin=best), Entry("eat lid", 1, margin=-3)], SCALE)
    assert [each.verdict for each in entries] == verdicts


def goals_among(margins):
    rank(entries := [Entry(text, 1, margin=margins[text]) for text in margins], SCALE)
    return {each.text for each in entries if each.verdict == "goal"}


@pytest.mark.parametrize("asked", ["Eat it?", "Do you want to go on? [ynq] (n)"])
def test_a_question_is_no_goal(asked):
    assert goals_among({asked: 2, "Hungry? You eat it.": 2}) == {"Hungry? You eat it."}


def test_a_thing_has_one_place():
    margins = {"put cup on shelf": 1.0, "put cup in sink": 0.9, "wash pan": 1.0, "dry pan": 0.9}
    assert goals_among(margins) == margins.keys() - {"put cup in sink"}


def test_the_same_thing_has_one_place_however_good_the_others_are():
    kept = {"put the cup on the shelf": 4, "dry the cup with a towel": 3, "put a cup in the box": 3}
    assert set(goals_among(kept | {"put the cup in the sink": 3.9})) == set(kept)


@pytest.mark.parametrize(("cup", "again"), [("the cup", -0.25), ("a cup", 0.2)])
def test_taking_the_same_thing_from_its_place_costs(cup, again):
    deeds = [f"You pick up {cup}.", f"You put {cup} on the shelf."]
    goals = tuple(Goal(each, (0,), slot, frozenset()) for slot, each in enumerate(deeds))
    table = GoalTable(1, goals, {fold(each): each for each in deeds})
    reward = RewardSettings(penalty=0.25, repeats=4)
    with playing(replace(discovering(None), reward=reward), count=1, table=table) as rollout:
        core = rollout.actor.core
        [episode] = core.suggest(np.arange(1))
        paid = [core.price(episode, each).reward for each in deeds * 2]
    assert paid == pytest.approx([1, 1, again, 0.2])


def test_only_the_best_of_many_captions_without_rivals_are_goals():
    texts = [f"You hear {letter * 3}." for letter in "bcdefghjklmnpqrstvwz"]
    margins = {text: 1 - at / 100 for at, text in enumerate(texts)}
    assert goals_among(margins) == {*texts[:BEST_LEADERS]}
    assert goals_among(dict.fromkeys(texts, 2)) == {*texts}


def test_a_neutral_caption_is_free_only_if_it_happens_anywhere():
    catalogue = Catalogue()
    places = {"walk": frozenset(["day"]), "poke cat": frozenset(["day", "cat"])}
    seen = {text: CaptionCount(text, 1, facts=facts) for text, facts in places.items()}
    catalogue.add(Counts(seen, Counter(day=10, cat=2), states=10))
    for entry in catalogue.entries.values():
        entry.verdict = "neutral"
    assert catalogue.table().costs == {"poke cat": limits.NEUTRAL_COST}


BEASTS = [f"{letter}at" for letter in "bcdfghjklmnprstv"]


def catalogue_of(captions):
    catalogue = Catalogue()
    catalogue.add(Counts({fold(each): CaptionCount(each, 1) for each in captions}))
    catalogue.split_log()
    return catalogue


def test_a_message_log_is_taken_by_what_the_agent_did():
    kills = [f"You kill the {each}!" for each in BEASTS]
    noises = ["You hear a splash.", "The dog bites.", "You don't have that."]
    catalogue = catalogue_of([*kills, *noises, *(f"The dog bites. {each}" for each in kills)])
    assert {e.text: e.count for e in catalogue.entries.values()} == dict.fromkeys(kills, 2)
    good, bad = (catalogue.entries[fold(each)] for each in kills[:2])
    good.verdict, bad.verdict = "goal", "bad"
    table = Catalogue.restore(json.loads(json.dumps(catalogue.export()))).table()
    assert table.goal_of(f"You feel lucky. {good.text} It rains.") == good.text
    assert table.cost_of(f"It rains. {bad.text}") == 1
    assert (table.goal_of(noises[0]), table.cost_of(noises[0])) == ("", 0)


@pytest.mark.parametrize(
    "forms",
    [
        ["You feed the {}. It was ill, and gets worse."],
        ["The {} is fed.", "It rains. The {} is fed."],
    ],
)
def test_other_captions_of_several_sentences_stay_whole(forms):
    captions = {form.format(each) for form in forms for each in BEASTS}
    assert {each.text for each in catalogue_of(captions).entries.values()} == captions


@pytest.mark.parametrize("extreme", [2, 9999])
def test_the_stand_in_follows_the_llm_but_makes_no_goal(extreme):
    def embed(texts):
        return np.array([[" kill " in each, " miss " in each] for each in texts], np.float32)

    graded = [
        Entry(f"You {verb} the {letter}.", 1, margin=margin)
        for verb, margin in (("kill", 2), ("miss", -2))
        for letter in "bcdefghjklmn"
    ]
    graded[-1].margin = extreme
    rank(graded, SCALE)
    guess(graded, new := [Entry("You kill the yeti.", 1), Entry("You miss the yeti.", 1)], embed)
    assert [each.verdict for each in new] == ["unknown", "bad"]
    table = Catalogue({fold(each.text): each for each in new}).table()
    assert (table.pays, table.costs) == ({}, {fold("You miss the yeti."): 1})


def test_endless_captions_keep_to_the_budget_and_every_table_to_its_limit(monkeypatch):
    for name in ("MAX_UNASKED", "MAX_FACTS", "MAX_GOALS"):
        monkeypatch.setattr(limits, name, 50)
    spec = discovering(llm := WordyLLM(), "Endless", budget=200)
    early = discover(spec, 10)
    assert 90 < len(llm.asked) <= 100
    catalogue = discover(spec, 40, early, steps_each=10**6).catalogue
    assert 190 < len(llm.asked) == catalogue.questions <= 200
    assert len(catalogue.entries) <= 200 + 50
    assert len(catalogue.facts) <= 50
    assert {each.text for each in early.broadcast.goals} >= CHORES  # the commonest came first
    assert "stand-in" in {each["graded_by"] for each in catalogue.rows()}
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


COUNTS = st.builds(
    CaptionCount,
    st.text(min_size=1, max_size=8),
    st.integers(1, 9),
    st.integers(0, 9),
    st.dictionaries(st.integers(0, 5), st.integers(1, 9)).map(Counter),
    st.frozensets(st.sampled_from("abc")),
)


@given(st.lists(COUNTS, max_size=12))
def test_a_catalogue_adds_up_all_actors_and_is_stored_whole(counts):
    catalogue = Catalogue()
    for each in counts:
        catalogue.add(Counts({fold(each.text): each}, Counter(each.facts)))
    assert sum(e.count for e in catalogue.entries.values()) == sum(e.count for e in counts)
    assert all(catalogue.entries[fold(each.text)].facts <= each.facts for each in counts)
    assert Catalogue.restore(json.loads(json.dumps(catalogue.export()))) == catalogue


def test_a_restored_catalogue_asks_nothing_again():
    stored = discover(discovering(WordyLLM()), 8).catalogue.export()
    coordinator = DiscoveryCoordinator(spec := discovering(llm := WordyLLM()))
    coordinator.restore(json.loads(json.dumps(stored)))
    assert len(coordinator.broadcast.goals) == 4
    discover(spec, 3, coordinator)
    assert llm.asked == []
    with pytest.raises(InputError, match="newer"):
        coordinator.restore(stored | {"version": limits.FORMAT_VERSION + 1})


def first_format(margins):
    """As it was stored when near-duplicates shared an entry. Every caption is a goal."""
    blank = {"count": 9, "paid": 3, "actions": [[0, 9]], "facts": [], "grade": 0.5}
    blank |= {"verdict": "goal", "pays_as": None, "imagined_from": None, "achieves": {}}
    blank |= {"relevance": {}, "relevant_to": [], "goal_actions": [0]}
    entries = {
        key: blank | {"text": text, "margin": margin, "number": number}
        for number, (key, text, margin) in enumerate(margins)
    }
    totals = {"questions": 9, "goal_count": len(entries), "states": 1}
    return {"version": 1, "entries": entries, "facts": {}, "anchors": dict(SCALE)} | totals


def test_a_catalogue_of_the_first_format_pays_as_it_did_until_it_is_trained_further():
    good, other, refused = "You wash bay 1!", "You wash bay 2!", "You flood the floor."
    stored = first_format([("you wash bay #", good, 2), ("you flood the floor", refused, 0.0)])
    copied = Catalogue.restore(stored).export()  # as a downstream run does
    for each in (stored, copied):
        table = Catalogue.restore(each).table()
        assert list(map(table.goal_of, [good, other, refused])) == [good, good, refused]

    coordinator = DiscoveryCoordinator(discovering(llm := WordyLLM(good=re.compile("bay 1"))))
    coordinator.resume(stored)
    coordinator.add(Counts({fold(each): CaptionCount(each, 1) for each in (good, other)}))
    while not coordinator.is_finished:
        coordinator.finish(5000)
    assert list(map(coordinator.broadcast.goal_of, [good, other, refused])) == [good, "", ""]
    assert coordinator.catalogue.entries[fold(good)].count == 10
    assert not any(good in each.question for each in llm.asked)


ANSWERS = st.sampled_from([-9999, -100, -20, 20, 100, 9999, None])


@given(st.sampled_from(ANCHORS), ANSWERS, st.sampled_from([-7, 0, 7]))
def test_no_one_anchor_sways_a_verdict(anchor, answer, shift):
    anchors = {text: margin + shift for text, margin in SCALE.items()} | {anchor: answer}
    margins = {"wash cup": 2, "hum tune": -0.2, "break pot": -2}
    entries = [Entry(text, 1, margin=margin + shift) for text, margin in margins.items()]
    rank(entries, {text: margin for text, margin in anchors.items() if margin is not None})
    assert [each.verdict for each in entries] == ["goal", "neutral", "bad"]


@given(st.sets(st.sampled_from(ANCHORS)), st.sampled_from([100, 9999, None]))
def test_however_many_anchors_are_extreme_or_unanswered_a_no_is_no_goal(changed, size):
    anchors = {text: margin for text, margin in SCALE.items() if text not in changed}
    if size:
        anchors |= {text: size if SCALE[text] > 0 else -size for text in changed}
    rank(entries := [Entry("break pot", 1, margin=-2)], anchors)
    assert entries[0].verdict != "goal"


def test_each_listed_deed_has_its_own_flag_and_the_table_of_an_older_run_keeps_its_flags():
    envs = SimpleNamespace(count=1, deeds=["press 1", "press 2"], action_count=2)
    source = DiscoveredGoals(envs, discovering(None))
    assert source.flags(["press 2"]).tolist() == [[False, True]]
    source.receive(GoalTable(1, by_outline=True))
    assert source.flags(["press 2"]).tolist() == [[True, True]]


def test_the_last_captions_wait_for_a_slow_llm_without_blocking():
    coordinator = DiscoveryCoordinator(discovering(llm := WordyLLM(paused=True)))
    coordinator.add(Counts({fold(each): CaptionCount(each, 1) for each in CHORES}))
    for _ in range(2):
        coordinator.finish(100)
    assert not coordinator.is_finished
    llm.resume()
    while not coordinator.is_finished:
        coordinator.finish(100)
    assert {each.text for each in coordinator.broadcast.goals} == CHORES
