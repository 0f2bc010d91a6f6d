"""Figures across environments, as in Agarwal et al. (2021), with stratified bootstrap intervals.

A method's scores come as one array of seeds for each environment.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from ellm.analysis.reports.estimates import CONFIDENCE, FEWEST_SEEDS, Estimate

RESAMPLES = 5000
FEWEST_RUNS = 12
"""A method with fewer runs in all gets no interval, which would miss far more often than 5%."""

Strata = Sequence[np.ndarray]


def interquartile_mean(scores: Strata) -> Estimate:
    """Returns the mean of the middle half of all runs. Each environment weighs the same."""

    def middle(strata: Strata) -> np.ndarray:
        sizes = [each.shape[-1] for each in strata]
        runs = np.concatenate(strata, -1)
        order = runs.argsort(-1)
        weights = np.repeat(1 / np.array(sizes) / len(sizes), sizes)[order]
        above = weights.cumsum(-1)
        within = above.clip(0.25, 0.75) - (above - weights).clip(0.25, 0.75)
        return 2 * (within * np.take_along_axis(runs, order, -1)).sum(-1)

    return _with_interval(middle(scores), middle(_resampled(scores, seed=0)), [scores])


def probability_of_improvement(ours: Strata, theirs: Strata) -> Estimate:
    """Returns the chance that a run of ours beats one of theirs, in a random environment."""

    def chance(first: Strata, second: Strata) -> np.ndarray:
        pairs = zip(first, second, strict=True)
        leads = [np.sign(a[..., :, None] - b[..., None, :]).mean((-2, -1)) for a, b in pairs]
        return (1 + np.mean(leads, 0)) / 2  # a tie counts half

    draws = chance(_resampled(ours, seed=0), _resampled(theirs, seed=1))
    return _with_interval(chance(ours, theirs), draws, [ours, theirs])


def _resampled(strata: Strata, seed: int) -> Strata:
    rng = np.random.default_rng(seed)
    return [rng.choice(np.sort(each), (RESAMPLES, len(each))) for each in strata]


def _with_interval(value: np.ndarray, draws: np.ndarray, methods: Sequence[Strata]) -> Estimate:
    """Takes percentiles of the draws. With few seeds, the plain ones would be far too close.

    So they are moved out as Student's t would move them. Draws that all agree say nothing.
    """
    fewest = min(len(each) for strata in methods for each in strata)
    runs = min(sum(map(len, strata)) for strata in methods)
    if fewest < FEWEST_SEEDS or runs < FEWEST_RUNS or np.ptp(draws) < 1e-12:
        return Estimate(float(value))
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, 2 * (fewest - 1)) * math.sqrt(fewest / (fewest - 1))
    low, high = np.quantile(draws, stats.norm.cdf([-reach, reach]))
    return Estimate(float(value), float(low), float(high))
