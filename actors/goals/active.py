"""The goals that hold before a step."""

from typing import NamedTuple

import numpy as np


class ActiveGoals(NamedTuple):
    """The goals of the environments that are about to act, as rows of ids."""

    indices: np.ndarray
    suggested: np.ndarray
    goals: np.ndarray
    """Those that the novelty filter has left."""
