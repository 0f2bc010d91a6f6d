"""Sorts fields into kinds by how they behave in play, and finds those that are no events."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from actors.envs.facts.fields import CLOCK, UNNAMED, Fields, Value, is_number, is_prose, role_of
from actors.envs.survey import Field, Kind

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


class _Change(NamedTuple):
    old: Value
    new: Value
    sample: Sample


def sort_fields(
    samples: Sequence[Sample], why_private: Callable[[str, Value], str | None] | None
) -> tuple[Field, ...]:
    """Describes each field. Without `why_private`, the user has chosen them, rewards and all."""
    names = dict.fromkeys(name for each in samples for name in (*each.before, *each.after))
    return tuple(_sorted(name, samples, why_private) for name in names)


def kind_by_type(name: str, values: Sequence[Value]) -> Kind:
    """Returns a field's kind, as far as that shows without play."""
    value = next((each for each in values if each), values[0] if values else None)
    if isinstance(value, bool):
        return "flag"
    if is_number(value):
        return "count"
    if role_of(name) and not isinstance(value, frozenset):
        return "message" if role_of(name) == "message" else "mission"
    if isinstance(value, frozenset):
        return "collection"
    return "text" if any(map(is_prose, values)) else "label"


def _sorted(
    name: str, samples: Sequence[Sample], why_private: Callable[[str, Value], str | None] | None
) -> Field:
    values = [side[name] for e in samples for side in (e.before, e.after) if name in side]
    steps = [
        _Change(e.before[name], e.after[name], e)
        for e in samples
        if name in e.before and name in e.after
    ]
    changes = [each for each in steps if each.old != each.new]
    kind = kind_by_type(name, values)
    left = why_private and why_private(name, next(filter(None, values), values[-1]))
    if left == CLOCK and _follows_actions(steps, changes):  # as "steps climbed" does
        left = None
    left = left or (why_private and _copies_reward(name, samples))
    if not left and UNNAMED in values:
        left = "its parts have no names"
    if not left and kind not in ("message", "mission", "text"):
        left = _why_no_event(steps, changes)
    if left:
        return Field(name=name, left=left)

    sparse = any(name not in each.after for each in samples)
    edges: tuple[float, ...] = ()
    if kind in ("flag", "count", "label") and _is_signal(steps):
        kind = "signal"
    elif kind == "count" and _needs_levels(steps, changes):
        kind, edges = "level", _edges([each.old for each in steps])
    count = len(changes) + sum(name not in e.before and bool(e.after.get(name)) for e in samples)
    return Field(name=name, kind=kind, edges=edges, sparse=sparse, changes=count)


def _copies_reward(name: str, samples: Sequence[Sample]) -> str | None:
    """Finds a number that is the step's reward, or that grows by it, under any name."""
    rows = [
        (each.before.get(name), each.after[name], each.reward)
        for each in samples
        if is_number(each.after.get(name))
    ]
    if not any(reward for *_, reward in rows):
        return None
    old, new, rewards = np.array([(o if is_number(o) else 0, *rest) for o, *rest in rows], float).T
    copies = np.allclose(new, rewards, atol=1e-5) or np.allclose(new - old, rewards, atol=1e-4)
    return "it equals the game's reward, or the sum of that" if copies else None


def _follows_actions(steps: list[_Change], changes: list[_Change]) -> bool:
    """Tells whether a field changes now and then, after some actions more than after others."""
    if not 0 < len(changes) < len(steps) / 2:
        return False
    return _depends([e.old != e.new for e in steps], [each.sample.action for each in steps])


def _why_no_event(steps: list[_Change], changes: list[_Change]) -> str | None:
    if _is_clock(steps, changes):
        return CLOCK
    labels = {each.new for each in changes if isinstance(each.new, str)}
    if len(labels) == len(steps) >= LEAST_TICKS:  # it is new every time, as an id is
        return "noise"
    is_busy = len(steps) >= ENOUGH_STEPS and len(changes) >= BUSY * len(steps)
    return "noise" if is_busy and _is_noise(steps) else None


def _is_clock(steps: list[_Change], changes: list[_Change]) -> bool:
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


def _never_turns(steps: list[_Change], sizes: np.ndarray) -> bool:
    """Tells whether a number goes one way, by steps that do not depend on the action."""
    if len(steps) < ENOUGH_STEPS or abs(np.sign(sizes).sum()) < len(sizes):
        return False
    return not _depends(_binned(sizes.tolist()), [each.sample.action for each in steps])


def _keeps_time(steps: list[_Change]) -> bool:
    """Tells whether a field changes every so many steps, as the day or a counter modulo 4 does."""
    times = [(at, each.sample.step) for at, each in enumerate(steps) if each.old != each.new]
    gaps = [late - early for (a, early), (b, late) in pairwise(times) if b - a == late - early]
    if len(gaps) < LEAST_TICKS or len(set(gaps)) > 2:  # a day and a night may differ
        return False
    if 1 not in gaps:
        return True
    following = {(each.old, each.new) for each in steps}
    return len(times) == len(steps) and len(following) == len(dict(following)) <= len(steps) / 4


def _repeats_each_episode(steps: list[_Change]) -> bool:
    """Tells whether a field is the same at the same step of each episode, whatever was done."""
    by_step: dict[int, list[_Change]] = {}
    for each in steps:
        by_step.setdefault(each.sample.step, []).append(each)
    if any(len({each.new for each in same}) > 1 for same in by_step.values()):
        return False
    ticks = (same for same in by_step.values() if same[0].old != same[0].new)
    return sum(len({each.sample.action for each in same}) - 1 for same in ticks) > 0


def _is_noise(steps: list[_Change]) -> bool:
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


def _is_signal(steps: list[_Change]) -> bool:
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


def _needs_levels(steps: list[_Change], changes: list[_Change]) -> bool:
    values = {each.new for each in steps if is_number(each.new)}
    is_whole = all(float(each).is_integer() for each in values)  # type: ignore[arg-type]
    is_busy = bool(changes) and len(changes) >= BUSY * len(steps)
    return is_busy and not (is_whole and len(values) <= MOST_COUNTS)


def _edges(values: list[Value]) -> tuple[float, ...]:
    """Parts the usual values into three levels, with a further one far out on each side."""
    numbers = [each for each in values if is_number(each)]
    if len(numbers) < ENOUGH_STEPS:
        return ()
    low, high = np.quantile(np.array(numbers, float), [0.05, 0.95])
    width = (high - low) / 3 or max(abs(low), 1) / 3
    return tuple(float(low + width * each) for each in (-1, 1, 2, 4))
