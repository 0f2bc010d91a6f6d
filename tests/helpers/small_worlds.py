"""Worlds given as tables, in which states decide what is right, and deeds can be undone."""

# ruff: noqa: RUF012

import re
from dataclasses import dataclass

import gymnasium
from gymnasium.spaces import Discrete

import ellm
from tests.helpers.households import WordyLLM


class Machine(gymnasium.Env):
    """`moves` has, for each state, the caption and the next state for each of its first actions."""

    def __init__(self, moves):
        self.moves, self.states = moves, list(moves)
        self.observation_space, self.action_space = Discrete(len(moves)), Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.time = self.states[0], 0
        return 0, {"state": self.state, "event": ""}

    def step(self, action):
        event, state = [*self.moves[self.state], *[("", self.state)] * 4][action]
        self.state = state or self.states[self.np_random.integers(len(self.states))]
        self.time += 1
        info = {"state": self.state, "event": event}
        return self.states.index(self.state), 0, False, self.time == 24, info


class Door(ellm.Environment):
    description = "You are doing odd jobs."
    moves = {
        "The zib is flam.": [("You grok the zib.", "The zib is blet.")],
        "The zib is blet.": [("You snarf the zib.", "The zib is flam.")],
    }

    def make(self):
        return Machine(self.moves)

    def caption_state(self, state):
        return state.info["state"]

    def caption_transition(self, before, action, after):
        return after.info["event"]


OTHER = {"shut": "open", "open": "shut"}


class Hatches(Door):
    """Two things open and shut, each by its own action."""

    moves = {
        f"The zib is {zib}. The wug is {wug}.": [
            (f"You {OTHER[zib]} the zib.", f"The zib is {OTHER[zib]}. The wug is {wug}."),
            (f"You {OTHER[wug]} the wug.", f"The zib is {zib}. The wug is {OTHER[wug]}."),
        ]
        for zib in OTHER
        for wug in OTHER
    }


class Dial(Door):
    moves = {
        f"It is at {at}.": [(f"Turn from {at}.", f"It is at {(at + 1) % 3}.")] for at in range(3)
    }


HELD, PLACES = "You hold the cup.", ["floor", "shelf", "table"]


class Cup(Door):
    moves = {f"The cup is on the {e}.": [("You take the cup.", HELD)] for e in PLACES} | {
        HELD: [(f"You put the cup on the {e}.", f"The cup is on the {e}.") for e in PLACES]
    }


class Parcels(Door):
    """Going to and fro is no circle, as far as the captions tell."""

    moves = {
        "At the depot. Hands empty.": [("Load.", "At the depot. Hands full.")],
        "At the depot. Hands full.": [("", "At the house. Hands full.")],
        "At the house. Hands full.": [("Deliver.", "At the house. Hands empty.")],
        "At the house. Hands empty.": [("", "At the depot. Hands empty.")],
    }


class Orders(Door):
    """Each step has a new order, by chance. The observation does not show it."""

    moves = {
        f"The order is {order}. It is {day}.": [
            ("Serve tea.", None),
            ("Serve soup.", None),
            ("", None),
            ("", None),
        ]
        for order in ("tea", "soup")
        for day in ("Monday", "Friday")
    }

    def make(self):
        space = Discrete(1)
        return gymnasium.wrappers.TransformObservation(super().make(), lambda _: 0, space)


@dataclass
class ApprovingLLM(WordyLLM):
    """It dislikes only failure, the floor and a wrong dish, and likes the table a little less."""

    def _answer(self, query):
        asked = query.question + query.continuations[0]
        order, served = re.search(r"order is (\w+)", asked), re.search(r"Serve (\w+)", asked)
        is_bad = re.search("fail|break|on the floor.\nS", asked) or (
            order and order[1] != served[1]
        )
        return (repr(-2 if is_bad else 1.5 if "on the table.\nS" in asked else 2),)
