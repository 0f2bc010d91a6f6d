"""How an environment tells the network that its symbols or its frames are a view of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from actors.envs.batched import COLOUR_SIZE
from ellm_common.errors import UserCodeError

MAX_TILES = 21
"""More tiles along a side of a colour frame would leave each under three pixels."""
STEPS = ((-1, 0), (1, 0), (0, -1), (0, 1))
"""Left, right, up and down, as a change of column and of row."""


@dataclass(frozen=True)
class GridView:
    """Says that an observation's first symbols, or a frame's tiles, are the cells round the agent.

    They come row by row. The world's rules must be the same when it is turned or mirrored.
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
    picture: Sequence[int] = ()
    """The rows and columns of tiles in a colour frame, if it has the view at its top left."""

    def plain(self) -> dict[str, Any]:
        """Returns the fields as plain JSON values."""
        return {name: np.array(value).tolist() for name, value in vars(self).items()}

    def check(self, levels: Sequence[int], action_count: int) -> None:
        """Raises an error if the view does not fit the environment's spaces.

        Args:
            levels: The number of values of each symbol, or nothing for colour frames.
            action_count: The number of actions.
        """
        for name, value in self.plain().items():
            listed = name in ("moves", "counts", "picture")
            whole = all(type(each) is int for each in (value if type(value) is list else [value]))
            if (listed != (type(value) is list) or not whole) and (name, value) != ("facing", None):
                kind = "a list of whole numbers" if listed else "a whole number"
                raise UserCodeError(f"its grid_view needs {kind} as its {name}, not {value!r:.80}")
        cells = self.rows * self.columns
        facing = [] if self.facing is None else [self.facing]
        others = [*self.counts, *facing]
        if min(self.rows, self.columns) < 1 or cells % 2 == 0:
            problem = "an odd number of rows and of columns, so that the agent is in the middle"
        elif levels and (len(levels) < cells or len({*levels[:cells]}) > 1):
            problem = f"an observation that begins with {cells} symbols of the same range"
        elif len(self.moves) != 4 or len({*self.moves} & {*range(action_count)}) != 4:
            problem = f"four different moves, as action numbers from 0 to {action_count - 1}"
        elif not levels:
            tile_size(self.picture)
            if self.rows <= self.picture[0] and self.columns <= self.picture[1]:
                return
            problem = "a picture with at least as many rows and columns as the view"
        elif len({*others} & {*range(cells, len(levels))}) < len(others):
            problem = "counts and a facing that are different symbols, after its cells"
        elif facing and levels[facing[0]] != len(STEPS):
            problem = "a facing with four values"
        else:
            return
        raise UserCodeError(f"its grid_view needs {problem}; it is {self}")


def tile_size(picture: Sequence[int]) -> tuple[int, int]:
    """Returns a tile's height and width in the learner's colour frame."""
    sides = np.ravel(picture)
    if (
        len(sides) != 2
        or sides.dtype.kind != "i"
        or not 0 < sides.min() <= sides.max() <= MAX_TILES
    ):
        raise UserCodeError(
            f"its grid_view needs a picture of two numbers up to {MAX_TILES}, not {picture!r:.80}"
        )
    return COLOUR_SIZE // int(sides[0]), COLOUR_SIZE // int(sides[1])
