"""A downstream task for Crafter: gather wood, and then drink.

From this folder: ellm transfer RUN --task own_task:WoodThenWater --set transfer.options.trees=3
"""

import ellm


class WoodThenWater(ellm.Task):
    class Options(ellm.Options):
        trees: int = 2

    def __init__(self, environment: ellm.Environment) -> None:
        super().__init__(environment)
        self.subgoals = ["chop tree"] * self.options.trees + ["drink water"]
