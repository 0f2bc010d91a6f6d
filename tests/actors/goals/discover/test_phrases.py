import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.goals.discover.phrases import MAX_FACTS, MAX_LENGTH, facts, fold, outline


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("You find 3 gold pieces.", "You find 1250 gold pieces!"),
        ("You open it!", "You open it."),
        ("You feed the Turkey.", "You feed the turkey."),
    ],
)
def test_near_duplicates_share_an_outline_but_are_not_folded_together(one, other):
    assert outline(one) == outline(other)
    assert fold(one) != fold(other)


def test_spacing_an_opening_capital_and_a_full_stop_make_no_other_caption():
    assert fold("chop  tree") == fold("Chop tree.")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("You gain 5 points.", "You lose 5 points."),
        ("score +5", "score -5"),
        ("You drink a potion of Healing.", "You drink a potion of Deadly Poison."),
        ("drink Poison", "drink Water"),
        ("You quickly drink the Poison.", "You quickly drink the Water."),
        ("[door opens]", "[alarm rings]"),
        ("The door opens.", "The door resists!"),
    ],
)
def test_different_events_stay_apart(one, other):
    assert outline(one) != outline(other)
    assert fold(one) != fold(other)


@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_any_number_tells_captions_apart_but_not_their_outlines(one, other):
    first, second = (f"You pay {each} coins." for each in (one, other))
    assert outline(first) == outline(second)
    assert (fold(first) == fold(second)) == (one == other)


@given(st.text(max_size=400))
def test_any_text_has_short_facts(text):
    assert len(facts(text)) <= MAX_FACTS
    assert all(len(each) <= MAX_LENGTH + 1 and "\n" not in each for each in facts(text))
    assert "\n" not in fold(text)


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("You see a cow, a tree and water.", ["You see a cow", "You see a tree", "You see water"]),
        (
            "You have wood and coal. You feel sleepy",
            ["You have wood", "You have coal", "You feel sleepy"],
        ),
        ("Objects seen: cup and fork.", ["Objects seen: cup", "Objects seen: fork"]),
        ("The stove is on and the pot is empty.", ["The stove is on", "the pot is empty"]),
        ("", []),
    ],
)
def test_a_list_gives_a_fact_for_each_item(state, expected):
    assert list(facts(state)) == [f"{each}." for each in expected]
