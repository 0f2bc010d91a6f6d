"""An environment. From this folder: ellm pretrain picnic.yaml"""

from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium.spaces import Discrete

import ellm

THINGS = ("bread", "cheese", "milk", "juice", "gravel", "glue")
VERBS = ("pass", "eat", "drink")
GOOD = ("eat bread", "eat cheese", "drink milk", "drink juice")  # pretraining never sees this


class PicnicEnv(gymnasium.Env):
    """Things come by, one at a time."""

    observation_space, action_space = Discrete(len(THINGS)), Discrete(len(VERBS))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple:
        super().reset(seed=seed)
        self.queue = list(self.np_random.permutation(len(THINGS)))
        return self.queue[-1], {}

    def step(self, action: int) -> tuple:
        deed = f"{VERBS[action]} {THINGS[self.queue.pop()]}"
        reward = 1 if deed in GOOD else -1 if action else 0
        return (self.queue or [0])[-1], reward, not self.queue, False, {}


class Picnic(ellm.Environment):
    def make(self) -> gymnasium.Env:
        return PicnicEnv()

    def caption_state(self, state: ellm.State) -> str:
        return f"You see {THINGS[state.observation]}."

    def caption_transition(self, before: ellm.State, action: int, after: ellm.State) -> str:
        return f"{VERBS[action]} {THINGS[before.observation]}" if action else ""

    def candidates(self, caption: str) -> Iterator[ellm.Candidate]:
        thing = caption.removeprefix("You see ").removesuffix(".")
        for verb in VERBS[1:]:
            yield ellm.Candidate(f"{verb} {thing}", f"Do people usually {verb} {thing}?")
