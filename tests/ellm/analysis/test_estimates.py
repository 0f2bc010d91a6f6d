import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ellm.analysis.reports.aggregates import interquartile_mean, probability_of_improvement
from ellm.analysis.reports.estimates import curve, difference, estimate, steps_to_reach

SEEDS = st.lists(st.floats(-100, 100), min_size=3, max_size=8)


@given(SEEDS)
def test_an_interval_holds_the_mean_in_any_order(values):
    mean, low, high = estimate(values)
    assert low <= mean <= high
    assert estimate(values[::-1]) == (mean, low, high)


@pytest.mark.parametrize("seeds", [3, 10])
def test_an_interval_holds_the_true_mean_95_times_in_100(seeds):
    found = map(estimate, np.random.default_rng(0).normal(size=(1000, seeds)))
    assert np.mean([low < 0 < high for _, low, high in found]) == pytest.approx(0.95, abs=0.02)


def test_two_seeds_have_no_interval():
    assert estimate([3, math.nan, 5]).mean == 4
    assert math.isnan(estimate([3, math.nan, 5]).low)


def test_seeds_are_paired_by_number_and_only_if_all_have_a_partner():
    ours, theirs = {0: 11, 1: 22, 2: 34}, {2: 30, 0: 10, 1: 20}
    found, pairs = difference(ours, theirs)
    wanted = stats.ttest_rel([11, 22, 34], [10, 20, 30]).confidence_interval()
    assert (found[1:], pairs) == (pytest.approx(wanted), 3)
    found, pairs = difference(ours, theirs | {3: 70})
    wanted = stats.ttest_ind([11, 22, 34], [10, 20, 30, 70], equal_var=False).confidence_interval()
    assert (found[1:], pairs) == (pytest.approx(wanted), 0)
    assert difference([1, 1, 1], [0, 0, 0]) == ((1, 1, 1), 0)


def test_the_aggregates_are_those_of_their_definitions():
    rng = np.random.default_rng(0)
    ours, theirs = rng.integers(9, size=(2, 4, 5)).astype(float)
    assert interquartile_mean(ours).mean == pytest.approx(stats.trim_mean(ours.ravel(), 0.25))
    wins = [stats.mannwhitneyu(a, b).statistic / 25 for a, b in zip(ours, theirs, strict=True)]
    assert probability_of_improvement(ours, theirs).mean == pytest.approx(np.mean(wins))
    assert interquartile_mean([np.zeros(3), np.ones(30)]).mean == pytest.approx(0.5)


def test_a_stratified_interval_covers_with_three_seeds(monkeypatch):
    monkeypatch.setattr("ellm.analysis.reports.aggregates.RESAMPLES", 1000)
    rng, means, spreads = np.random.default_rng(0), np.linspace(0.3, 0.9, 5), 0.15
    truth = stats.trim_mean(rng.normal(means, spreads, (20000, 5)).ravel(), 0.25)
    found = [interquartile_mean(rng.normal(means, spreads, (3, 5)).T) for _ in range(200)]
    assert 0.9 < np.mean([low < truth < high for _, low, high in found]) < 0.995


def test_no_stratified_interval_rests_on_too_few_runs_or_on_draws_that_all_agree():
    rng = np.random.default_rng(0)
    assert math.isnan(interquartile_mean(rng.random((2, 3))).low)
    assert math.isnan(interquartile_mean(rng.random((9, 2))).low)
    found = probability_of_improvement(1 + rng.random((4, 3)), rng.random((4, 3)))
    assert (found.mean, math.isnan(found.low)) == (1, True)


def test_smoothing_averages_the_steps_round_each_point():
    ends = np.arange(1, 401)
    [heights] = curve([(ends, ends > 200)], 400, window=100).seeds
    assert heights[[0, 14, 19, 20, 25, 39]].tolist() == [0, 0, 0.45, 0.55, 1, 1]


def test_a_curve_weighs_seeds_alike_however_many_episodes_they_have():
    few, many = np.linspace(1, 99, 40), np.linspace(1, 99, 400)
    result = curve([(few, few > 50), (many, np.full(400, 3))], 100)
    assert result.steps.tolist() == [25, 75]
    assert result.spread().tolist() == [[1.5, 2], [0, 1], [3, 3]]


def test_a_level_is_reached_by_a_hundred_episodes_and_not_by_a_lucky_one():
    ends = np.arange(1, 401) * 10
    assert steps_to_reach(5, ends, [22] + [0] * 199 + [10] * 200) == 2500
    assert math.isnan(steps_to_reach(5, ends[:99], [10] * 99))
