"""Means over seeds with bootstrap intervals, and learning curves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap

RESAMPLES = 2000
CURVE_POINTS = 40
EPISODES_PER_POINT = 20
WINDOW = 100
"""Episodes in the moving average that says when a level is reached."""


class Estimate(NamedTuple):
    """A mean and its confidence interval, whose ends are NaN if there is only one seed."""

    mean: float
    low: float
    high: float


class Curve(NamedTuple):
    steps: np.ndarray
    estimates: list[Estimate]


def estimate(values: Sequence[float] | np.ndarray) -> Estimate:
    """Returns the mean of one value for each seed, with its 95% percentile bootstrap interval."""
    known = np.sort(np.array(values, float))
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else np.nan, np.nan, np.nan)
    found = bootstrap([known], np.mean, n_resamples=RESAMPLES, method="percentile", rng=0)
    low, high = found.confidence_interval
    return Estimate(float(known.mean()), float(low), float(high))


def curve(seeds: Sequence[tuple[Sequence[float], Sequence[float]]], steps: int) -> Curve:
    """Computes a learning curve, given each seed's episodes as their end steps and values."""
    points = min(CURVE_POINTS, max(1, min(len(ends) for ends, _ in seeds) // EPISODES_PER_POINT))
    edges = np.linspace(0, steps, points + 1)
    means = []
    for ends, values in seeds:
        counts = np.histogram(ends, edges)[0]
        sums = np.histogram(ends, edges, weights=np.asarray(values, float))[0]
        means.append(np.divide(sums, counts, out=np.full(points, np.nan), where=counts > 0))
    return Curve((edges[:-1] + edges[1:]) / 2, [estimate(each) for each in np.transpose(means)])


def steps_to_reach(level: float, ends: Sequence[float], values: Sequence[float]) -> float:
    """Returns when the moving average first reaches the level, or NaN if it never does."""
    sums = np.cumsum([0, *values])
    reached = np.flatnonzero(sums[WINDOW:] - sums[:-WINDOW] >= level * WINDOW)
    return float(ends[reached[0] + WINDOW - 1]) if len(reached) else np.nan
