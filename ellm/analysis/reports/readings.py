"""What a report reads off a seed or a group, by the measure that the user has chosen."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from actors.envs.episodes import achievements, means
from ellm.analysis.reports import figures
from ellm.analysis.reports.estimates import CURVE_POINTS, Curve, curve, estimate
from ellm.analysis.reports.groups import Group, Seed
from ellm.analysis.reports.tables import Cell, Table
from ellm.extensions import extension
from ellm.monitoring.measures import ACHIEVEMENTS, GAME_REWARD, SUCCESS, Measure, headline

LAST_SHARE = 0.1
TRAINING = "training_"
"""A measure's key with this before it is its mean over training: the area under its curve."""
_OF_EPISODES = {each.key: each for each in (SUCCESS, ACHIEVEMENTS, GAME_REWARD)}


class Metric(NamedTuple):
    key: str
    name: str
    scale: float = 1
    of_episodes: Measure | None = None
    """How to read its curve off the episodes. Others come from the rows of the run's metrics."""


@dataclass(frozen=True)
class Reader:
    metric: str | None = None
    """The key of the figure to compare. By default, each environment's headline."""
    smoothing: int | None = None
    """The steps that each point of a curve averages."""

    def metric_of(self, group: Group) -> Metric:
        key = self.metric or headline(ChainMap(*map(final, group.seeds)), group.task).key
        measure = _OF_EPISODES.get(key.removeprefix(TRAINING))
        if not measure:
            return Metric(key, key.replace("_", " ").capitalize())
        name = measure.name + ("" if key == measure.key else ", over training")
        return Metric(key, name, measure.scale, measure)

    def values(self, group: Group) -> list[float]:
        """Returns each seed's figure, or NaN for a seed that lacks it."""
        key, _, scale, _ = self.metric_of(group)
        return [scale * all_figures(group, seed).get(key, math.nan) for seed in group.seeds]

    def curve(self, group: Group) -> Curve | float | None:
        """Returns a group's learning curve if it has one or, for random play, its level."""
        key, _, _, measure = self.metric_of(group)
        if group.is_random:
            return estimate(self.values(group)).mean
        if measure:
            return _episode_curve(group.seeds, group.steps, measure, self.smoothing)
        rows = [[row for row in seed.rows if _is_number(row.get(key))] for seed in group.seeds]
        if not all(rows):
            return None
        seeds = [([row["steps"] for row in own], [row[key] for row in own]) for own in rows]
        between = math.ceil(group.steps / min(CURVE_POINTS, *map(len, rows)))
        return curve(seeds, group.steps, self.smoothing or between)


def all_figures(group: Group, seed: Seed) -> dict[str, float]:
    """Returns every figure that a seed can be compared by."""
    if not seed.figures:
        found = final(seed) | extension(group.setup.name, "report:figures_of", lambda *_: {})(
            group, seed
        )
        for key in _OF_EPISODES.keys() & found.keys():
            area = _mean_height(seed, group.steps, _OF_EPISODES[key])
            found[TRAINING + key] = found[key] if group.is_random else area
        seed.figures.update({key: value for key, value in found.items() if _is_number(value)})
    return seed.figures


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
    last = episodes[-math.ceil(LAST_SHARE * len(episodes)) :]
    return achievements(last) | means(last)


def curve_table(
    panels: Mapping[str, Mapping[str, Curve | float | None]], keys: list[str], measure: str
) -> Table:
    rows: list[list[Cell]] = [
        [*[title, label][-len(keys) :], int(steps), *map(float, spread)]
        for title, curves in panels.items()
        for label, each in curves.items()
        if isinstance(each, Curve)
        for steps, spread in zip(each.steps, each.spread().T, strict=True)
    ]
    return Table([*keys, "Steps", measure, "Lowest seed", "Highest seed"], rows)


def _mean_height(seed: Seed, steps: int, measure: Measure) -> float:
    """Averages a learning curve over equal stretches. One without episodes lies between others."""
    at, [heights] = _episode_curve([seed], steps, measure, math.ceil(steps / CURVE_POINTS))
    known = ~np.isnan(heights)
    if not known.any():
        return math.nan
    return float(np.interp(at, at[known], heights[known]).mean()) / measure.scale


def _episode_curve(
    seeds: Sequence[Seed], steps: int, measure: Measure, window: int | None
) -> Curve:
    values = [(e.ends, np.array([*map(measure.of_episode, e.recording.episodes)])) for e in seeds]
    return curve(values, steps, window)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
