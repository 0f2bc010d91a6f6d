"""An environment. From this folder: ellm pretrain picnic.yaml"""

from statistics import fmean

import gymnasium
from gymnasium.spaces import Discrete

import ellm

THINGS = ("bread", "cheese", "milk", "juice", "gravel", "glue")
VERBS = ("pass", "eat", "drink")
DEEDS = {f"{verb} {thing}": VERBS.index(verb) for verb in VERBS[1:] for thing in THINGS}
GOOD = ("eat bread", "eat cheese", "drink milk", "drink juice")  # pretraining never sees this


class PicnicEnv(gymnasium.Env):  # things come by, one at a time
    observation_space, action_space = Discrete(len(THINGS)), Discrete(len(VERBS))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.queue = list(self.np_random.permutation(len(THINGS)))
        return self.queue[-1], {}

    def step(self, action: int) -> tuple:
        deed = f"{VERBS[action]} {THINGS[self.queue.pop()]}"
        reward = 1 if deed in GOOD else -1 if action else 0
        return (self.queue or [0])[-1], reward, not self.queue, False, {}


class Picnic(ellm.Environment):
    deeds = DEEDS

    def make(self) -> gymnasium.Env:
        return PicnicEnv()

    def caption_state(self, state: ellm.State) -> str:
        return f"You see {THINGS[state.observation]}."

    def caption_transition(self, before: ellm.State, action: int, after: ellm.State) -> str:
        return f"{VERBS[action]} {THINGS[before.observation]}" if action else ""

    def candidates(self, caption: str) -> list[ellm.Candidate]:
        thing = caption.removeprefix("You see ").removesuffix(".")
        return [ellm.Candidate(deed, f"Is it normal to {deed}?") for deed in DEEDS if thing in deed]

    @classmethod
    def summarise(cls, episodes: list, task: str | None) -> dict:
        return {"episodes": len(episodes), "game_reward": fmean(e["reward"] for e in episodes)}
