"""The order of the symbols in an observation, which the game and the network share."""

RADIUS = 4
CELLS = (2 * RADIUS + 1) ** 2
"""An observation starts with this many cells around the player, row by row."""
