"""The sections that compare methods: seed by seed, with each control, and across environments."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ellm.analysis.reports import figures
from ellm.analysis.reports.aggregates import (
    FEWEST_RUNS,
    interquartile_mean,
    probability_of_improvement,
)
from ellm.analysis.reports.estimates import FEWEST_SEEDS, Estimate, difference, estimate
from ellm.analysis.reports.groups import Group
from ellm.analysis.reports.labels import GAME_WEIGHT
from ellm.analysis.reports.page import Section
from ellm.analysis.reports.readings import Reader, all_figures, styles_of
from ellm.analysis.reports.tables import Cell, Table

logger = logging.getLogger("ellm.report")

CONTROLS = ("everything", "shuffled", "game")
"""Besides random play and training from scratch, the others are compared with these methods."""
LENGTH_TOLERANCE = 0.05
"""Runs whose steps differ by more than this share are not compared."""
IQM = "Interquartile mean"


def by_place(groups: Sequence[Group]) -> dict[str, list[Group]]:
    places: dict[str, list[Group]] = {}
    for group in sorted(groups, key=lambda group: (group.is_random, group.method in CONTROLS)):
        places.setdefault(group.place, []).append(group)
    return places


def lead(ours: Group, theirs: Group, reader: Reader) -> tuple[Estimate, int]:
    """Returns by how much one group leads another, and the number of pairs of seeds behind that."""
    return difference(_by_seed(ours, reader), _by_seed(theirs, reader))


def are_comparable(ours: Group, theirs: Group) -> bool:
    return theirs.is_random or math.isclose(ours.steps, theirs.steps, rel_tol=LENGTH_TOLERANCE)


def comparisons(
    groups: Sequence[Group], reader: Reader, controls: Sequence[str]
) -> Iterator[Section]:
    """Yields the sections. `controls` are labels, which take the place of the usual controls."""
    usual = (e for e in groups if e.method in CONTROLS or e.settings.transfer.mode == "scratch")
    controls = controls or [e.label for e in (*usual, *(e for e in groups if e.is_random))]
    yield _results(groups, reader)
    yield from _differences(groups, reader, controls)
    yield from _across([e for e in groups if not e.task], reader, controls, "")
    yield from _across([e for e in groups if e.task], reader, controls, "downstream")


def seeds_section(groups: Sequence[Group]) -> Section:
    found = [(group, seed, all_figures(group, seed)) for group in groups for seed in group.seeds]
    keys = list(dict.fromkeys(key for _, _, own in found for key in own if key != "steps"))
    origin = ("commit", "hardware")
    rows: list[list[Cell]] = [
        [
            *(group.place, group.label, seed.number, group.steps),
            *(*map(own.get, keys), *map(seed.origin.get, origin), seed.recording.name),
        ]
        for group, seed, own in found
    ]
    table = Table(["Environment", "Method", "Seed", "Steps", *keys, *origin, "Source"], rows)
    text = "Every figure of every run, with its commit and its hardware."
    return Section("seeds", "Each run", text, None, table, show_table=False)


def _results(groups: Sequence[Group], reader: Reader) -> Section:
    rows: list[list[Cell]] = []
    for place, alike in by_place(groups).items():
        for group in alike:
            values, steps = reader.values(group), None if group.is_random else group.steps
            name = reader.metric_of(group).name
            rows.append([place, name, group.label, steps, estimate(values), values])
    columns = ["Environment", "Measure", "Method", "Steps", "Mean", "Each seed"]
    stages = {
        "the final evaluation": any(e.is_ours and not e.wrapped for e in groups),
        "the last episodes of training, where a run has no evaluation": any(
            e.wrapped or not e.is_ours for e in groups
        ),
    }
    text = f"These are of {', or of '.join(filter(stages.get, stages))}."
    return Section("results", "Results", "" if reader.metric else text, None, Table(columns, rows))


def _differences(
    groups: Sequence[Group], reader: Reader, controls: Sequence[str]
) -> Iterator[Section]:
    rows: list[list[Cell]] = []
    for place, alike in by_place(groups).items():
        for ours, theirs in _pairs(alike, controls):
            found, pairs = lead(ours, theirs, reader)
            rows.append([place, ours.label, theirs.label, found, str(pairs or "Unpaired")])
    if rows:
        yield Section(
            "differences",
            "Differences from the controls",
            "The method's figure less the control's, where their runs are as long. If both have "
            "the same seeds, they are paired by seed. Otherwise an interval is Welch's.",
            None,
            Table(["Environment", "Method", "Control", "Difference", "Pairs"], rows),
        )


def _pairs(alike: Sequence[Group], controls: Sequence[str]) -> Iterator[tuple[Group, Group]]:
    for ours in alike:
        for theirs in alike:
            is_pair = ours.label not in controls and theirs.label in controls
            if is_pair and are_comparable(ours, theirs):
                yield ours, theirs


def _across(
    groups: Sequence[Group], reader: Reader, controls: Sequence[str], kind: str
) -> Iterator[Section]:
    places = by_place(groups)
    if len(places) < 2:
        return
    places = {place: _without_weights(alike) for place, alike in places.items()}
    controls = [*controls, *(GAME_WEIGHT.sub("", each) for each in controls)]
    scores: dict[str, list[np.ndarray]] = {}
    for alike in places.values():
        for label, values in _normalised(alike, reader).items():
            scores.setdefault(label, []).append(values)
    scores = {label: each for label, each in scores.items() if len(each) == len(places)}
    if len(scores) < 2:
        logger.warning(
            "There are no figures across %s, since no two methods have one name in all of them",
            "; ".join(places),
        )
        return
    means = {label: interquartile_mean(each) for label, each in scores.items()}
    rows: list[list[Cell]] = [
        [label, sum(map(len, scores[label])), mean] for label, mean in means.items()
    ]
    what, ending = (f"{kind} tasks", f"-{kind}") if kind else ("environments", "")
    yield Section(
        f"aggregate{ending}",
        f"Across {len(places)} {what}",
        "The mean of the middle half of all runs, for the methods that ran in each (Agarwal et "
        "al., 2021). In each, 1 is the best method's mean, and 0 that of random play or, without "
        "it, of the worst. Intervals here and below are stratified bootstraps, widened for the "
        f"number of seeds. They need {FEWEST_SEEDS} seeds in each, and {FEWEST_RUNS} runs in all.",
        partial(figures.bars, {"": (IQM, means)}, styles_of(next(iter(places.values())))),
        Table(["Method", "Runs", IQM], rows),
    )
    everywhere = [{(a.label, b.label) for a, b in _pairs(e, controls)} for e in places.values()]
    rows = [
        [ours, theirs, probability_of_improvement(scores[ours], scores[theirs])]
        for ours in scores
        for theirs in scores
        if all((ours, theirs) in each for each in everywhere)
    ]
    if rows:
        yield Section(
            f"improvement{ending}",
            "Probability of improvement",
            f"The chance that a run of the method beats one of the control, in one of the {what}.",
            None,
            Table(["Method", "Control", "Probability"], rows),
        )


def _without_weights(alike: list[Group]) -> list[Group]:
    """Leaves the game's reward out of the labels, if that is a trait of the whole environment."""
    plain = [replace(group, label=GAME_WEIGHT.sub("", group.label)) for group in alike]
    return plain if len({group.label for group in plain}) == len(alike) else alike


def _normalised(alike: Sequence[Group], reader: Reader) -> dict[str, np.ndarray]:
    found = {group.label: np.array(reader.values(group)) for group in alike}
    found = {label: each for label, each in found.items() if np.isfinite(each).all()}
    means = {label: each.mean() for label, each in found.items()}
    best, worst = max(means.values(), default=0), min(means.values(), default=0)
    levels = [means[e.label] for e in alike if e.is_random and means.get(e.label, best) < best]
    zero = min(levels, default=worst)
    return {label: (each - zero) / ((best - zero) or 1) for label, each in found.items()}


def _by_seed(group: Group, reader: Reader) -> Mapping[int, float] | list[float]:
    values = reader.values(group)
    pairs = zip(group.seeds, values, strict=True)
    numbered = {seed.number: value for seed, value in pairs if seed.number is not None}
    return numbered if len(numbered) == len(values) else values
