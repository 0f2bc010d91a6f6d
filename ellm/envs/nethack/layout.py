"""The order of the symbols in an observation, which the game and the network share."""

RADIUS = 4
CELLS = (2 * RADIUS + 1) ** 2
"""An observation starts with this many cells around the player, row by row."""
LANDMARK_COUNT = 4
BEARINGS = slice(CELLS + 1, CELLS + 1 + 2 * LANDMARK_COUNT)
"""After what is underfoot: how far down, and how far right, the nearest of each landmark is."""
OFFSETS = (-12, -6, -3, -2, -1, 0, 1, 2, 3, 6, 12)
"""The rough offset in cells for a bearing of 1, 2 and so on. 0 means it is not shown."""
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1))
"""Each move's offset down and right, in the order of NLE's actions."""
