"""The paper's downstream tasks. They use strict success, pay once, and end the episode."""

import numpy as np

from actors.envs.environment import Environment
from actors.envs.task import Task, TaskStep
from ellm.envs.crafter.names import ACHIEVEMENTS, DX, DY, PLANT, RIPE_PLANT
from ellm.envs.crafter.observation import FACING, INVENTORY, VIEW_WIDTH
from ellm.envs.crafter.rules import RULE_SETS

_OFFSETS = np.array(DX) + VIEW_WIDTH * np.array(DY)
"""The offset from a cell of the flattened view to its neighbour in each direction."""


class _Achievement(Task):
    name: str
    times = 1

    def solved(self, step: TaskStep) -> np.ndarray:
        counts = step.envs.engine.status["achievements"][step.indices]
        return counts[:, ACHIEVEMENTS.index(self.name)] >= self.times


class _WithTable(_Achievement):
    then: tuple[str, ...] = ()
    """The subgoals after the table is placed. If there are any, they need one more wood."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        wood = RULE_SETS[environment.options.rules].table_wood + bool(self.then)
        self.subgoals = (*["chop tree"] * wood, "place crafting table", *self.then)


class PlaceCraftingTable(_WithTable):
    name = "place_table"


class MakeWoodSword(_WithTable):
    name, then = "make_wood_sword", ("make wood sword",)


class MineStone(_WithTable):
    name, then = "collect_stone", ("make wood pickaxe", "mine stone")


class AttackCow(_Achievement):
    name, subgoals = "eat_cow", ("eat cow",)


class Deforestation(_Achievement):
    name, times, subgoals = "collect_wood", 5, ("chop tree",) * 5


class Gardening(Task):
    subgoals = ("chop grass", "chop tree", "place plant")


class PlantRow(Task):
    subgoals = ("chop grass", "place plant") * 2

    def solved(self, step: TaskStep) -> np.ndarray:
        faced = INVENTORY // 2 + _OFFSETS[step.envs.before[:, FACING]]
        neighbours = np.take_along_axis(step.envs.before, faced[:, None] + _OFFSETS, axis=1)
        return (step.captions == "place plant") & np.isin(neighbours, (PLANT, RIPE_PLANT)).any(1)
