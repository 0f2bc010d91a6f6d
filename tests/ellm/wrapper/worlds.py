"""Small envs to wrap, and an LLM that knows a few words."""

import os
import re
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Text

import ellm

ABOUT = "You are doing the housework in a small flat."
GOOD, HARM, OTHER = "You wash the dishes.", "You flood the floor.", "You clean the window."
EVENTS = ("", GOOD, HARM, OTHER)


class Wordy(ellm.Backend):
    """It notes each process that loads it, and each question, in the file `llm.options.log`."""

    class Options(ellm.Options):
        log: str

    loaded = False

    async def start(self):
        if not self.loaded:
            self.loaded = True
            self._note(f"loaded in {os.getpid()}")

    async def score(self, choices):
        return [self._scores(each) for each in choices]

    async def generate(self, completions):
        return [ellm.Reply("- you wash the dishes", cut_off=False) for _ in completions]

    def _scores(self, choice):
        self._note(repr(choice.question))
        event = re.sub("Situation: .*", "", choice.question)
        good = re.search(r"wash|clean|take out|useful|progress", event)
        neutral = re.search("walk|wait", event)
        first = [-0.1, -3.0] if good else [-0.7, -0.7] if neutral else [-3.0, -0.1]
        return first + [-9.0] * (len(choice.continuations) - 2)

    def _note(self, line):
        with Path(self.options.log).open("a") as file:
            file.write(line + "\n")


def services(folder):
    return {
        "llm.backend": f"{__name__}:Wordy",
        "llm.options.log": str(folder / "llm.log"),
        "cache.dir": str(folder / "cache"),
        "reward.rarity": 0,
    }


def asked(folder):
    return (folder / "llm.log").read_text().splitlines()


class Sink(gymnasium.Env):
    """The action picks one of `EVENTS`. An episode has `length` steps, which the agent sees."""

    observation_space, action_space = Box(0, 99, (1,), np.float32), Discrete(len(EVENTS))

    def __init__(self, length=4):
        self.length, self.seen = length, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {"event": ""}

    def step(self, action):
        self.time += 1
        return self.observe(), 10.0, self.time == self.length, False, {"event": self.event(action)}

    def observe(self):
        return np.full(1, self.time, np.float32)

    def event(self, action):
        return EVENTS[action]


class Tap(Sink):
    """Its actions are continuous, and its observation is a `Dict` with a text."""

    observation_space = Dict({"time": Sink.observation_space, "mission": Text(9)})
    action_space = Box(-1, 1, (2,), np.float32)

    def observe(self):
        return {"time": super().observe(), "mission": "tidy"}

    def event(self, action):
        return GOOD if action[0] > 0 else HARM


def state(state):
    return "You stand by the sink."


def event(before, action, after):
    return after.info["event"]


def wrapped(env, folder, overrides=None, **more):
    given = {"caption_state": state, "caption_transition": event} | more
    return ellm.wrap(env, ABOUT, overrides=services(folder) | (overrides or {}), **given)
