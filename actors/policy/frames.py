"""Gives the policy each environment's latest few observations."""

import numpy as np


class FrameStack:
    """Stacks frames. An episode's first frame fills the stack, and a depth of 1 adds no axis."""

    def __init__(self, env_count: int, depth: int, frame_shape: tuple[int, ...]) -> None:
        self._depth = depth
        self._stacks = np.zeros((env_count, depth, *frame_shape), np.uint8)
        self._empty = np.ones(env_count, bool)

    def push(self, indices: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Adds a frame for each environment, and returns their stacks, oldest frame first."""
        if self._depth == 1:
            return frames
        stacks = np.concatenate([self._stacks[indices, 1:], frames[:, None]], axis=1)
        stacks[self._empty[indices]] = frames[self._empty[indices], None]
        self._stacks[indices], self._empty[indices] = stacks, False
        return stacks

    def newest(self, stacks: np.ndarray) -> np.ndarray:
        return stacks if self._depth == 1 else stacks[:, -1].copy()

    def reset(self, indices: np.ndarray) -> None:
        self._empty[indices] = True
