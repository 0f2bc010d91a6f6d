"""The formulas: from log-odds to a grade, and from a grade to a reward."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.goals.discover.grading import (
    ANCHORS,
    DOUBT,
    HARMFUL,
    Reading,
    Scale,
    against_alternatives,
    in_situations,
    worth,
)
from actors.goals.discover.options import DiscoverOptions, users_grade
from actors.goals.discover.variables import Variables, is_listing

GRADES, COUNTS = st.floats(-1, 1), st.integers(0, 10**7)
SCALE = dict(zip(ANCHORS, [2, 2, -2, -2], strict=True))


@given(GRADES, GRADES, COUNTS)
def test_worth_rises_with_the_grade_and_never_jumps(one, other, count):
    low, high = sorted([one, other])
    assert -1e-9 <= worth(high, count) - worth(low, count) <= 4 * (high - low) + 1e-9


@given(GRADES, COUNTS, COUNTS)
def test_only_the_unsure_fades_and_only_the_harmful_is_charged(grade, one, other):
    new, familiar = (worth(grade, count) for count in sorted([one, other]))
    assert familiar <= new + 1e-9
    assert (new < 0) == (familiar < 0) == (grade < HARMFUL)


@given(GRADES, st.integers(0, 10**6))
def test_doubt_raises_only_a_grade_below_0_and_at_most_to_curiosity(grade, count):
    assert worth(grade, count) <= worth(grade, count, DOUBT) <= worth(max(grade, 0), count)


def test_in_doubt_a_poor_event_is_explored_until_familiar_and_sure_harm_is_always_charged():
    assert worth(-0.55, 100, DOUBT) > 0.9 > 0 > worth(-0.55, 10_000, DOUBT)
    assert worth(-0.9, 0, DOUBT) < 0


def test_the_documented_values():
    assert [worth(grade, 0) for grade in (-0.75, -0.25, 0, 1)] == [-1, 0, 1, 1]
    assert [worth(grade, 99_000) for grade in (-1, 0, 0.75)] == pytest.approx([-1, 0.1, 1])


ANSWERS = st.sampled_from([-9999, -100, -20, 20, 100, 9999, None])


@given(st.sampled_from(ANCHORS), ANSWERS, st.sampled_from([-7, 0, 7]))
def test_no_one_anchor_sways_a_verdict(anchor, answer, shift):
    anchors = {text: margin + shift for text, margin in SCALE.items()} | {anchor: answer}
    scale = Scale.fit({text: margin for text, margin in anchors.items() if margin is not None})
    assert [scale.score(each + shift) for each in (2, -0.2, -2)] == pytest.approx([1, -0.1, -1])


@given(st.sets(st.sampled_from(ANCHORS)), st.sampled_from([100, 9999, None]))
def test_however_many_anchors_are_extreme_or_unanswered_a_no_is_no_goal(changed, size):
    anchors = {text: margin for text, margin in SCALE.items() if text not in changed}
    if size:
        anchors |= {text: size if SCALE[text] > 0 else -size for text in changed}
    scale = Scale.fit(anchors)
    assert scale is None or math.tanh(scale.score(-2)) < HARMFUL


def test_the_best_alternative_keeps_its_grade_and_a_clearly_worse_one_is_charged():
    assert against_alternatives(1, 1) == math.tanh(1)
    assert 0 < against_alternatives(0.99, 1) < math.tanh(0.99)
    assert against_alternatives(0.8, 1) < HARMFUL
    assert against_alternatives(-2, 1) == pytest.approx(math.tanh(-2))


READINGS = st.lists(st.builds(Reading, *[st.floats(-4, 4)] * 2, st.floats(-1, 1)), min_size=2)


@given(GRADES, READINGS)
def test_no_situation_makes_an_event_better_than_the_llm_ever_found_it(grade, readings):
    most = max(grade, *(math.tanh(each.sensible) for each in readings))
    assert all(-1 - 1e-9 <= each <= most + 1e-9 for each in in_situations(grade, readings))


def test_a_situation_far_behind_the_best_is_wrong_though_another_is_worse_still():
    best, behind, worst = in_situations(0.8, [Reading(1, each, 0.5) for each in (2, 0, -4)])
    assert best > 0.7 > -0.5 > behind > worst


def test_a_reason_decides_where_yes_and_no_cannot_and_a_small_difference_does_not():
    right, wrong = in_situations(0.8, [Reading(1, 1.5, 0.5), Reading(1, -2, 0.5)])
    assert right > 0.7 > -0.7 > wrong
    assert in_situations(0.8, [Reading(1, 0.3, 0.2), Reading(1, -0.3, 0.2)]) == [0.8, 0.8]


@given(st.randoms(use_true_random=False), st.booleans())
def test_sentences_that_exclude_each_other_are_one_variable(random, in_any_order):
    kinds = [["It is dry.", "It is wet."], ["A bell rings.", "All is quiet.", "Birds sing."]]
    states = [[a, b, "You are here.", c] for a in kinds[0] for b in kinds[1] for c in ("", "Hi.")]
    for state in states if in_any_order else ():
        random.shuffle(state)
    variables = Variables()
    variables.add(map(" ".join, states * 10))
    assert sorted(map(sorted, variables.groups())) == sorted(map(sorted, [*kinds, ["", "Hi."]]))
    assert variables.are_simple


@pytest.mark.parametrize(
    "typed",
    [
        {"*Fork*": -1, "You wash  the dishes.": "good", "* the, big *": "+0.5"},
        "*fork*: -1, You wash the dishes.: 1, * the, big *: 0.5",
        "*fork*=bad,you wash the dishes=goal,* the, big *=.5",
        '{"*fork*": -1, "You wash the dishes.": 1, "* the, big *": 0.5}',
        "*fork*: -1\nYou wash the dishes!: 1\n* the, big *: 0.5\n",
    ],
)
def test_the_users_grades_are_read_however_they_are_typed(typed):
    expected = {"*fork*": -1, "you wash the dishes": 1, "* the, big *": 0.5}
    assert DiscoverOptions(grades=typed).grades == expected


@pytest.mark.parametrize(
    "typed",
    ["*fork*", "*fork*: 2", {"a": "nan"}, {"a": None}, {"a": 1, "A.": 0}, ["a"], "a: 1, a: 0"],
)
def test_unclear_grades_are_refused(typed):
    with pytest.raises(ValueError, match="grade"):
        DiscoverOptions(grades=typed)


def test_the_longest_pattern_decides_and_only_a_star_is_special():
    grades = DiscoverOptions(grades={"*": 0, "*door*": -1, "*red door": 1, "[a]?": 0.5}).grades
    captions = ["You open the red door.", "You shut a door!", "You hum.", "[a]?", "ab"]
    assert [users_grade(grades, each) for each in captions] == [1, -1, 0, 0.5, 0]


def test_states_with_a_long_list_that_varies_are_not_simple():
    fixed, varying = Variables(), Variables()
    fixed.add(["You see a, b, c and d. It is dry.", "You see a, b, c and d. It is wet."] * 50)
    varying.add(["You see a, b, c and d.", "You see a, b, c and e."] * 50)
    assert [(len(each.groups()), each.are_simple) for each in (fixed, varying)] == [
        (1, True),
        (1, False),
    ]


def test_a_list_of_things_in_view_is_no_reason_but_one_of_a_few_recipes_may_be():
    lists = [f"You see a, b, c and {number}." for number in range(20)]
    missions = [f"Your mission: find {number}." for number in range(20)]
    assert [is_listing(each) for each in (lists, lists[:3], missions)] == [True, False, False]
