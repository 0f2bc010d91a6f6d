"""Casts rays from the agent's eye at walls, furniture and objects."""

import math
from typing import TypeAlias

import numpy as np

from actors.envs.jit import Record, rule
from ellm.envs.housekeep.flat import NOTHING, Layout
from ellm.envs.housekeep.floor import CELL
from ellm.envs.housekeep.state import CEILING, EYE_HEIGHT, HALF_OBJECT, TILT, TURN

Vector: TypeAlias = tuple[float, float, float]
Box: TypeAlias = tuple[Vector, Vector]

FAR = 1e9


@rule
def eye(world: Record) -> Vector:
    return world.x, EYE_HEIGHT, world.z


@rule
def heading(layout: Layout, turns: int) -> float:
    """Returns the heading in radians: 0 looks along -z, and it grows to the left."""
    return layout.start_pose[2] + TURN * turns


@rule
def camera(world: Record, layout: Layout) -> tuple[Vector, Vector, Vector]:
    """Returns the axes of the agent's camera, which sees 45 degrees to each side."""
    return axes(layout, world.turns, world.tilts)


@rule
def axes(layout: Layout, turns: int, tilts: int) -> tuple[Vector, Vector, Vector]:
    """Returns the unit vectors that point ahead, right and up in a pose."""
    sine, cosine = math.sin(heading(layout, turns)), math.cos(heading(layout, turns))
    rise, run = math.sin(TILT * tilts), math.cos(TILT * tilts)
    return (
        (-sine * run, rise, -cosine * run),
        (cosine, 0.0, -sine),
        (sine * rise, run, cosine * rise),
    )


@rule
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@rule
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@rule
def piece_box(layout: Layout, piece: int) -> Box:
    box = layout.boxes[piece]
    return (box[0, 0], box[0, 1], box[0, 2]), (box[1, 0], box[1, 1], box[1, 2])


@rule
def object_box(world: Record, index: int) -> Box:
    return cube(world.points[index])


@rule
def cube(point: np.ndarray) -> Box:
    x, y, z, half = point[0], point[1], point[2], HALF_OBJECT
    return (x - half, y - half, z - half), (x + half, y + half, z + half)


@rule
def middle(box: Box) -> Vector:
    low, high = box
    return (low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (low[2] + high[2]) / 2


@rule
def overlap(a: Box, b: Box) -> bool:
    for axis in range(3):  # noqa: SIM110 (numba has no `all`)
        if a[0][axis] >= b[1][axis] or b[0][axis] >= a[1][axis]:
            return False
    return True


@rule
def to_box(start: Vector, way: Vector, box: Box) -> float:
    """Returns a ray's distance to a box, in lengths of `way`.

    It is `FAR` if the ray misses the box or starts inside it.
    """
    enter, leave = 0.0, FAR
    for axis in range(3):
        step = way[axis] if abs(way[axis]) > 1e-12 else 1e-12
        first, second = (box[0][axis] - start[axis]) / step, (box[1][axis] - start[axis]) / step
        enter, leave = max(enter, min(first, second)), min(leave, max(first, second))
    return enter if 0 < enter <= leave else FAR


@rule
def to_floor_or_ceiling(start: Vector, way: Vector) -> float:
    if abs(way[1]) < 1e-9:
        return FAR
    return ((CEILING if way[1] > 0 else 0) - start[1]) / way[1]


@rule
def to_wall(layout: Layout, start: Vector, way: Vector, limit: float) -> float:
    """Returns a ray's distance to a wall, at most `limit`. Walls keep every ray in the grid."""
    run, distance = max(math.hypot(way[0], way[2]), 1e-9), 0.0
    x, z = start[0] - layout.origin[0], start[2] - layout.origin[1]
    while distance < limit:
        room = layout.clearance[
            int((x + distance * way[0]) / CELL), int((z + distance * way[2]) / CELL)
        ]
        if room == 0:
            return distance
        distance += max(room - 1.5 * CELL, CELL / 2) / run
    return limit


@rule
def to_furniture(layout: Layout, start: Vector, way: Vector, limit: float) -> tuple[int, float]:
    """Returns the first piece that a ray meets, and the distance at which the ray stops.

    The piece is `NOTHING` if a wall, the floor, the ceiling or `limit` comes first.
    """
    found = NOTHING
    nearest = to_wall(layout, start, way, min(limit, to_floor_or_ceiling(start, way)))
    for piece in range(len(layout.boxes)):
        distance = to_box(start, way, piece_box(layout, piece))
        if distance < nearest:
            found, nearest = piece, distance
    return found, nearest


@rule
def to_unhidden(layout: Layout, start: Vector, way: Vector, box: Box) -> float:
    """Returns a ray's distance to an object, or `FAR` if it misses or the object is hidden.

    Furniture that the object reaches into, as in a stack of appliances, cannot hide it.
    """
    distance = to_box(start, way, box)
    if distance == FAR or to_wall(layout, start, way, distance) < distance:
        return FAR
    for piece in range(len(layout.boxes)):
        other = piece_box(layout, piece)
        if to_box(start, way, other) < distance and not overlap(box, other):
            return FAR
    return distance
