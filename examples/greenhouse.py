"""Each deed is right in one state and wrong in another. From this folder:

ellm preview --env greenhouse:Greenhouse
ellm pretrain --env greenhouse:Greenhouse --steps 20k
"""

import gymnasium
from gymnasium.spaces import Discrete

import ellm

JOBS = {  # each deed, where it is right, and where it is wrong; pretraining never sees which
    "You water the plant.": ("The soil is dry.", "The soil is soaking wet."),
    "You pick the tomato.": ("The tomato is ripe.", "The tomato is still green."),
    "You turn on the heater.": ("It is freezing outside.", "It is very hot inside."),
}
STATES = [(deed, each, each == both[0]) for deed, both in JOBS.items() for each in both]


class Rounds(gymnasium.Env):  # six things come up in turn, and the agent acts or passes
    observation_space, action_space = Discrete(len(STATES)), Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.queue = list(self.np_random.permutation(len(STATES)))
        return self.queue[-1], {}

    def step(self, action: int) -> tuple:
        score = action * (1 if STATES[self.queue.pop()][2] else -1)
        return (self.queue or [0])[-1], score, not self.queue, False, {}


class Greenhouse(ellm.Environment):
    description = "You look after the plants in a greenhouse."

    def make(self) -> gymnasium.Env:
        return Rounds()

    def caption_state(self, state: ellm.State) -> str:
        return STATES[state.observation][1]

    def caption_transition(self, before: ellm.State, action: int, after: ellm.State) -> str:
        return STATES[before.observation][0] if action else ""
