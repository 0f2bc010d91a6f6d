"""What a report reads off a seed or a group."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ellm.reports import figures
from ellm.reports.estimates import Curve, curve, estimate
from ellm.reports.page import Cell, Table
from ellm.reports.sources import Group, Seed
from ellm.scoring import summarise

LAST_SHARE = 0.1


def pens_of(groups: Sequence[Group]) -> figures.Pens:
    return figures.pens(
        (group.label for group in groups if not group.is_chance),
        (group.label for group in groups if group.is_chance),
    )


def final(seed: Seed) -> dict[str, Any]:
    return seed.final or late(seed)


def late(seed: Seed) -> dict[str, Any]:
    if not (episodes := seed.recording.episodes):
        return {"achievements_per_episode": math.nan}
    return summarise(episodes[-math.ceil(LAST_SHARE * len(episodes)) :])


def curve_of(group: Group, value: Callable[[Mapping[str, float]], float]) -> Curve | float:
    """Random play is a level."""
    seeds = [(e.ends, list(map(value, e.recording.episodes))) for e in group.seeds]
    if group.is_chance:
        return estimate([float(np.mean(values)) for _, values in seeds if values]).mean
    return curve(seeds, group.steps)


def curve_table(
    panels: Mapping[str, Mapping[str, Curve | float]], keys: list[str], measure: str
) -> Table:
    rows: list[list[Cell]] = [
        [*[title, label][-len(keys) :], int(steps), value]
        for title, curves in panels.items()
        for label, each in curves.items()
        if isinstance(each, Curve)
        for steps, value in zip(each.steps, each.estimates, strict=True)
    ]
    return Table([*keys, "Steps", measure], rows)
