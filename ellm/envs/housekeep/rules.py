"""What the six actions do, and what the agent then sees."""

import math

import numpy as np

from actors.envs.jit import Record, kernel, rule
from ellm.envs.housekeep.flat import NOTHING, Layout
from ellm.envs.housekeep.floor import CELL
from ellm.envs.housekeep.rays import (
    FAR,
    Vector,
    camera,
    dot,
    eye,
    heading,
    middle,
    minus,
    object_box,
    piece_box,
    to_furniture,
    to_unhidden,
)
from ellm.envs.housekeep.state import (
    DOWN,
    FORWARD,
    HALF_OBJECT,
    LEFT,
    MAX_TILTS,
    REACH,
    RIGHT,
    SQUARES,
    STRIDE,
    TURNS,
    UP,
    Deed,
)

_SUBSTEPS = round(STRIDE / CELL)


@kernel
def reset(worlds: np.ndarray, layout: Layout, indices: np.ndarray) -> None:
    """Puts the agent and the objects at their starts, in worlds that have been zeroed."""
    for index in indices:
        world = worlds[index]
        world.x, world.z, world.held = layout.start_pose[0], layout.start_pose[1], NOTHING
        for thing in range(len(layout.start_pieces)):
            world.pieces[thing] = layout.start_pieces[thing]
            for axis in range(3):
                world.points[thing, axis] = layout.start_points[thing, axis]
        look(world, layout)


@kernel
def step(worlds: np.ndarray, layout: Layout, indices: np.ndarray, actions: np.ndarray) -> None:
    for row, index in enumerate(indices):
        act(worlds[index], layout, actions[row])
        look(worlds[index], layout)


@rule
def act(world: Record, layout: Layout, action: int) -> None:
    world.length += 1
    world.action, world.deed = action, Deed.NONE
    if action == FORWARD:
        world.x, world.z = stride(layout, world.x, world.z, world.turns)
    elif action in (LEFT, RIGHT):
        world.turns = (world.turns + (1 if action == LEFT else -1)) % TURNS
    elif action in (UP, DOWN):
        world.tilts = min(MAX_TILTS, max(-MAX_TILTS, world.tilts + (1 if action == UP else -1)))
    elif world.held == NOTHING:
        pick(world)
    else:
        place(world, layout)


@rule
def stride(layout: Layout, x: float, z: float, turns: int) -> tuple[float, float]:
    """Returns where a step ends. Against an obstacle, it slides along whichever axis is free."""
    dx = -math.sin(heading(layout, turns)) * STRIDE / _SUBSTEPS
    dz = -math.cos(heading(layout, turns)) * STRIDE / _SUBSTEPS
    for _ in range(_SUBSTEPS):
        if can_stand(layout, x + dx, z):
            x += dx
        if can_stand(layout, x, z + dz):
            z += dz
    return x, z


@rule
def can_stand(layout: Layout, x: float, z: float) -> bool:
    return layout.walkable[int((x - layout.origin[0]) / CELL), int((z - layout.origin[1]) / CELL)]


@rule
def square(layout: Layout, x: float, z: float) -> int:
    side = CELL * max(layout.walkable.shape) / SQUARES
    return SQUARES * int((x - layout.origin[0]) / side) + int((z - layout.origin[1]) / side)


@rule
def pick(world: Record) -> None:
    thing = world.aimed_object
    if thing != NOTHING:
        world.held = world.handled = thing
        world.pieces[thing], world.moved[thing], world.deed = NOTHING, True, Deed.PICK


@rule
def place(world: Record, layout: Layout) -> None:
    """Puts the held object on the piece aimed at, in the free slot nearest to the aim."""
    piece = world.aimed_piece
    if piece == NOTHING or layout.names[piece] == NOTHING:
        return
    (low, high), ahead = piece_box(layout, piece), camera(world, layout)[0]
    aim_x = world.x + ahead[0] * world.aimed_distance
    aim_z = world.z + ahead[2] * world.aimed_distance
    columns, rows = layout.slots[piece, 0], layout.slots[piece, 1]
    width, depth = (high[0] - low[0]) / columns, (high[2] - low[2]) / rows
    nearest, point = FAR, world.points[world.held]
    for slot in range(columns * rows):
        x, z = low[0] + (slot // rows + 0.5) * width, low[2] + (slot % rows + 0.5) * depth
        distance = math.hypot(x - aim_x, z - aim_z)
        if distance < nearest and is_free(world, layout, piece, x, z, width, depth):
            nearest, point[0], point[1], point[2] = distance, x, high[1] + HALF_OBJECT, z
    if nearest < FAR:
        world.pieces[world.held], world.handled = piece, world.held
        world.held, world.deed = NOTHING, Deed.PLACE


@rule
def is_free(
    world: Record, layout: Layout, piece: int, x: float, z: float, width: float, depth: float
) -> bool:
    for thing in range(len(layout.start_pieces)):
        point = world.points[thing]
        within = abs(point[0] - x) < width / 2 and abs(point[2] - z) < depth / 2
        if world.pieces[thing] == piece and within:
            return False
    return True


@rule
def look(world: Record, layout: Layout) -> None:
    start, axes = eye(world), camera(world, layout)
    world.visited[square(layout, world.x, world.z)] = True
    aim(world, layout, axes[0])
    for thing in range(len(layout.start_pieces)):
        box = object_box(world, thing)
        way = minus(middle(box), start)
        world.visible[thing] = thing == world.aimed_object or (
            thing != world.held
            and in_view(axes, way)
            and to_unhidden(layout, start, way, box) < FAR
        )
        world.seen_objects[thing] |= world.visible[thing]
        if world.visible[thing]:
            world.seen_pieces[world.pieces[thing]] = True
    for piece in range(len(layout.boxes)):
        if not world.seen_pieces[piece] and layout.names[piece] != NOTHING:
            way = minus(middle(piece_box(layout, piece)), start)
            world.seen_pieces[piece] = piece == world.aimed_piece or (
                in_view(axes, way) and to_furniture(layout, start, way, 1.0)[0] == piece
            )


@rule
def aim(world: Record, layout: Layout, ahead: Vector) -> None:
    """Finds the object or piece straight ahead. With a full hand, the ray ignores objects."""
    world.aimed_piece, world.aimed_distance = to_furniture(layout, eye(world), ahead, REACH)
    world.aimed_object, nearest = NOTHING, REACH
    for thing in range(len(layout.start_pieces) if world.held == NOTHING else 0):
        distance = to_unhidden(layout, eye(world), ahead, object_box(world, thing))
        if distance < nearest:
            world.aimed_object, world.aimed_piece = thing, NOTHING
            world.aimed_distance = nearest = distance


@rule
def in_view(axes: tuple[Vector, Vector, Vector], way: Vector) -> bool:
    return max(abs(dot(way, axes[1])), abs(dot(way, axes[2]))) <= dot(way, axes[0])
