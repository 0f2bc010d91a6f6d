"""Crafter as the goal loop sees it: an engine and its captioners."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from actors.envs.batched import (
    COLOUR_SIZE,
    FRAME_SIZE,
    BatchedEnv,
    Transitions,
    colour_space,
    frame_space,
)
from actors.envs.episodes import ACHIEVEMENT, Episode
from ellm.envs.crafter.actions import ALIASES, PAPER_ACTIONS
from ellm.envs.crafter.captions import COVERING_CAPTIONS, TransitionCaptioner, caption_states
from ellm.envs.crafter.engine import create_engine
from ellm.envs.crafter.names import ACHIEVEMENTS, Outcome
from ellm.envs.crafter.observation import observation_space
from ellm.envs.crafter.oracle import Oracle
from ellm.envs.crafter.settings import Options
from ellm.envs.crafter.wordings import ACHIEVEMENT_GOALS, REWORDINGS

PICTURE_SIZE = 9 * 24


class BatchedCrafter(BatchedEnv):
    deeds = PAPER_ACTIONS
    aliases = ALIASES
    achievement_goals = ACHIEVEMENT_GOALS
    rewordings = REWORDINGS
    covering_captions = COVERING_CAPTIONS

    def __init__(self, options: Options, observation: str, count: int, *, pays: bool) -> None:
        self.count = count
        self._pays = pays
        self.engine = create_engine(options.engine, count, options.rules)
        observations: dict[str, tuple[Any, Callable[[np.ndarray], np.ndarray]]] = {
            "symbols": (observation_space(), self._symbols),
            "pixels": (frame_space(), partial(self.engine.frames, size=FRAME_SIZE)),
            "colour": (colour_space(), partial(self.engine.pictures, size=COLOUR_SIZE)),
        }
        self.observation_space, self._observe = observations[observation]
        self.follows_gymnasium = observation == "symbols"
        self.action_count = len(self.engine.action_names)
        self._captioner = TransitionCaptioner(options.rules, options.success)
        self.caption_actions = list(map(self._captioner.action_for, self.deeds))
        self._oracle = Oracle(self.engine.rules)
        self._returns = np.zeros(count)
        self._outcomes = np.full(count, Outcome.NOTHING)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        self.engine.reset(indices, seeds)
        self._returns[indices] = 0

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        self.before = self._symbols(indices)
        self.engine.step(indices, actions)
        status = self.engine.status[indices]
        self._returns[indices] += status["reward"]
        self._outcomes[indices] = status["outcome"]
        captions = self._captioner(self.before, actions, status["outcome"])
        rewards = status["reward"] if self._pays else None
        return Transitions(captions, status["terminated"], status["truncated"], rewards)

    def succeeded(self, indices: np.ndarray) -> np.ndarray:
        outcomes = self._outcomes[indices]
        return (outcomes == Outcome.EFFECT) | (outcomes == Outcome.KILL)

    def observe(self, indices: np.ndarray) -> np.ndarray:
        return self._observe(indices)

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        return caption_states(self._symbols(indices), all_needs=False)

    def captions_for_policy(self, indices: np.ndarray) -> list[str]:
        return caption_states(self._symbols(indices), all_needs=True)

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        return self._oracle(self._symbols(indices))

    def verdicts(self, indices: np.ndarray) -> np.ndarray:
        return self._oracle.verdicts(self._symbols(indices))

    def picture(self, index: int) -> np.ndarray:
        return self.engine.render(index, PICTURE_SIZE)

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        return self.engine.pictures(indices, size)

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        """Returns each world's episode so far, in the format of `crafter.Recorder`."""
        keys = [ACHIEVEMENT + name for name in ACHIEVEMENTS]
        return [
            {
                "length": int(status["length"]),
                "reward": round(float(reward), 1),
                **dict(zip(keys, status["achievements"].tolist(), strict=True)),
            }
            for status, reward in zip(
                self.engine.status[indices], self._returns[indices], strict=True
            )
        ]

    def _symbols(self, indices: np.ndarray) -> np.ndarray:
        return self.engine.observations[indices]
