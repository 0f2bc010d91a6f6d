"""A report's sections on pretraining in Crafter: achievements, the score and goal quality."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from actors.envs.episodes import unlocked
from ellm.analysis.reports import figures
from ellm.analysis.reports.estimates import WINDOW, estimate, steps_to_reach
from ellm.analysis.reports.groups import Group, Seed
from ellm.analysis.reports.page import Section
from ellm.analysis.reports.readings import LAST_SHARE, Reader, curve_table, final, late, styles_of
from ellm.analysis.reports.tables import Cell, Table
from ellm.envs.crafter.environment import crafter_score
from ellm.envs.crafter.scoring import BUDGET, read_recordings
from ellm.monitoring.measures import ACHIEVEMENTS

LEVELS = (6, 10)
_ACHIEVEMENTS, _SCORE = ACHIEVEMENTS.name, "Training Crafter score, %"
_CODEX = {"suggested": (64.9, 13.6, 16.4, 5.0), "rewarded": (66.5, 1.1, 32.4, 0.0)}
"""The paper's table of goal quality."""


BENCHMARK = "Crafter, {0.rules} rules"
"""The paper's rules are much easier than Crafter's own, so they share no figure."""
FASTEST = {"engine": "fast"}
FILE_SETTINGS = {"env.rules": "stock"}
"""The settings assumed for episodes that were recorded elsewhere."""
read_file = read_recordings


def figures_of(group: Group, seed: Seed) -> dict[str, float]:
    """Returns the figures of a run that its summary lacks."""
    return {} if group.task or group.wrapped else {"training_crafter_score": _score(seed)}


def sections(groups: Sequence[Group], reader: Reader) -> Iterator[Section]:
    yield from _pretraining(_ranked(groups), Reader(ACHIEVEMENTS.key, reader.smoothing))
    yield from _quality(_ranked(groups))


def _pretraining(groups: Sequence[Group], reader: Reader) -> Iterator[Section]:
    if not groups:
        return
    style = styles_of(groups)
    curves = {group.label: reader.curve(group) for group in groups}
    yield Section(
        "learning-curves",
        "Learning curves",
        "Unique achievements of the training episodes, exploration included.",
        partial(figures.learning_curves, {"": (_ACHIEVEMENTS, curves)}, style),
        curve_table({"": curves}, ["Method"], _ACHIEVEMENTS),
        show_table=False,
    )

    finals = {group.label: [final(seed) for seed in group.seeds] for group in groups}
    counts = {group.label: reader.values(group) for group in groups}
    lately = {g.label: [late(seed)[ACHIEVEMENTS.key] for seed in g.seeds] for g in groups}
    scores = {group.label: list(map(_score, group.seeds)) for group in groups}
    evaluated = {
        g.label: [e.final["evaluation_crafter_score"] for e in g.seeds if e.final] for g in groups
    }
    columns = counts, lately, scores, evaluated
    rows: list[list[Cell]] = [
        [g.label, g.steps, len(g.seeds), *(estimate(each[g.label]) for each in columns)]
        for g in groups
    ]
    panels = {
        "Final evaluation": (_ACHIEVEMENTS, counts),
        "Late in training": (_ACHIEVEMENTS, lately),
        "Over training": (_SCORE, scores),
    }
    yield Section(
        "scores",
        "Achievements and Crafter score",
        f"The final evaluation is on unseen worlds. Late in training is the last {LAST_SHARE:.0%} "
        "of its episodes, which stand in for the evaluation of a run made elsewhere. "
        "The training score follows Crafter's protocol: "
        f"the training episodes within {BUDGET:,} steps, seed by seed. "
        "The evaluation score is of the final evaluation, as in a run's summary.",
        partial(figures.bars, panels, style),
        Table(
            [
                *("Method", "Steps", "Seeds", _ACHIEVEMENTS, "Late in training"),
                *(_SCORE, "Evaluation Crafter score, %"),
            ],
            rows,
        ),
    )
    yield _success_rates(finals)
    reaching: list[list[Cell]] = [[g.label, *row] for g in groups for row in _reaching(g)]
    yield Section(
        "levels",
        "Steps to a level",
        f"A level is reached when the mean of {WINDOW} training episodes in a row is at it. The "
        "steps are the mean of the seeds that got there.",
        None,
        Table(["Method", _ACHIEVEMENTS, "Steps", "Seeds that reach it"], reaching),
    )


def _success_rates(finals: Mapping[str, list[dict[str, Any]]]) -> Section:
    names = list(next(iter(finals.values()))[0]["success_rates"])
    rates = {
        label: {name: estimate([seed["success_rates"][name] for seed in seeds]) for name in names}
        for label, seeds in finals.items()
    }
    names.sort(key=lambda name: -sum(each[name].mean for each in rates.values()))
    means = {label: [each[name].mean for name in names] for label, each in rates.items()}
    rows: list[list[Cell]] = [
        [label, name, rates[label][name]] for label in rates for name in names
    ]
    return Section(
        "achievements",
        "Each achievement",
        "The percentage of those same final episodes that unlock it.",
        partial(figures.heat_map, means, [name.replace("_", " ") for name in names]),
        Table(["Method", "Achievement", "Episodes, %"], rows),
        show_table=False,
    )


def _quality(groups: Sequence[Group]) -> Iterator[Section]:
    rows: list[list[Cell]] = []
    for group in groups:
        judged = [seed.quality for seed in group.seeds if seed.quality]
        for column in _CODEX:
            shares = [list(each[column]["percent"].values()) for each in judged if each[column]]
            if shares:
                never = set.intersection(*(set(each["never_suggested"]) for each in judged))
                gaps = ", ".join(sorted(never)).replace("_", " ") if column == "suggested" else ""
                percents = map(estimate, np.transpose(shares))
                rows.append([group.label, column, len(shares), *percents, gaps])
    if not rows:
        return
    for column, published in _CODEX.items():
        rows.append(["The paper's Codex", column, None, *(estimate([e]) for e in published), ""])
    kinds = ["Good", "Context-insensitive", "Against common sense", "Impossible"]
    yield Section(
        "goal-quality",
        "Goal quality",
        "By the game's rules, for the runs that `ellm quality` has judged.",
        None,
        Table(["Method", "Goals", "Seeds", *(f"{e}, %" for e in kinds), "Never suggested"], rows),
    )


def _ranked(groups: Sequence[Group]) -> list[Group]:
    def mean(group: Group) -> float:
        return float(np.mean([final(seed)["achievements_per_episode"] for seed in group.seeds]))

    return sorted(groups, key=lambda group: (group.is_random, -mean(group)))


def _score(seed: Seed) -> float:
    if min(seed.recording.ends, default=math.inf) > BUDGET:
        return math.nan
    return crafter_score(seed.recording.within(BUDGET))


def _reaching(group: Group) -> Iterator[list[Cell]]:
    seeds = [(e.ends, list(map(unlocked, e.recording.episodes))) for e in group.seeds]
    for level in LEVELS:
        reached_at = [steps_to_reach(level, *seed) for seed in seeds]
        steps = [each for each in reached_at if not math.isnan(each)]
        if steps:
            yield [level, int(round(float(np.mean(steps)), -3)), f"{len(steps)} of {len(seeds)}"]
