"""Crafter as the goal loop sees it: an engine and its captioners."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete

from actors.envs.base import Episode, Transitions
from actors.envs.crafter.actions import ALIASES, BUILD_VERBS, PAPER_ACTIONS, THING_VERBS, TOOLS
from actors.envs.crafter.captions import COVERING_CAPTIONS, TransitionCaptioner, caption_states
from actors.envs.crafter.engine import create_engine
from actors.envs.crafter.names import ACHIEVEMENTS
from actors.envs.crafter.observation import FRAME_SIZE, FRAME_STACK, frame_space, observation_space
from actors.envs.crafter.oracle import Oracle
from actors.envs.crafter.wordings import ACHIEVEMENT_GOALS, REWORDINGS
from actors.settings import EnvSettings
from llm_service.strategies import Vocabulary

PICTURE_SIZE = 9 * 24


class CaptionedCrafter:
    vocabulary = Vocabulary(
        thing_verbs=THING_VERBS,
        build_verbs=BUILD_VERBS,
        buildables=("stone", "crafting table", "furnace", "plant", *TOOLS),
        materials=("plant", "wood", "stone", "coal", "iron", "diamond"),
        stations=("crafting table",),
        bare_actions=("sleep", "do nothing"),
    )
    all_goals: Sequence[str] = PAPER_ACTIONS
    aliases: Mapping[str, str] = ALIASES
    achievement_goals: Mapping[str, Sequence[str]] = ACHIEVEMENT_GOALS
    rewordings: Mapping[str, Sequence[str]] = REWORDINGS
    covering_captions: Sequence[str] = COVERING_CAPTIONS

    def __init__(self, settings: EnvSettings, count: int) -> None:
        self.count = count
        self._engine = create_engine(settings.engine, count, settings.rules)
        self._pixels = settings.observation == "pixels"
        self.observation_space: MultiDiscrete | Box = (
            frame_space() if self._pixels else observation_space()
        )
        self.history = FRAME_STACK if self._pixels else 1
        self.action_names: Sequence[str] = self._engine.action_names
        self._captioner = TransitionCaptioner(settings.rules, settings.success)
        self.caption_actions: Sequence[int | None] = list(
            map(self._captioner.action_for, self.all_goals)
        )
        self._oracle = Oracle(self._engine.rules)
        self._returns = np.zeros(count)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        self._engine.reset(indices, seeds)
        self._returns[indices] = 0

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        before = self._symbols(indices)
        self._engine.step(indices, actions)
        status = self._engine.status[indices]
        self._returns[indices] += status["reward"]
        captions = self._captioner(before, actions, status["outcome"])
        return Transitions(captions, status["terminated"], status["truncated"])

    def observe(self, indices: np.ndarray) -> np.ndarray:
        return self._engine.frames(indices, FRAME_SIZE) if self._pixels else self._symbols(indices)

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        return caption_states(self._symbols(indices), all_needs=False)

    def captions_for_policy(self, indices: np.ndarray) -> list[str]:
        return caption_states(self._symbols(indices), all_needs=True)

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        return self._oracle(self._symbols(indices))

    def verdicts(self, indices: np.ndarray) -> np.ndarray:
        return self._oracle.verdicts(self._symbols(indices))

    def picture(self, index: int) -> np.ndarray:
        return self._engine.render(index, PICTURE_SIZE)

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        """In the format of `crafter.Recorder`."""
        keys = [f"achievement_{name}" for name in ACHIEVEMENTS]
        return [
            {
                "length": int(status["length"]),
                "reward": round(float(reward), 1),
                **dict(zip(keys, status["achievements"].tolist(), strict=True)),
            }
            for status, reward in zip(
                self._engine.status[indices], self._returns[indices], strict=True
            )
        ]

    def _symbols(self, indices: np.ndarray) -> np.ndarray:
        return self._engine.observations[indices]
