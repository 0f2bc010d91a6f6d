"""Draws the fast engine's worlds as `crafter` would, pixel for pixel but for the night's noise."""

import numpy as np

from actors.envs.jit import Record, kernel, rule
from ellm.envs.crafter.artwork import ASLEEP, artwork
from ellm.envs.crafter.names import PLAYER
from ellm.envs.crafter.observation import VIEW_HEIGHT, VIEW_WIDTH, symbol_at
from ellm.envs.crafter.state import PLAYER_SLOT, daylight, material_at, occupant_at, scramble

NIGHT_TINT, SLEEP_TINT = (0, 16, 64), (0, 0, 16)
NIGHT_SATURATION = 0.4
NOISE_BELOW_DAYLIGHT = 0.5
NOISE_LOW, NOISE_HIGH = 32, 127


def draw_pictures(worlds: np.ndarray, indices: np.ndarray, size: int) -> np.ndarray:
    pictures = np.zeros((len(indices), size, size, 3), np.uint8)
    _draw_all(worlds, indices, *artwork(size), pictures)
    return pictures


def draw_frames(worlds: np.ndarray, indices: np.ndarray, size: int) -> np.ndarray:
    frames = np.empty((len(indices), size, size), np.uint8)
    _make_grey(draw_pictures(worlds, indices, size).reshape(-1, 3), frames.reshape(-1))
    return frames


@kernel
def _draw_all(
    worlds: np.ndarray,
    indices: np.ndarray,
    cells: np.ndarray,
    items: np.ndarray,
    vignette: np.ndarray,
    pictures: np.ndarray,
) -> None:
    border = pictures.shape[1] % VIEW_WIDTH // 2
    for position, index in enumerate(indices):
        canvas = pictures[position, border:, border:]
        _draw_view(worlds[index], cells, canvas)
        _light(worlds[index], vignette, canvas)
        for item, count in enumerate(worlds[index].inventory):
            _paste(items[item, count], VIEW_HEIGHT + item // VIEW_WIDTH, item % VIEW_WIDTH, canvas)


@kernel
def _make_grey(colours: np.ndarray, greys: np.ndarray) -> None:
    for index in range(len(greys)):
        greys[index] = _luma(colours[index, 0], colours[index, 1], colours[index, 2])


@rule
def _draw_view(world: Record, cells: np.ndarray, canvas: np.ndarray) -> None:
    player = world.entities[PLAYER_SLOT]
    for row in range(VIEW_HEIGHT):
        for column in range(VIEW_WIDTH):
            x, y = player.x + column - VIEW_WIDTH // 2, player.y + row - VIEW_HEIGHT // 2
            symbol, pose = symbol_at(world, x, y), world.entities[occupant_at(world, x, y)].facing
            if symbol == PLAYER and world.sleeping:
                pose = ASLEEP
            _paste(cells[material_at(world, x, y), symbol, pose], row, column, canvas)


@rule
def _paste(tile: np.ndarray, row: int, column: int, canvas: np.ndarray) -> None:
    unit = len(tile)
    for y in range(unit):
        for x in range(unit):
            for channel in range(3):
                canvas[row * unit + y, column * unit + x, channel] = tile[y, x, channel]


@rule
def _light(world: Record, vignette: np.ndarray, canvas: np.ndarray) -> None:
    """Applies night and sleep tints, with `crafter`'s order of arithmetic and Pillow's rounding."""
    light = daylight(world)
    darkness = max(0.0, 2 * (NOISE_BELOW_DAYLIGHT - light))
    for y in range(vignette.shape[0]):
        for x in range(vignette.shape[1]):
            pixel, veil = canvas[y, x], darkness * vignette[y, x]
            noise = veil * _noise(world, y * vignette.shape[1] + x) if veil else 0.0
            night = (
                int((1 - veil) * pixel[0] + noise),
                int((1 - veil) * pixel[1] + noise),
                int((1 - veil) * pixel[2] + noise),
            )
            grey = _luma(night[0], night[1], night[2])
            for channel in range(3):
                tinted = 0.5 * _fade(night[channel], grey) + 0.5 * NIGHT_TINT[channel]
                pixel[channel] = int(light * pixel[channel] + (1 - light) * tinted)
            if world.sleeping:
                grey = _luma(pixel[0], pixel[1], pixel[2])
                for channel in range(3):
                    pixel[channel] = (grey + SLEEP_TINT[channel]) // 2


@rule
def _noise(world: Record, pixel: int) -> float:
    """Returns a pixel's night noise, hashed from the world's random state without advancing it."""
    draw = scramble(world.random_state ^ np.uint64((np.int64(world.time) << 32) + pixel + 1))
    return NOISE_LOW + (NOISE_HIGH - NOISE_LOW) * draw


@rule
def _fade(value: int, grey: int) -> int:
    return int(np.float32(grey) + np.float32(NIGHT_SATURATION) * np.float32(value - grey))


@rule
def _luma(red: int, green: int, blue: int) -> int:
    """Converts a colour to grey by ITU-R 601, in Pillow's fixed point."""
    scaled = 19595 * np.int64(red) + 38470 * np.int64(green) + 7471 * np.int64(blue)
    return int((scaled + 2**15) >> 16)
