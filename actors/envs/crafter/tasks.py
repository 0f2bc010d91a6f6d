"""The paper's downstream tasks. They use strict success, pay once, and end the episode."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from actors.envs.base import Episode, Transitions
from actors.envs.crafter.actions import ALIASES, PAPER_ACTIONS
from actors.envs.crafter.captioned import CaptionedCrafter
from actors.envs.crafter.names import ACHIEVEMENTS, DX, DY, PLANT, RIPE_PLANT
from actors.envs.crafter.observation import FACING, INVENTORY, VIEW_WIDTH
from actors.envs.crafter.rules import RuleSet
from actors.settings import EnvSettings

DEFORESTATION_TREES = 5

_OFFSETS = np.array(DX) + VIEW_WIDTH * np.array(DY)
"""From a cell of the view to its neighbour, in each direction."""


class Step(NamedTuple):
    """What a task is judged on."""

    before: np.ndarray
    deeds: np.ndarray
    """The transition captions."""
    achievements: np.ndarray
    last_subgoal: np.ndarray
    """Whether the step completed the subgoals, in their order."""


@dataclass(frozen=True)
class Task:
    subgoals: tuple[str, ...]
    solved: Callable[[Step], np.ndarray] | None
    """None for the game's own reward."""


def tasks(rules: RuleSet) -> dict[str, Task]:
    table = ("chop tree",) * rules.table_wood + ("place crafting table",)
    return {
        "place_crafting_table": Task(table, _achieved("place_table")),
        "attack_cow": Task(("eat cow",), _achieved("eat_cow")),
        "make_wood_sword": Task(
            ("chop tree", *table, "make wood sword"), _achieved("make_wood_sword")
        ),
        "mine_stone": Task(
            ("chop tree", *table, "make wood pickaxe", "mine stone"), _achieved("collect_stone")
        ),
        "deforestation": Task(
            ("chop tree",) * DEFORESTATION_TREES, _achieved("collect_wood", DEFORESTATION_TREES)
        ),
        "plant_row": Task(("chop grass", "place plant") * 2, _planted_beside_a_plant),
        "gardening": Task(
            ("chop grass", "chop tree", "place plant"), lambda step: step.last_subgoal
        ),
        "game_score": Task((), None),
    }


def _achieved(name: str, times: int = 1) -> Callable[[Step], np.ndarray]:
    return lambda step: step.achievements[:, ACHIEVEMENTS.index(name)] >= times


def _planted_beside_a_plant(step: Step) -> np.ndarray:
    faced = INVENTORY // 2 + _OFFSETS[step.before[:, FACING]]
    neighbours = np.take_along_axis(step.before, faced[:, None] + _OFFSETS, axis=1)
    return (step.deeds == "place plant") & np.isin(neighbours, (PLANT, RIPE_PLANT)).any(1)


class CrafterTask(CaptionedCrafter):
    def __init__(self, settings: EnvSettings, count: int, task: str) -> None:
        super().__init__(settings.model_copy(update={"success": "strict"}), count)
        self._task = tasks(self._engine.rules)[task]
        self._subgoals = np.array(self._task.subgoals or [None])
        meanings = np.array([ALIASES.get(name, name) for name in PAPER_ACTIONS], object)
        self._names = self._subgoals[:, None] == meanings
        self._stage = np.zeros(count, int)
        """Each world's current subgoal. After the last, if that did not solve it, the first."""
        self._solved = np.zeros(count, bool)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        super().reset(indices, seeds)
        self._stage[indices] = 0

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        before = self._symbols(indices)
        transitions = super().step(indices, actions)
        status = self._engine.status[indices]
        if self._task.solved is None:
            return transitions._replace(rewards=status["reward"])

        deeds = np.array([ALIASES.get(each, each) for each in transitions.captions], object)
        stage = self._stage[indices] + (deeds == self._subgoals[self._stage[indices]])
        self._stage[indices] = stage % len(self._subgoals)
        step = Step(before, deeds, status["achievements"], stage == len(self._subgoals))
        self._solved[indices] = solved = self._task.solved(step)
        return Transitions(
            transitions.captions,
            terminated=transitions.terminated | solved,
            truncated=transitions.truncated & ~solved,
            rewards=solved.astype(float),
        )

    def subgoals(self, indices: np.ndarray) -> np.ndarray:
        return self._names[self._stage[indices]]

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        episodes = super().episodes(indices)
        if self._task.solved is not None:
            for episode, solved in zip(episodes, self._solved[indices].tolist(), strict=True):
                episode["success"] = int(solved)
        return episodes
