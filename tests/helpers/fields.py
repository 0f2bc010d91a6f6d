"""Envs that name their fields, mask their actions or take commands, and have no captioners."""

import math
import string

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Text

import ellm

WAIT, WASH, FLOOD, TAKE, HEAT, COOL, SWITCH, STOW = range(8)
ABOUT = "You are doing the housework in a small flat."


class Kitchen(gymnasium.Env):
    """It has a field of every kind, and many that must reach no caption."""

    observation_space = Dict(
        {"light_on": Discrete(2), "mission": Text(40, charset=string.printable)}
        | {"pose": Box(-99, 99, (2,), np.float32)}
    )
    action_space = Discrete(8)

    def __init__(self, length=40, is_tidy=True):
        assert isinstance(length, int)
        assert isinstance(is_tidy, bool)
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.n = self.washed = self.light = self.total = 0
        self.heat, self.held, self.bag = 20.0, None, []
        return self.see(), {}

    def step(self, action):
        self.n += 1
        self.washed += int(action == WASH)
        self.light ^= int(action == SWITCH)
        self.heat += {HEAT: 1.3, COOL: -1.3}.get(action, 0) + self.np_random.normal(0, 0.02)
        if action == TAKE:
            self.held = "wet_sponge"
        if action == STOW and self.held:
            self.held, self.bag = None, ["sponge"]
        reward = {WASH: 0.7, FLOOD: -2.0}.get(action, 0.0)
        self.total += reward
        info = {
            "dishesWashed": self.washed,
            "flooded": action == FLOOD,
            "has_bag": bool(self.bag),
            "holding": self.held,
            "bag": self.bag,
            "oven": {"heat": self.heat},
            "n": self.n,
            "day": self.n // 7,
            "phase": self.n % 3,
            "sun": math.sin(self.n / 5),
            "hiss": self.np_random.normal(),
            "coin": bool(self.np_random.integers(2)),
            "tag": f"x{self.np_random.integers(10**9)}",
            "tally": self.total,
            "last": reward,
            "scoreRaw": self.washed * 3,
            "is_success": self.washed > 3,
        }
        return self.see(), reward, False, self.n >= self.length, info

    def see(self):
        pose = np.array([self.heat / 20, self.washed / 10], np.float32)
        return {"light_on": self.light, "mission": "do the dishes", "pose": pose}


class Unaided(ellm.Environment):
    description = ABOUT

    def make(self):
        return Kitchen()


class Chosen(Unaided):
    def facts(self, state):
        return {"success": state.info.get("is_success", False)}


class Locks(gymnasium.Env):
    """One of four actions is masked. The next one pays, and the masked one is an error."""

    observation_space, action_space = Discrete(4), Discrete(4, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.see()

    def step(self, action):
        assert action - 1 != self.locked, "a masked action was taken"
        reward, self.steps = float(action - 1 == (self.locked + 1) % 4), self.steps + 1
        observation, info = self.see()
        info["message"] = "You wash the dishes." if reward else "Really? [yn]"
        if self.steps == 5:
            info["action_mask"] = np.zeros(4, np.int8)
        return observation, reward, False, self.steps == 5, info

    def see(self):
        self.locked = int(self.np_random.integers(4))
        return self.locked, {"action_mask": (np.arange(4) != self.locked).astype(np.int8)}


class Masked(ellm.Environment):
    description = ABOUT

    def make(self):
        return Locks()


class Signs(gymnasium.Env):
    """A sign names the thing to clean. With `endless`, every thing is a word never seen before."""

    observation_space = action_space = Text(500, charset=string.printable)

    def __init__(self, endless):
        self.endless = endless

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.see("")

    def step(self, action):
        assert action in self.commands
        reward, self.steps = float(action == f"clean the {self.wanted}"), self.steps + 1
        return self.see(f"You {action}.", reward)

    def see(self, answer, *reward):
        count = int(self.np_random.integers(2, 5))
        things = self.np_random.permutation(["cup", "pan", "bowl", "sink"])[:count].tolist()
        if self.endless:
            things = [f"thing{each}" for each in self.np_random.integers(10**9, size=count)]
        self.wanted = things[int(self.np_random.integers(count))]
        self.commands = [f"{verb} the {each}" for each in things for verb in ("clean", "break")]
        text = f"The {self.wanted} is dirty."
        info = {"admissible_commands": self.commands, "message": answer}
        return (text, *reward, False, self.steps == 4, info) if reward else (text, info)


class Adventure(ellm.Environment):
    description = ABOUT

    class Options(ellm.Options):
        endless: bool = False

    def make(self):
        return Signs(self.options.endless)

    def commands(self, state):
        return state.info["admissible_commands"]


gymnasium.register("TestKitchen-v0", Kitchen)
