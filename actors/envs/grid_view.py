"""How an environment tells the network that its symbols are a view of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ellm_common.errors import UserCodeError

STEPS = ((-1, 0), (1, 0), (0, -1), (0, 1))
"""Left, right, up and down, as a change of column and of row."""


@dataclass(frozen=True)
class GridView:
    """Says that an observation's first symbols are the cells round the agent, row by row.

    The world's rules must be the same when it is turned or mirrored.
    """

    rows: int
    """The view's height: odd, with the agent in the middle."""
    columns: int
    """The view's width, also odd."""
    moves: Sequence[int]
    """The actions that step left, right, up and down, counted from 0."""
    facing: int | None = None
    """The index of the symbol for the agent's heading: 0 left, 1 right, 2 up, 3 down."""
    counts: Sequence[int] = ()
    """The indices of the symbols that are amounts."""

    def plain(self) -> dict[str, Any]:
        """Returns the fields as plain JSON values."""
        return {name: np.array(value).tolist() for name, value in vars(self).items()}

    def check(self, levels: Sequence[int], action_count: int) -> None:
        """Raises an error if the view does not fit the environment's spaces.

        Args:
            levels: The number of values of each symbol.
            action_count: The number of actions.
        """
        for name, value in self.plain().items():
            listed = name in ("moves", "counts")
            whole = all(type(each) is int for each in (value if type(value) is list else [value]))
            if (listed != (type(value) is list) or not whole) and (name, value) != ("facing", None):
                kind = "a list of whole numbers" if listed else "a whole number"
                raise UserCodeError(f"its grid_view needs {kind} as its {name}, not {value!r:.80}")
        cells = self.rows * self.columns
        facing = [] if self.facing is None else [self.facing]
        others = [*self.counts, *facing]
        if min(self.rows, self.columns) < 1 or cells % 2 == 0:
            problem = "an odd number of rows and of columns, so that the agent is in the middle"
        elif len(levels) < cells or len({*levels[:cells]}) > 1:
            problem = f"an observation that begins with {cells} symbols of the same range"
        elif len(self.moves) != 4 or len({*self.moves} & {*range(action_count)}) != 4:
            problem = f"four different moves, as action numbers from 0 to {action_count - 1}"
        elif len({*others} & {*range(cells, len(levels))}) < len(others):
            problem = "counts and a facing that are different symbols, after its cells"
        elif facing and levels[facing[0]] != len(STEPS):
            problem = "a facing with four values"
        else:
            return
        raise UserCodeError(f"its grid_view needs {problem}; it is {self}")
