"""What a report says: for each rule set, pretraining, goal quality and the downstream tasks."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np

from ellm.reports import figures
from ellm.reports.estimates import WINDOW, Curve, Estimate, curve, estimate, steps_to_reach
from ellm.reports.page import Cell, Section, Table
from ellm.reports.sources import Group, Seed
from ellm.scoring import BUDGET, summarise, unlocked
from ellm.settings import TaskName

LEVELS = (5, 6)
LAST_SHARE = 0.1
_ACHIEVEMENTS, _SCORE = "Achievements per episode", "Crafter score, %"
_SOLVED = ("Success, %", lambda episode: 100 * episode["success"], "success_rate", 100)
_GAME_REWARD = ("Game reward", lambda episode: episode["reward"], "game_reward", 1)
"""A task's measure: its name, its value in an episode, and its key and scale in a summary."""
_CODEX = {"suggested": (64.9, 13.6, 16.4, 5.0), "rewarded": (66.5, 1.1, 32.4, 0.0)}
"""The paper's table of goal quality."""


def sections(groups: Sequence[Group]) -> Iterator[Section]:
    """Rule sets are kept apart: the paper's rules are much easier than Crafter's own."""
    rule_sets = list(dict.fromkeys(group.rules for group in groups))
    for rules in rule_sets:
        alike = [group for group in groups if group.rules == rules]
        pretrained = _ranked([group for group in alike if not group.task])
        downstream = [group for group in alike if group.task]
        for section in (*_pretraining(pretrained), *_quality(pretrained), *_tasks(downstream)):
            name = f"{section.name}-{rules}" if len(rule_sets) > 1 else section.name
            yield section._replace(name=name, title=f"{section.title} ({rules} rules)")


def _pretraining(groups: Sequence[Group]) -> Iterator[Section]:
    if not groups:
        return
    style = _pens(groups)
    curves = {group.label: _curve(group, unlocked) for group in groups}
    yield Section(
        "learning-curves",
        "Learning curves",
        "Unique achievements of the training episodes, exploration included.",
        partial(figures.learning_curves, {"": (_ACHIEVEMENTS, curves)}, style),
        _curve_table({"": curves}, ["Method"], _ACHIEVEMENTS),
        show_table=False,
    )

    finals = {group.label: [_final(seed) for seed in group.seeds] for group in groups}
    achievements = {
        label: estimate([seed["achievements_per_episode"] for seed in seeds])
        for label, seeds in finals.items()
    }
    late = {
        g.label: estimate([_late(e)["achievements_per_episode"] for e in g.seeds]) for g in groups
    }
    scores = {group.label: estimate(list(map(_score, group.seeds))) for group in groups}
    reaching = [f"{what} {level}" for level in LEVELS for what in ("Steps to", "Seeds reaching")]
    measures = achievements, late, scores
    rows: list[list[Cell]] = [
        [g.label, g.steps, len(g.seeds), *(e[g.label] for e in measures), *_reaching(g)]
        for g in groups
    ]
    panels = {
        "Final evaluation": (_ACHIEVEMENTS, achievements),
        "Late in training": (_ACHIEVEMENTS, late),
        "Over training": (_SCORE, scores),
    }
    yield Section(
        "scores",
        "Achievements and Crafter score",
        f"The final evaluation is on unseen worlds. Late in training is the last {LAST_SHARE:.0%} "
        "of its episodes, which stand in for the evaluation of a run made elsewhere. The score "
        f"follows Crafter's protocol: the training episodes within {BUDGET:,} steps, seed by seed. "
        f"A level is reached when the mean of {WINDOW} training episodes in a row is at it; the "
        "steps are the mean of the seeds that got there.",
        partial(figures.bars, panels, style),
        Table(
            ["Method", "Steps", "Seeds", _ACHIEVEMENTS, "Late in training", _SCORE, *reaching], rows
        ),
    )
    yield _success_rates(finals)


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
            if shares := [
                list(each[column]["percent"].values()) for each in judged if each[column]
            ]:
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


def _tasks(groups: Sequence[Group]) -> Iterator[Section]:
    if not groups:
        return
    groups = sorted(groups, key=lambda group: group.is_chance)
    finals: dict[str, tuple[str, dict[str, Estimate]]] = {}
    curves: dict[str, tuple[str, dict[str, Curve | float]]] = {}
    rows: list[list[Cell]] = []
    for task in get_args(TaskName):
        title = task.replace("_", " ").capitalize()
        for group in (group for group in groups if group.task == task):
            measure, outcome, key, scale = _SOLVED if task != "game_score" else _GAME_REWARD
            value = estimate([scale * _final(seed)[key] for seed in group.seeds])
            finals.setdefault(title, (measure, {}))[1][group.label] = value
            curves.setdefault(title, (measure, {}))[1][group.label] = _curve(group, outcome)
            rows.append([title, group.label, group.steps, len(group.seeds), measure, value])
    style = _pens(groups)
    yield Section(
        "downstream",
        "Downstream tasks",
        "The final evaluation on unseen worlds, without any guide.",
        partial(figures.bars, finals, style),
        Table(["Task", "Method", "Steps", "Seeds", "Measure", "Result"], rows),
    )
    yield Section(
        "downstream-curves",
        "Downstream learning curves",
        "The training episodes, in which a guide takes part.",
        partial(figures.learning_curves, curves, style),
        _curve_table(
            {title: each for title, (_, each) in curves.items()}, ["Task", "Method"], "Result"
        ),
        show_table=False,
    )


def _ranked(groups: Sequence[Group]) -> list[Group]:
    def mean(group: Group) -> float:
        return float(np.mean([_final(seed)["achievements_per_episode"] for seed in group.seeds]))

    return sorted(groups, key=lambda group: (group.is_chance, -mean(group)))


def _pens(groups: Sequence[Group]) -> figures.Pens:
    return figures.pens(
        (group.label for group in groups if not group.is_chance),
        (group.label for group in groups if group.is_chance),
    )


def _final(seed: Seed) -> dict[str, Any]:
    return seed.final or _late(seed)


def _late(seed: Seed) -> dict[str, Any]:
    if not (episodes := seed.recording.episodes):
        return {"achievements_per_episode": math.nan}
    return summarise(episodes[-math.ceil(LAST_SHARE * len(episodes)) :])


def _score(seed: Seed) -> float:
    if min(seed.recording.ends, default=math.inf) > BUDGET:
        return math.nan
    return summarise(seed.recording.within(BUDGET))["crafter_score"]


def _curve(group: Group, value: Callable[[Mapping[str, float]], float]) -> Curve | float:
    """Random play is a level."""
    seeds = [(e.recording.ends, list(map(value, e.recording.episodes))) for e in group.seeds]
    if group.is_chance:
        return estimate([float(np.mean(values)) for _, values in seeds if values]).mean
    return curve(seeds, group.steps)


def _reaching(group: Group) -> Iterator[Cell]:
    seeds = [(e.recording.ends, list(map(unlocked, e.recording.episodes))) for e in group.seeds]
    for level in LEVELS:
        steps = [each for seed in seeds if not math.isnan(each := steps_to_reach(level, *seed))]
        yield int(round(float(np.mean(steps)), -3)) if steps else None
        yield len(steps)


def _curve_table(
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
