"""Environments whose captions come from their pixels, in place of the simulator's own."""

from dataclasses import dataclass

import numpy as np

from actors.captioners.service import Captioning
from actors.envs.batched import BatchedEnv, Transitions, Wrapper
from actors.settings import CaptionKind


@dataclass(frozen=True)
class CaptionerAccess:
    service: Captioning
    kinds: tuple[CaptionKind, ...]
    frame_size: int


class LearnedCaptions(Wrapper):
    def __init__(self, envs: BatchedEnv, access: CaptionerAccess) -> None:
        super().__init__(envs)
        self._access = access
        self._frames = np.zeros(0, np.uint8)
        self._states = np.full(envs.count, None, object)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        self.envs.reset(indices, seeds)
        self._look(indices)

    def available(self, indices: np.ndarray) -> np.ndarray:
        indices = self.envs.available(indices)
        if self.envs.lockstep:  # those that were resetting have a new state
            self._look(indices)
        return indices

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        transitions = self.envs.step(indices, actions)
        before = self._frames[indices]
        self._look(indices)
        if "transition" not in self._access.kinds or not len(indices):
            return transitions
        clips = np.stack([before, self._frames[indices]], 1)
        return transitions._replace(captions=self._access.service.caption("transition", clips))

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        if "state" not in self._access.kinds:
            return self.envs.captions_for_llm(indices)
        new = [index for index in indices.tolist() if self._states[index] is None]
        if new:
            self._states[new] = self._access.service.caption("state", self._frames[new, None])
        return self._states[indices].tolist()

    def captions_for_policy(self, indices: np.ndarray) -> list[str]:
        if "state" not in self._access.kinds:
            return self.envs.captions_for_policy(indices)
        return self.captions_for_llm(indices)

    def _look(self, indices: np.ndarray) -> None:
        if len(indices):
            frames = self.envs.pictures(indices, self._access.frame_size)
            if not self._frames.size:
                self._frames = np.zeros((self.envs.count, *frames.shape[1:]), np.uint8)
            self._frames[indices], self._states[indices] = frames, None
