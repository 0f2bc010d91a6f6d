"""A batch of copies of one flat."""

import numpy as np

from actors.envs.batched import FRAME_SIZE, frame_space
from ellm.envs.housekeep import observation, rules, view
from ellm.envs.housekeep.flat import NOTHING, Flat
from ellm.envs.housekeep.routes import lay_routes
from ellm.envs.housekeep.state import ACTIONS, MAX_STEPS, WORLD

PICTURE_SIZE = 216
_GREY = np.array([0.299, 0.587, 0.114], np.float32)


class Simulator:
    """Simulates copies of one flat. It is deterministic: the actions decide an episode."""

    def __init__(self, flat: Flat, count: int, *, pixels: bool) -> None:
        self.flat = flat
        self.worlds = np.zeros(count, WORLD)
        self.observation_space = frame_space() if pixels else observation.observation_space(flat)
        self._pixels = pixels
        self._palette = view.palette(flat)
        self.reset(np.arange(count))

    def reset(self, indices: np.ndarray) -> None:
        self.worlds[indices] = 0
        rules.reset(self.worlds, self.flat.layout, indices.astype(np.int64))

    def step(self, indices: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Steps these worlds, and returns which are now tidy, and which others ran out of time."""
        valid = actions.dtype.kind in "iu" and ((actions >= 0) & (actions < len(ACTIONS))).all()
        if not valid or actions.shape != indices.shape:
            raise ValueError(
                f"expected {len(indices)} actions below {len(ACTIONS)}, got {actions!r}"
            )
        rules.step(self.worlds, self.flat.layout, *np.array([indices, actions], np.int64))
        tidy = np.asarray(self.in_place(indices).all(1))
        return tidy, ~tidy & (self.worlds["length"][indices] >= MAX_STEPS)

    def in_place(self, indices: np.ndarray) -> np.ndarray:
        """Tells, for each object, whether it is where the human annotations say it belongs."""
        objects = np.arange(len(self.flat.objects))
        pieces = self.worlds["pieces"][indices, : len(objects)]
        return (pieces != NOTHING) & self.flat.belongs[objects, pieces]

    def observe(self, indices: np.ndarray) -> np.ndarray:
        if self._pixels:
            return (self.render(indices, FRAME_SIZE) @ _GREY).round().astype(np.uint8)
        out = np.zeros((len(indices), *self.observation_space.shape), np.uint8)
        routes, rows = lay_routes(self.flat), indices.astype(np.int64)
        observation.observe(self.worlds, self.flat.layout, routes, rows, out)
        return out

    def point_out(self, indices: np.ndarray, observations: np.ndarray, wanted: np.ndarray) -> None:
        """Fills in the nearest target of the `wanted` deeds."""
        wanted = wanted.reshape(-1, len(self.flat.objects), 1 + len(self.flat.receptacles))
        routes, rows = lay_routes(self.flat), indices.astype(np.int64)
        observation.point_out(self.worlds, self.flat.layout, routes, rows, wanted, observations)

    def render(self, indices: np.ndarray, size: int = PICTURE_SIZE) -> np.ndarray:
        out = np.empty((len(indices), size, size, 3), np.uint8)
        view.render(self.worlds, self.flat.layout, self._palette, indices.astype(np.int64), out)
        return out
