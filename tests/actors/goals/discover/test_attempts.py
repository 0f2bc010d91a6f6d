"""Exploration tries the actions of goals on purpose, and leaves the policy its own practice."""

from types import SimpleNamespace

import numpy as np

from actors.goals.discover.attempts import Attempts
from actors.goals.discover.source import DiscoveredGoals
from actors.goals.episode import EpisodeGoals, Payment

ROWS, IDLE, AIMED = np.arange(200), 0, 3


def attempts_at(goals, progress):
    source = object.__new__(DiscoveredGoals)
    source.envs = SimpleNamespace(action_count=5, has_commands=False)
    source.spec = SimpleNamespace(exploration=SimpleNamespace(by_goals=1))
    source.to_attempt = lambda _: (frozenset(progress), dict.fromkeys(goals, AIMED))
    return Attempts(source, np.random.default_rng(0))


def step(attempts):
    """Returns whether each environment made an attempt, all of which fail."""
    episodes = [EpisodeGoals(index) for index in ROWS.tolist()]
    actions = attempts.steer(episodes, np.full(len(ROWS), IDLE), np.zeros(len(ROWS), bool))
    attempts.note(ROWS, actions, [""] * len(ROWS), [Payment()] * len(ROWS))
    return actions == AIMED


def test_half_of_the_environments_make_no_attempts():
    assert step(attempts_at(["dig"], set())).tolist() == [True, False] * 100


def test_an_action_that_fails_is_soon_left_however_many_goals_it_has_until_there_is_progress():
    progress = set()
    attempts = attempts_at([f"dig {number}" for number in range(50)], progress)
    shares = [step(attempts).mean() for _ in range(3)]
    assert shares[0] == 0.5
    assert max(shares[1:]) < 0.03
    progress.add("you have a spade")
    assert step(attempts).mean() == 0.5
