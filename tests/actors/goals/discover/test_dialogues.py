"""Exploration goes on through a game's questions, and repeats the answers that have worked."""

from types import SimpleNamespace

import numpy as np
import pytest

from actors.goals.discover.dialogues import REPEATED_SHARE, Dialogues
from actors.goals.episode import EpisodeGoals, Payment

ROWS, ACTIONS, IDLE, GOAL = np.arange(4000), 10, 0, "zap"
ZAP = [3, 5, 2]


def turn(dialogues, chosen, explores, caption, goal=GOAL, achieved=""):
    column = lambda value: np.full(len(ROWS), value)  # noqa: E731
    episodes = [EpisodeGoals(index, active=(goal,)) for index in ROWS.tolist()]
    actions = dialogues.steer(episodes, column(chosen), column(explores))
    dialogues.note(ROWS, actions, [caption] * len(ROWS), [Payment(0, achieved)] * len(ROWS))
    return actions


def talk(dialogues, explores, chosen=(IDLE,) * 3, **last):
    """A command, of which only the draw may explore, and two answers."""
    goal = last.get("goal", GOAL)
    turns = [
        turn(dialogues, chosen[0], explores, "With what?", goal),
        turn(dialogues, chosen[1], False, "Where?", goal),
        turn(dialogues, chosen[2], False, "It is done.", **last),
    ]
    return np.stack(turns, 1)


@pytest.fixture
def dialogues():
    envs = SimpleNamespace(action_count=ACTIONS, has_commands=False)
    source = SimpleNamespace(envs=envs, aims=lambda episode: episode.active)
    return Dialogues(source, np.random.default_rng(0))


def test_only_the_answers_to_an_exploratory_command_are_random(dialogues):
    assert (talk(dialogues, False) == IDLE).all()
    assert len(np.unique(talk(dialogues, True), axis=0)) == ACTIONS**2
    assert (turn(dialogues, IDLE, False, "") == IDLE).all()


def test_what_has_achieved_a_goal_is_repeated_where_that_is_a_goal(dialogues):
    talk(dialogues, False, ZAP, achieved=GOAL)
    assert (talk(dialogues, True) == ZAP).all(1).mean() == pytest.approx(REPEATED_SHARE, abs=0.02)
    assert (talk(dialogues, True, goal="")[:, 0] == IDLE).all()
    assert (talk(dialogues, False) == IDLE).all()


def test_a_question_ends_with_its_episode(dialogues):
    turn(dialogues, IDLE, True, "Where?")
    dialogues.start_episodes(ROWS.tolist())
    assert (turn(dialogues, IDLE, False, "") == IDLE).all()
