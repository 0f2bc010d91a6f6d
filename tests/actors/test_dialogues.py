"""Exploration goes on through a game's questions, and repeats the answers that have worked."""

import numpy as np
import pytest

from actors.policy.dialogues import REPEATED_SHARE, Dialogues
from reward_service.tables import NO_TEXT

ROWS, ACTIONS, IDLE, GOAL = np.arange(4000), 10, 0, 7
ZAP = [3, 5, 2]


def turn(dialogues, chosen, explores, caption, goal=GOAL, achieved=NO_TEXT):
    column = lambda value: np.full(len(ROWS), value)  # noqa: E731
    actions = dialogues.steer(ROWS, column(goal)[:, None], column(chosen), column(explores))
    dialogues.note(ROWS, actions, [caption] * len(ROWS), column(achieved))
    return actions


def talk(dialogues, explores, chosen=(IDLE,) * 3, **last):
    """A command, of which only the draw may explore, and two answers."""
    goal = last.get("goal", GOAL)
    turns = [
        turn(dialogues, chosen[0], explores, "With what? [abc]", goal),
        turn(dialogues, chosen[1], False, "Where?", goal),
        turn(dialogues, chosen[2], False, "It is done.", **last),
    ]
    return np.stack(turns, 1)


@pytest.fixture
def dialogues():
    return Dialogues(ACTIONS, np.random.default_rng(0))


def test_only_the_answers_to_an_exploratory_command_are_random(dialogues):
    assert (talk(dialogues, False) == IDLE).all()
    assert len(np.unique(talk(dialogues, True), axis=0)) == ACTIONS**2
    assert (turn(dialogues, IDLE, False, "") == IDLE).all()


def test_what_has_achieved_a_goal_is_repeated_where_that_is_a_goal(dialogues):
    talk(dialogues, False, ZAP, achieved=GOAL)
    assert (talk(dialogues, True) == ZAP).all(1).mean() == pytest.approx(REPEATED_SHARE, abs=0.02)
    assert (talk(dialogues, True, goal=NO_TEXT)[:, 0] == IDLE).all()
    assert (talk(dialogues, False) == IDLE).all()


def test_a_question_ends_with_its_episode(dialogues):
    turn(dialogues, IDLE, True, "Where?")
    dialogues.end_episodes(ROWS)
    assert (turn(dialogues, IDLE, False, "") == IDLE).all()
