"""For `ellm check`: whether an environment's moves shift its view as its `grid_view` says."""

import numpy as np

from actors.envs.batched import BatchedEnv, world_seeds
from actors.envs.grid_view import STEPS, GridView, tile_size

TRIES = 400
SHADE = 16
"""Tiles are told apart by their mean colour, in steps of this size."""
LEAST_SHARE = 0.1
"""The least share of a move's changes to the view that must be shifts in its direction.

It is low because the way may be blocked while something else moves.
"""


def doubtful_moves(envs: BatchedEnv, view: GridView) -> list[int]:
    """Returns the moves that hardly ever shift the view as declared. `envs` has one world."""
    rng, one, over = np.random.default_rng(0), np.arange(1), True
    shifted, changed = np.zeros((2, len(STEPS)))
    beside = np.ones((view.rows, view.columns), bool)
    beside[view.rows // 2, view.columns // 2] = False  # the agent, which does not shift

    def cells() -> np.ndarray:
        [seen] = envs.observe(one)
        if seen.ndim == 1:
            return seen[: view.rows * view.columns].reshape(view.rows, -1).copy()
        height, width = tile_size(view.picture)
        tiles = seen[: view.rows * height, : view.columns * width]
        colours = tiles.reshape(view.rows, height, view.columns, width, -1).mean((1, 3))
        return colours // SHADE @ [256**2, 256, 1]

    for way in rng.integers(len(STEPS), size=TRIES):
        if over:
            envs.reset(one, world_seeds(rng, 1))
        before = cells()
        step = envs.step(one, np.array([view.moves[way]]))
        over = bool(step.terminated[0] or step.truncated[0])
        if over:
            continue
        after = cells()
        differing = ((after != before) & beside).sum()
        if differing > 0:
            right, down = STEPS[way]
            wrong = _overlap(before, right, down) != _overlap(after, -right, -down)
            wrong &= _overlap(beside, right, down) & _overlap(beside, -right, -down)
            changed[way] += 1
            shifted[way] += 2 * wrong.sum() < differing
    return [
        view.moves[way] for way in range(len(STEPS)) if shifted[way] < LEAST_SHARE * changed[way]
    ]


def _overlap(cells: np.ndarray, right: int, down: int) -> np.ndarray:
    """Returns the cells that stay in view after a step of `right` and `down`."""
    rows, columns = cells.shape
    return cells[max(down, 0) : rows + min(down, 0), max(right, 0) : columns + min(right, 0)]
