"""Environments as users might write them, well and badly."""

from types import MappingProxyType

import gymnasium
import numpy as np

import ellm


class Cart(ellm.Environment):
    """Numbers for observations, and no list of deeds."""

    prompts = MappingProxyType({"open": "Player: $caption\nCoach:"})
    max_steps = 15

    def make(self):
        return gymnasium.make("CartPole-v1")

    def caption_state(self, state):
        return f"You see {'left' if state.observation[2] < 0 else 'right'}."

    def caption_transition(self, before, action, after):
        return "chop left" if action == 0 else ""


class Swinging(Cart):
    def make(self):
        return gymnasium.make("Pendulum-v1")


class Unbounded(Cart):
    def make(self):
        space = gymnasium.spaces.Dict(
            {"path": gymnasium.spaces.Sequence(gymnasium.spaces.Discrete(9))}
        )
        return gymnasium.wrappers.TransformObservation(super().make(), str, space)


class OutOfBounds(Cart):
    def make(self):
        space = gymnasium.spaces.Discrete(3)
        return gymnasium.wrappers.TransformObservation(super().make(), lambda _: 3, space)


class Silent(Cart):
    def caption_transition(self, before, action, after):
        return None


class Crashing(Cart):
    def caption_state(self, state):
        return state.info["room"]


class Forgetful(Cart):
    deeds = MappingProxyType({"chop right": 1})


class Misnumbered(Cart):
    deeds = MappingProxyType({"chop left": 2})


class Misworded(Cart):
    prompts = MappingProxyType({"open": "$state"})


class Undescribed(Cart):
    prompts = MappingProxyType({})


class Unfinished(ellm.Environment):
    description = "You balance a pole."


class Doubtful(Cart):
    def make(self):
        env = super().make()
        return gymnasium.wrappers.TransformObservation(
            env, lambda _: np.random.default_rng().random(4, np.float32) / 9, env.observation_space
        )

    def caption_state(self, state):
        return str(state.observation)

    def caption_transition(self, before, action, after):
        return ""
