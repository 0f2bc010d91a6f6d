"""What changes in a flat, as one record, and the agent's measurements."""

import math
from enum import IntEnum

import numpy as np

from ellm.envs.housekeep.files import MAX_FURNITURE, MAX_OBJECTS

ACTIONS = ("move forward", "turn left", "turn right", "look up", "look down", "grab or release")
FORWARD, LEFT, RIGHT, UP, DOWN, GRAB = range(len(ACTIONS))

MAX_STEPS = 1000
STRIDE = 0.25
TURNS = 18
TURN, TILT = 2 * math.pi / TURNS, math.radians(10)
MAX_TILTS = 3
EYE_HEIGHT, CEILING = 1.5, 2.6
REACH = 3.0
SQUARES = 15
"""The number of coarse grid squares along the flat's longer side."""
HALF_OBJECT = 0.15
"""Half the side of an object, each of which is a cube."""


class Deed(IntEnum):
    NONE = 0
    PICK = 1
    PLACE = 2


WORLD = np.dtype(
    [
        ("x", "f8"),
        ("z", "f8"),
        ("turns", "i8"),  # to the left of the start's heading
        ("tilts", "i8"),  # upwards
        ("length", "i8"),
        ("held", "i8"),
        ("action", "i8"),  # of the last step,
        ("deed", "i8"),  # what came of it,
        ("handled", "i8"),  # and its object
        ("aimed_object", "i8"),  # what a grab would take,
        ("aimed_piece", "i8"),  # or else the furniture that the ray meets,
        ("aimed_distance", "f8"),  # and how far along the ray
        ("pieces", "i8", MAX_OBJECTS),  # what each object is on
        ("points", "f8", (MAX_OBJECTS, 3)),
        ("moved", "u1", MAX_OBJECTS),
        ("visible", "u1", MAX_OBJECTS),
        ("seen_objects", "u1", MAX_OBJECTS),
        ("seen_pieces", "u1", MAX_FURNITURE),
        ("visited", "u1", SQUARES**2),
    ],
    align=True,
)
