"""What a report reads off a seed or a group."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from actors.envs.episodes import Episode, achievements
from ellm.analysis.reports import figures
from ellm.analysis.reports.estimates import Curve, curve, estimate
from ellm.analysis.reports.page import Cell, Table
from ellm.analysis.reports.sources import Group, Seed

LAST_SHARE = 0.1


def styles_of(groups: Sequence[Group]) -> figures.Styles:
    return figures.styles(
        (group.label for group in groups if not group.is_random),
        (group.label for group in groups if group.is_random),
    )


def final(seed: Seed) -> dict[str, Any]:
    return seed.final or late(seed)


def late(seed: Seed) -> dict[str, Any]:
    episodes = seed.recording.episodes
    if not episodes:
        return {"achievements_per_episode": math.nan}
    return achievements(episodes[-math.ceil(LAST_SHARE * len(episodes)) :])


def curve_of(group: Group, value: Callable[[Episode], float]) -> Curve | float:
    """Returns a group's learning curve or, for random play, its constant level."""
    seeds = [(e.ends, list(map(value, e.recording.episodes))) for e in group.seeds]
    if group.is_random:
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
