"""Lets a batch of worlds be played in turns, a few at a time, and still be the same worlds."""

from dataclasses import dataclass

import numpy as np

from actors.envs.batched import BatchedEnv, Wrapper, world_seeds


@dataclass(frozen=True)
class Turn:
    """A slice of a batch of `total` worlds: `count` of them, from index `start`."""

    start: int
    count: int
    total: int


class TurnsWorlds(Wrapper):
    """Seeds one turn's envs with the worlds that they would have had in the whole batch."""

    def __init__(self, envs: BatchedEnv, turn: Turn, rng: np.random.Generator) -> None:
        super().__init__(envs)
        seeds = world_seeds(rng, turn.total, unseen=True)
        if envs.lockstep:  # a `VectorEnv` counts up from the upper half of the first seed
            seeds = seeds[0] + (np.arange(turn.total, dtype=np.uint64) << np.uint64(32))
        self._seeds = seeds[turn.start :]

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        self.envs.reset(indices, self._seeds[indices])


@dataclass
class TurnsDraws:
    """A policy's generator that draws for the whole batch, and keeps one turn's share.

    It takes the other turns' worlds to be still playing. So its draws are those of the whole batch
    until the first episode ends.
    """

    rng: np.random.Generator
    turn: Turn

    def integers(self, high: int, size: int | None = None) -> np.ndarray | np.integer:
        if size is None:
            return self.rng.integers(high)
        return self._share(self.rng.integers(high, size=size + self._others), size)

    def random(self, size: int) -> np.ndarray:
        return self._share(self.rng.random(size + self._others), size)

    @property
    def _others(self) -> int:
        return self.turn.total - self.turn.count

    def _share(self, draws: np.ndarray, size: int) -> np.ndarray:
        return draws[self.turn.start : self.turn.start + size]
