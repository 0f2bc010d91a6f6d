"""The first-person picture: flat-shaded boxes, the aim, and the object in the hand."""

import colorsys
import math
import zlib

import numpy as np

from actors.envs.jit import Record, kernel, rule
from ellm.envs.housekeep.flat import NOTHING, Flat, Layout
from ellm.envs.housekeep.rays import (
    FAR,
    Box,
    Vector,
    camera,
    dot,
    eye,
    minus,
    object_box,
    piece_box,
    to_box,
    to_floor_or_ceiling,
    to_unhidden,
    to_wall,
)

FLOOR, OVERHEAD, WALL, PIECES = range(4)
"""Rows of a palette. After the pieces come the objects."""
_SURFACES = [(150, 120, 90), (235, 235, 230), (205, 200, 190)]
_SCENERY = (110, 130, 150)
_FADING = 0.08
"""How fast the light fades, per metre."""
_LIGHT = (0.8, 1.0, 0.62)
"""The brightness of a face that is normal to x, y and z."""


def palette(flat: Flat) -> np.ndarray:
    """Returns the colours: dull for furniture, by name, and bright for objects, also in grey."""
    pieces = [
        _SCENERY if name == NOTHING else _dull(zlib.crc32(flat.receptacles[name].encode()))
        for name in flat.layout.names
    ]
    hues = np.arange(len(flat.objects)) / len(flat.objects)
    objects = [np.multiply(255, colorsys.hsv_to_rgb(hue, 0.9, 1)) for hue in hues]
    return np.array([*_SURFACES, *pieces, *objects], float)


def _dull(number: int) -> np.ndarray:
    hue, brightness = number % 360 / 360, 0.35 + 0.4 * (number >> 16) / 2**16
    return np.multiply(255, colorsys.hsv_to_rgb(hue, 0.35, brightness))


@kernel
def render(
    worlds: np.ndarray, layout: Layout, colours: np.ndarray, indices: np.ndarray, out: np.ndarray
) -> None:
    """Draws each world's first-person view into a square RGB picture in `out`."""
    size, first_object = out.shape[1], PIECES + len(layout.boxes)
    ways, depths = np.empty((size, size, 3)), np.empty((size, size))
    for row, index in enumerate(indices):
        world, picture = worlds[index], out[row]
        draw_room(world, layout, colours, ways, depths, picture)
        for piece in range(len(layout.boxes)):
            box, colour = piece_box(layout, piece), colours[PIECES + piece]
            draw_box(world, layout, box, False, colour, ways, depths, picture)
        depths[:] = FAR  # what hides an object is for `to_unhidden` to say
        for thing in range(len(layout.start_pieces)):
            if thing != world.held:
                box, colour = object_box(world, thing), colours[first_object + thing]
                draw_box(world, layout, box, True, colour, ways, depths, picture)
        for y in range(size):
            for x in range(size):
                if world.held != NOTHING and min(x, y) >= 0.8 * size:
                    paint(picture[y, x], colours[first_object + world.held], 1.0)
                elif max(abs(2 * x + 1 - size), abs(2 * y + 1 - size)) <= size // 42:
                    paint(picture[y, x], colours[OVERHEAD], 0.0)


@rule
def draw_room(
    world: Record,
    layout: Layout,
    colours: np.ndarray,
    ways: np.ndarray,
    depths: np.ndarray,
    picture: np.ndarray,
) -> None:
    """Draws the walls, floor and ceiling, and fills in each pixel's ray and depth."""
    (ahead, right, up), size = camera(world, layout), len(picture)
    for y in range(size):
        for x in range(size):
            across, above = (2 * x + 1) / size - 1, 1 - (2 * y + 1) / size
            for axis in range(3):
                ways[y, x, axis] = ahead[axis] + across * right[axis] + above * up[axis]
            way = ways[y, x, 0], ways[y, x, 1], ways[y, x, 2]
            limit = to_floor_or_ceiling(eye(world), way)
            depths[y, x] = depth = to_wall(layout, eye(world), way, limit)
            surface = WALL if depth < limit else OVERHEAD if way[1] > 0 else FLOOR
            paint(picture[y, x], colours[surface], 1 / (1 + _FADING * depth))


@rule
def draw_box(
    world: Record,
    layout: Layout,
    box: Box,
    is_object: bool,
    colour: np.ndarray,
    ways: np.ndarray,
    depths: np.ndarray,
    picture: np.ndarray,
) -> None:
    start = eye(world)
    left, top, right, bottom = outline(start, camera(world, layout), box, len(picture))
    for y in range(top, bottom):
        for x in range(left, right):
            way = ways[y, x, 0], ways[y, x, 1], ways[y, x, 2]
            depth = to_unhidden(layout, start, way, box) if is_object else to_box(start, way, box)
            if depth < depths[y, x]:
                depths[y, x] = depth
                light = _LIGHT[face(start, way, depth, box)] / (1 + _FADING * depth)
                paint(picture[y, x], colour, light)


@rule
def outline(
    start: Vector, axes: tuple[Vector, Vector, Vector], box: Box, size: int
) -> tuple[int, int, int, int]:
    """Returns the pixel bounds of a box in the picture: left, top, right and bottom."""
    left = top = FAR
    right = bottom = -FAR
    behind = 0
    for corner in range(8):
        way = minus((box[corner & 1][0], box[corner >> 1 & 1][1], box[corner >> 2][2]), start)
        depth = dot(way, axes[0])
        if depth < 1e-3:
            behind += 1
            continue
        x = size * (1 + dot(way, axes[1]) / depth) / 2
        y = size * (1 - dot(way, axes[2]) / depth) / 2
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    if behind:
        return (0, 0, 0, 0) if behind == 8 else (0, 0, size, size)
    return (
        max(0, int(left)),
        max(0, int(top)),
        min(size, math.ceil(right)),
        min(size, math.ceil(bottom)),
    )


@rule
def face(start: Vector, way: Vector, depth: float, box: Box) -> int:
    """Returns the axis that is normal to the face through which the ray entered the box."""
    for axis in range(2):
        at = start[axis] + depth * way[axis]
        if min(abs(at - box[0][axis]), abs(at - box[1][axis])) < 1e-6:
            return axis
    return 2


@rule
def paint(pixel: np.ndarray, colour: np.ndarray, light: float) -> None:
    for channel in range(3):
        pixel[channel] = int(colour[channel] * light)
