"""ELLM on MiniGrid (`pip install minigrid`). From this folder:

ellm check minigrid.yaml
ellm pretrain minigrid.yaml
"""

from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.wrappers import TransformObservation
from minigrid.core.actions import Actions
from minigrid.core.constants import COLORS, IDX_TO_OBJECT, STATE_TO_IDX

import ellm

THINGS = ("key", "ball", "box", "door")
VERBS = {"pick up": Actions.pickup, "open": Actions.toggle}
HAND, AHEAD = (3, 6), (3, 5)  # MiniGrid shows what the agent carries in its own cell of the view


class Rooms(ellm.Environment):
    description = "You are in a building, and look for the way out."
    action_names = ("turn left", "turn right", "go forward", "pick up", "drop", "open", "wait")
    deeds = MappingProxyType(  # optional: with it, a run reports how often each is done
        {f"{verb} the {thing}": action for verb, action in VERBS.items() for thing in THINGS}
    )

    def make(self) -> gymnasium.Env[Any, Any]:
        name = self.settings.variant or "MiniGrid-DoorKey-6x6-v0"
        env = gymnasium.make(name, render_mode="rgb_array")
        levels = len(IDX_TO_OBJECT), len(COLORS), len(STATE_TO_IDX)
        symbols = MultiDiscrete(np.broadcast_to(levels, (7, 7, 3)))
        return TransformObservation(env, lambda observation: observation["image"], symbols)

    def caption_state(self, state: ellm.State) -> str:
        seen = {IDX_TO_OBJECT[kind] for kind in state.observation[..., 0].flat}
        things = [f"a {thing}" for thing in THINGS if thing in seen]
        return f"You see {' and '.join(things) or 'nothing'}."

    def caption_transition(self, before: ellm.State, action: int, after: ellm.State) -> str:
        was, now = before.observation, after.observation
        faced = IDX_TO_OBJECT[was[AHEAD][0]]
        if action == Actions.pickup and (was[HAND] != now[HAND]).any():
            return f"pick up the {faced}"
        changed = (was[AHEAD] != now[AHEAD]).any()
        if action == Actions.toggle and changed and now[AHEAD][2] == STATE_TO_IDX["open"]:
            return f"open the {faced}"
        return ""
