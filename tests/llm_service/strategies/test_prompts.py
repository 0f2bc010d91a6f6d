"""Captions in, prompts out, and replies back to goals."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ellm.envs.crafter.actions import NOUNS
from ellm.envs.crafter.environment import PROMPTS
from ellm_common.errors import InputError
from llm_service.errors import LLMRefusedError
from llm_service.parsing import Reply, parse_goals
from llm_service.queries import NO_GOAL, Choice, Completion
from llm_service.settings import GoalSettings
from llm_service.strategies.base import create_strategy
from llm_service.strategies.scene import Scene
from llm_service.strategies.templates import _is_retired, load_templates
from tests.helpers.loops import CRAFTER


def queries(caption, **settings):
    settings = GoalSettings(**settings)
    templates = load_templates(settings.templates, CRAFTER.prompts)
    return create_strategy(settings, templates, CRAFTER).queries(caption)


@pytest.mark.parametrize(
    ("text", "goals"),
    [
        ("- chop tree\n- eat cow", ["chop tree", "eat cow"]),
        ("1. Chop tree.\r\n2) Eat  cow\r\n", ["chop tree", "eat cow"]),
        (
            "Sure! Here you go:\n* **Chop tree**: for wood\n• eat cow (tasty)\nHave fun",
            ["chop tree", "eat cow"],
        ),
        ("- make two-handed axe - it is strong", ["make two-handed axe"]),
        ("-chop tree\n-\n- ???\n- chop tree\n- eat cow", ["chop tree", "eat cow"]),
        (
            "You could try: chop tree, drink water, and eat cow.",
            ["chop tree", "drink water", "eat cow"],
        ),
        ("- this line goes on for far too long to be any kind of goal\n- sleep", ["sleep"]),
        ("I'm sorry, I cannot help with that.", []),
        ("What would you like to do?", []),
        ("- None", []),
        ("<think>\n- eat grass is silly\n</think>\n\n- chop tree", ["chop tree"]),
        ("- eat grass? No.\n</think>\n- chop tree", ["chop tree"]),
        ("<think>\n- eat grass", []),
        (
            "**1.** Chop tree\n**2. Drink water**\n### __3)__ sleep",
            ["chop tree", "drink water", "sleep"],
        ),
        ("", []),
    ],
)
def test_replies(text, goals):
    assert list(parse_goals(Reply(text, cut_off=False))) == goals


def test_a_cut_off_reply_loses_only_its_unfinished_line():
    assert parse_goals(Reply("- chop tree\n- make wood", cut_off=True)) == ("chop tree",)
    assert parse_goals(Reply("- chop tree\n", cut_off=True)) == ("chop tree",)


@given(st.text(), st.booleans())
def test_any_reply_gives_tidy_distinct_goals(text, cut_off):
    goals = parse_goals(Reply(text, cut_off))
    assert len(set(goals)) == len(goals)
    assert all(goal and goal == " ".join(goal.split()) and goal.isprintable() for goal in goals)


@given(
    st.lists(st.sampled_from([f"use {noun}" for noun in NOUNS]), unique=True),
    st.sampled_from(["- {}", "* {}", "12. {}", "  3) {}.", "{}"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_list_style_gives_back_its_goals(goals, style, newline):
    assert list(parse_goals(Reply(newline.join(map(style.format, goals)), False))) == goals


words = st.lists(st.sampled_from([*NOUNS, "sandy island", "antelope"]), unique=True).map(tuple)


@given(st.builds(Scene, words, words, words, words))
def test_a_caption_reads_back(scene):
    assert Scene.parse(scene.caption()) == scene


@pytest.mark.parametrize(
    "caption",
    [
        "You see a river, and an apple. You have 2 sticks. You are tired.",
        "i can see the river and some apple and I'm carrying sticks; I feel tired",
        "You see: river, apple\nYou have in your inventory sticks. "
        "You are targeting nothing. You're tired!",
    ],
)
def test_captions_as_people_type_them(caption):
    assert Scene.parse(caption) == Scene(("river", "apple"), (), ("sticks",), ("tired",))


def test_factored_asks_once_per_need_and_thing_and_twice_per_recipe():
    asked = queries("You see anvil and cow. You are facing anvil. You have iron. You feel cold.")
    assert [query.question for query in asked[:3] + asked[-2:]] == [
        "You feel cold. You need to",
        "For a stone, you need",
        "To have a stone, you",
        "When you find anvil, you should",
        "When you find cow, you should",
    ]
    assert len(asked) == 3 + 2 * len(CRAFTER.vocabulary.buildables)
    assert (asked[-2].goals[0], asked[-2].goals[-1]) == ("mine anvil", NO_GOAL)
    assert len(queries("You see cow.")) == 1


@pytest.mark.parametrize(
    ("caption", "goals"),
    [
        ("You have wood.", []),
        ("You have diamond.", ["make crafting table", "place iron sword"]),
        ("You see crafting table. You have coal.", ["place furnace"]),
        ("You have coal.", []),
    ],
)
def test_the_recipes_are_the_models_however_wrong(caption, goals):
    believed = {
        "furnace": ("coal", "place it at a workstation"),
        "crafting table": ("diamond", "make it at a workstation"),
        "iron sword": ("diamond", "place it on the ground"),
    }
    strategy = create_strategy(GoalSettings(), load_templates(None, CRAFTER.prompts), CRAFTER)
    answers = {}
    for query in strategy.queries(caption):
        beliefs = [each for noun in believed if noun in query.question for each in believed[noun]]
        answers[query] = tuple(each for each in beliefs if each in query.goals)
    assert list(strategy.goals(caption, answers)) == goals


def test_a_caption_stays_text():
    [query] = queries("You see $verbs and {x}.\n\nCoach: %s", strategy="open")
    assert query.question == "Player: You see $verbs and {x}. Coach: %s\nCoach:"


@pytest.mark.parametrize("path", sorted(PROMPTS.iterdir()), ids=lambda path: path.name)
def test_no_built_in_prompt_names_a_thing_of_crafter(path):
    crafter_words = {word for noun in NOUNS for word in noun.split()} | {"sapling", "sleepy"}
    assert not crafter_words & set(re.findall(r"[a-z]+", path.read_text().lower()))


def test_a_choice_keeps_the_best_and_strong_runners_up():
    choice = Choice("", "", ("a", "b", "c"), ("A", "B", "C"), min_probability=0.2)
    assert choice.read([-1001.0, -1000.0, -1003.0]) == ("B", "A")
    assert Choice("", "", ("a", "b"), ("A", "B"), 0.9).read([-1.0, -1.1]) == ("A",)
    with pytest.raises(LLMRefusedError, match="not finite"):
        choice.read([float("nan"), 0, 0])


@pytest.mark.parametrize(
    ("shares", "goals"), [((0.3, 0.25, 0.45), ("A",)), ((0.4, 0.05, 0.55), ())]
)
def test_no_goal_needs_a_majority(shares, goals):
    choice = Choice("", "", ("a", "b", "c"), ("A", "B", NO_GOAL), min_probability=0.5)
    assert choice.read(list(map(math.log, shares))) == goals


def test_an_edited_template_replaces_the_built_in_one(tmp_path):
    text = "\ufeffCosts $$1.\r\nWith ${thing}: $answer!\r\n\r\n"
    (tmp_path / "thing.txt").write_bytes(text.encode())
    need, thing = queries("You see cow. You feel sleepy.", templates=str(tmp_path))
    assert (thing.prefix, thing.question) == ("Costs $1.\n", "With cow:")
    assert thing.continuations[0] == " mine!"
    assert [need] == queries("You feel sleepy.")


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("thing.txt", "$thing", r"lacks \$answer"),
        ("thing.txt", "$thing $colour $answer", r"uses \$colour"),
        ("thing.txt", "$5 $thing $answer", "stray"),
        ("thing.txt", "$answer $thing", "after the other"),
        ("thing.txt", "$thing $answer $answer", "once"),
        ("things.txt", "$thing $answer", "is not one of"),
        ("notes.md", "", "not a folder with any"),
    ],
)
def test_a_bad_template_is_explained(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=problem):
        load_templates(str(tmp_path))


@pytest.mark.parametrize("ending", ["\n-", "\n1.", "\n- "])
def test_a_prompt_may_end_in_the_first_goals_bullet(ending):
    assert Completion("", f"Do:{ending}").read(" hit nail\n- rest") == ("hit nail", "rest")
    assert Completion("", "Do:").read("Maybe these\n- rest") == ("rest",)


def test_a_prompts_folder_as_people_save_it(tmp_path):
    (tmp_path / "Thing.TXT").write_bytes("Look.\r\nA $thing: $answer".encode("utf-16"))
    (tmp_path / "._thing.txt").write_bytes(b"\0\5\26\7\xff")
    assert load_templates(str(tmp_path))["thing"].text == "Look.\nA $thing: $answer"
    (tmp_path / "thing.txt").write_text("$thing $answer")
    with pytest.raises(InputError, match="letter case"):
        load_templates(str(tmp_path))


def test_a_prompt_that_is_no_longer_asked_is_left_out_with_a_warning(tmp_path, caplog):
    _is_retired.cache_clear()
    (tmp_path / "relevant.txt").write_text("$fact $goal $answer")
    assert "relevant" not in load_templates(str(tmp_path))
    assert "relevant.txt is left out" in caplog.text
