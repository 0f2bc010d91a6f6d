"""Sorts fields into kinds, by their names and by how they behave in play."""

from collections.abc import Callable, Sequence

import numpy as np

from actors.envs.facts.fields import UNNAMED, Value, is_number, is_prose
from actors.envs.facts.names import CLOCK, role_of
from actors.envs.facts.patterns import (
    BUSY,
    ENOUGH_STEPS,
    LEAST_TICKS,
    MOST_COUNTS,
    Change,
    Sample,
    follows_actions,
    is_signal,
    why_no_event,
)
from actors.envs.survey import Field, Kind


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
        Change(e.before[name], e.after[name], e)
        for e in samples
        if name in e.before and name in e.after
    ]
    changes = [each for each in steps if each.old != each.new]
    kind = kind_by_type(name, values)
    left = why_private and why_private(name, next(filter(None, values), values[-1]))
    if left == CLOCK and follows_actions(steps, changes):  # as "steps climbed" does
        left = None
    left = left or (why_private and _copies_reward(name, samples))
    if not left and UNNAMED in values:
        left = "its parts have no names"
    if not left and kind not in ("message", "mission", "text"):
        left = why_no_event(steps, changes)
    if left:
        return Field(name=name, left=left)

    sparse = any(name not in each.after for each in samples)
    edges: tuple[float, ...] = ()
    if kind in ("flag", "count", "label") and is_signal(steps):
        kind = "signal"
    elif kind == "count" and {*values} == {0, 1} and len(changes) >= LEAST_TICKS:
        kind = "flag"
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


def _needs_levels(steps: list[Change], changes: list[Change]) -> bool:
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
