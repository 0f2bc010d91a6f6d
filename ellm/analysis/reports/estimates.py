"""Means and differences over seeds, with their intervals, and learning curves."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
FEWEST_SEEDS = 3
"""Fewer seeds get no interval."""
CURVE_POINTS = 40
EPISODES_PER_POINT = 20
WINDOW = 100
"""Episodes in the moving average that says when a level is reached."""

Values = Sequence[float] | np.ndarray


class Estimate(NamedTuple):
    """A figure and its 95% confidence interval, whose ends are NaN if the seeds support none."""

    mean: float
    low: float = math.nan
    high: float = math.nan


class Curve(NamedTuple):
    steps: np.ndarray
    seeds: np.ndarray
    """The value of each seed at each of the steps, or NaN where it has none."""

    def spread(self) -> np.ndarray:
        """Returns three rows: the mean of the seeds, the lowest, and the highest."""
        known = np.ma.masked_invalid(self.seeds)
        return np.ma.stack([known.mean(0), known.min(0), known.max(0)]).filled(np.nan)


def estimate(values: Values) -> Estimate:
    """Returns the mean of one value for each seed, with the interval of Student's t."""
    known = _known(values)
    if len(known) < FEWEST_SEEDS:
        return Estimate(float(known.mean()) if len(known) else math.nan)
    return _around(known.mean(), known.var(ddof=1) / len(known), len(known) - 1)


def difference(
    ours: Mapping[int, float] | Values, theirs: Mapping[int, float] | Values
) -> tuple[Estimate, int]:
    """Returns by how much one method leads another, and the number of pairs behind that.

    Mappings are paired by seed, if they have the same ones. Otherwise the interval is Welch's.
    """
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        leads = _known([ours[seed] - theirs[seed] for seed in ours.keys() & theirs.keys()])
        if len(leads) == max(len(ours), len(theirs)):
            return estimate(leads), len(leads)
    first, second = (_known([*e.values()] if isinstance(e, Mapping) else e) for e in (ours, theirs))
    lead = estimate(first).mean - estimate(second).mean
    if min(len(first), len(second)) < FEWEST_SEEDS:
        return Estimate(lead), 0
    variances = np.array([each.var(ddof=1) / len(each) for each in (first, second)])
    shares = variances / (variances.sum() or 1)
    freedom = 1 / ((shares**2 / [len(first) - 1, len(second) - 1]).sum() or 1)
    return _around(lead, variances.sum(), freedom), 0


def curve(seeds: Sequence[tuple[Values, Values]], steps: int, window: int | None = None) -> Curve:
    """Computes a learning curve, given each seed's episodes as their end steps and values.

    A point is the mean of the episodes that ended in the `window` of steps round it. By default,
    the windows do not overlap, and are long enough to hold some episodes each.
    """
    if window:
        points = CURVE_POINTS
    else:
        episodes = min(len(ends) for ends, _ in seeds)
        points = min(CURVE_POINTS, max(1, episodes // EPISODES_PER_POINT))
    middles, reach = (np.arange(points) + 0.5) * steps / points, (window or steps / points) / 2
    means = []
    for ends, values in seeds:
        first, last = (np.searchsorted(ends, middles + e, "right") for e in (-reach, reach))
        sums, counts = np.cumsum([0, *values], dtype=float), last - first
        unknown = np.full(points, np.nan)
        means.append(np.divide(sums[last] - sums[first], counts, out=unknown, where=counts > 0))
    return Curve(middles, np.array(means))


def steps_to_reach(level: float, ends: Sequence[float], values: Sequence[float]) -> float:
    """Returns when the moving average first reaches the level, or NaN if it never does."""
    sums = np.cumsum([0, *values])
    reached = np.flatnonzero(sums[WINDOW:] - sums[:-WINDOW] >= level * WINDOW)
    return float(ends[reached[0] + WINDOW - 1]) if len(reached) else np.nan


def _known(values: Values) -> np.ndarray:
    known = np.sort(np.array(values, float))
    return known[~np.isnan(known)]


def _around(mean: float, variance: float, freedom: float) -> Estimate:
    reach = math.sqrt(variance) * stats.t.ppf((1 + CONFIDENCE) / 2, freedom)
    return Estimate(float(mean), float(mean - reach), float(mean + reach))
