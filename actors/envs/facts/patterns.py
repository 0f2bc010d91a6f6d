"""Tests a field's changes in play for the pattern of a clock, of noise, or of a signal."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from actors.envs.facts.fields import Fields, Value, is_number
from actors.envs.facts.names import CLOCK

BUSY = 0.25
"""A field that changes in this share of the steps may be noise, and a number needs levels."""
MOST_COUNTS = 12
"""A busy field of whole numbers stays a count with up to so many values."""
ENOUGH_STEPS = 32
"""Levels and noise are not judged on fewer steps."""
LEAST_TICKS = 4
CHANCE = 1e-3
"""A field is noise unless its dependence on the past or the action is less likely than this."""
NOISE_BINS = 3


class Sample(NamedTuple):
    """One transition of a survey."""

    before: Fields
    action: Hashable
    after: Fields
    reward: float
    step: int
    """Its place in its episode, from 0."""


class Change(NamedTuple):
    """One field's values before and after a transition, which may be the same."""

    old: Value
    new: Value
    sample: Sample


def follows_actions(steps: list[Change], changes: list[Change]) -> bool:
    """Tells whether a field changes now and then, after some actions more than after others."""
    if not 0 < len(changes) < len(steps) / 2:
        return False
    return _depends([e.old != e.new for e in steps], [each.sample.action for each in steps])


def why_no_event(steps: list[Change], changes: list[Change]) -> str | None:
    if _is_clock(steps, changes):
        return CLOCK
    labels = {each.new for each in changes if isinstance(each.new, str)}
    if len(labels) == len(steps) >= LEAST_TICKS:  # it is new every time, as an id is
        return "noise"
    is_busy = len(steps) >= ENOUGH_STEPS and len(changes) >= BUSY * len(steps)
    return "noise" if is_busy and _is_noise(steps) else None


def _is_clock(steps: list[Change], changes: list[Change]) -> bool:
    """Tells whether a field ticks on, whatever the agent does."""
    actions = {each.sample.action for each in changes}
    if len(changes) < LEAST_TICKS or (len(actions) < 2 and len(steps) < ENOUGH_STEPS):
        return False
    if len(changes) == len(steps) and all(is_number(e.old) and is_number(e.new) for e in steps):
        sizes = np.array([each.new - each.old for each in steps])  # type: ignore[operator]
        if np.allclose(sizes, sizes[0], rtol=1e-3, atol=0) or _never_turns(steps, sizes):
            return True
    if len(steps) < ENOUGH_STEPS or len(actions) < 2:
        return False
    return _keeps_time(steps) or _repeats_each_episode(steps)


def _never_turns(steps: list[Change], sizes: np.ndarray) -> bool:
    """Tells whether a number goes one way, by steps that do not depend on the action."""
    if len(steps) < ENOUGH_STEPS or abs(np.sign(sizes).sum()) < len(sizes):
        return False
    return not _depends(_binned(sizes.tolist()), [each.sample.action for each in steps])


def _keeps_time(steps: list[Change]) -> bool:
    """Tells whether a field changes every so many steps, as the day or a counter modulo 4 does."""
    times = [(at, each.sample.step) for at, each in enumerate(steps) if each.old != each.new]
    gaps = [late - early for (a, early), (b, late) in pairwise(times) if b - a == late - early]
    if len(gaps) < LEAST_TICKS or len(set(gaps)) > 2:  # a day and a night may differ
        return False
    if 1 not in gaps:
        return True
    following = {(each.old, each.new) for each in steps}
    return len(times) == len(steps) and len(following) == len(dict(following)) <= len(steps) / 4


def _repeats_each_episode(steps: list[Change]) -> bool:
    """Tells whether a field is the same at the same step of each episode, whatever was done."""
    by_step: dict[int, list[Change]] = {}
    for each in steps:
        by_step.setdefault(each.sample.step, []).append(each)
    if any(len({each.new for each in same}) > 1 for same in by_step.values()):
        return False
    ticks = (same for same in by_step.values() if same[0].old != same[0].new)
    return sum(len({each.sample.action for each in same}) - 1 for same in ticks) > 0


def _is_noise(steps: list[Change]) -> bool:
    """Tells whether a field's value owes nothing to its last one, or to the action."""
    values = [each.new for each in steps]
    if not all(map(is_number, values)) and len(set(values)) > len(values) / 2:
        return True  # it is new nearly every time, as an id is
    bins = _binned([*(each.old for each in steps), *values])
    old, new = bins[: len(steps)], bins[len(steps) :]
    actions = [each.sample.action for each in steps]
    causes = (old, actions, list(zip(old, actions, strict=True)))
    return not any(_depends(new, cause) for cause in causes)


def _binned(values: list[Value]) -> Sequence[Hashable]:
    if not all(map(is_number, values)) or len(set(values)) <= MOST_COUNTS:
        return values
    numbers = np.array(values, float)
    return np.digitize(
        numbers, np.quantile(numbers, np.arange(1, NOISE_BINS) / NOISE_BINS)
    ).tolist()


def _depends(effects: Sequence[Hashable], causes: Sequence[Hashable]) -> bool:
    """Applies Pearson's test of independence."""
    from scipy.stats import chi2_contingency

    pairs = Counter(zip(effects, causes, strict=True))
    rows, columns = dict.fromkeys(effects), dict.fromkeys(causes)
    return chi2_contingency([[pairs[e, c] for c in columns] for e in rows]).pvalue < CHANCE


def is_signal(steps: list[Change]) -> bool:
    """Tells whether a field is set only in the step in which something happens.

    Such a field is mostly empty, and is emptied again whatever the agent does next.
    """
    after_set = [each for each in steps if each.old]
    cleared = [each for each in after_set if not each.new]
    if len(cleared) < LEAST_TICKS or len(after_set) > len(steps) / 2:
        return False
    # One that is set again at once is so about as often as at any other time.
    usual = sum(bool(each.new) for each in steps) / len(steps)
    return 1 - len(cleared) / len(after_set) <= usual + BUSY
