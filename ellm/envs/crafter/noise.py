"""Planar slices of 3D OpenSimplex noise, from which Crafter's terrain is cut.

The noise is a sum of small round kernels, one on each point of a skewed lattice, each tilted
along a pseudo-random gradient. The `opensimplex` package searches for the kernels near every
sample. For a whole grid it is much faster to visit each kernel once and add it to the cells
that it covers.
"""

import math

import numpy as np
from opensimplex.constants import GRADIENTS3, NORM_CONSTANT3

from actors.envs.jit import rule

PERIOD = 256
"""The length of the permutation that picks the gradients."""

_GRADIENTS = GRADIENTS3.reshape(-1, 3) / NORM_CONSTANT3
_RADIUS_SQUARED = 2.0
_RADIUS = math.sqrt(_RADIUS_SQUARED)


@rule
def add_noise(
    grid: np.ndarray,
    permutation: np.ndarray,
    z: float,
    x_scale: float,
    y_scale: float,
    weight: float,
) -> None:
    """Adds `weight * noise(x / x_scale, y / y_scale, z)` to every `grid[x, y]`."""
    width, height = (grid.shape[0] - 1) / x_scale, (grid.shape[1] - 1) / y_scale
    # Lattice point (i, j, k) lies at (i, j, k) + (i + j + k) / 3. So x - z = i - k, likewise y.
    for a in range(int(-z - 2 * _RADIUS), int(width - z + 2 * _RADIUS) + 2):
        for b in range(int(-z - 2 * _RADIUS) - 1, int(height - z + 2 * _RADIUS) + 2):
            lowest = math.ceil((z - _RADIUS - (a + b) / 3) / 2)
            highest = math.floor((z + _RADIUS - (a + b) / 3) / 2)
            for k in range(lowest, highest + 1):
                centre_z = 2 * k + (a + b) / 3
                pick = permutation[(a + k) % PERIOD]
                pick = permutation[(pick + b + k) % PERIOD]
                pick = permutation[(pick + k) % PERIOD] % len(_GRADIENTS)
                x, y, dz = a + centre_z, b + centre_z, z - centre_z
                _add_kernel(grid, x, y, dz, pick, x_scale, y_scale, weight)


@rule
def _add_kernel(
    grid: np.ndarray,
    centre_x: float,
    centre_y: float,
    dz: float,
    gradient: int,
    x_scale: float,
    y_scale: float,
    weight: float,
) -> None:
    reach = math.sqrt(max(0.0, _RADIUS_SQUARED - dz * dz))
    x_from, x_to = _cells(centre_x, reach, x_scale, grid.shape[0])
    y_from, y_to = _cells(centre_y, reach, y_scale, grid.shape[1])
    x_step, y_step = 1 / x_scale, 1 / y_scale
    y_slope = weight * _GRADIENTS[gradient, 1]
    for x in range(x_from, x_to):
        dx = x * x_step - centre_x
        room = reach * reach - dx * dx
        tilt = weight * (_GRADIENTS[gradient, 0] * dx + _GRADIENTS[gradient, 2] * dz)
        for y in range(y_from, y_to):
            dy = y * y_step - centre_y
            falloff = max(0.0, room - dy * dy) ** 2
            grid[np.uint64(x), np.uint64(y)] += falloff * falloff * (tilt + y_slope * dy)


@rule
def _cells(centre: float, reach: float, scale: float, count: int) -> tuple[int, int]:
    first, last = math.ceil((centre - reach) * scale), math.floor((centre + reach) * scale)
    return max(0, first), min(count, last + 1)
