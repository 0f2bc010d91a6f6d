"""What a report says for each environment: pretraining, and then the downstream tasks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ellm.analysis.reports import figures
from ellm.analysis.reports.estimates import Curve, Estimate, estimate
from ellm.analysis.reports.groups import Group
from ellm.analysis.reports.page import Section
from ellm.analysis.reports.readings import Reader, curve_table, styles_of
from ellm.analysis.reports.tables import Cell, Table
from ellm.extensions import extension

MEAN = "Mean of the tasks"


def sections(groups: Sequence[Group], reader: Reader) -> Iterator[Section]:
    benchmarks = list(dict.fromkeys(group.benchmark for group in groups))
    endings: Counter[str] = Counter()
    for benchmark in benchmarks:
        alike = [group for group in groups if group.benchmark == benchmark]
        pretrained = [group for group in alike if not group.task]
        own = not alike[0].wrapped and extension(alike[0].setup.name, "report:sections")
        first = [*own(pretrained, reader)] if own else []
        if reader.metric or not own:
            first[:0] = _panels(pretrained, reader, "pretraining")
        ending = "-" + re.sub(r"[^a-z0-9]+", "-", benchmark.lower())[:80]
        endings[ending] += 1
        ending += f"-{endings[ending]}" * (endings[ending] > 1)
        ending *= len(benchmarks) > 1
        for section in (*first, *_panels([e for e in alike if e.task], reader, "downstream")):
            yield section._replace(
                name=section.name + ending, title=f"{section.title} ({benchmark})"
            )


def _panels(groups: Sequence[Group], reader: Reader, name: str) -> Iterator[Section]:
    """Yields bars and curves with a panel for each task. `name` is pretraining or downstream."""
    if not groups:
        return
    finals: dict[str, tuple[str, dict[str, Estimate | list[float]]]] = {}
    curves: dict[str, tuple[str, dict[str, Curve | float | None]]] = {}
    results: dict[str, dict[str, list[float]]] = {}
    lengths: dict[str, set[int]] = {}
    rows: list[list[Cell]] = []
    for group in sorted(groups, key=lambda group: (group.order, group.is_random)):
        title, label = group.panel, group.label
        measure, values = reader.metric_of(group), reader.values(group)
        results.setdefault(label, {})[title] = values
        if not group.is_random:
            lengths.setdefault(label, set()).add(group.steps)
        finals.setdefault(title, (measure.name, {}))[1][label] = values
        curves.setdefault(title, (measure.name, {}))[1][label] = reader.curve(group)
        rows.append([title, label, group.steps, len(values), measure.name, estimate(values)])
    if len(finals) > 1 and extension(groups[0].setup.name, "report:AVERAGES_PANELS"):
        means: dict[str, Any] = {
            label: _mean(tasks)
            for label, tasks in results.items()
            if len(tasks) == len(finals) and len(lengths.get(label, ())) <= 1
        }
        rows += [[MEAN, label, None, None, measure.name, mean] for label, mean in means.items()]
        finals |= {MEAN: (measure.name, means)} if means else {}
    style, downstream = styles_of(groups), name == "downstream"
    measured = "The last episodes of training" if groups[0].wrapped else "The final evaluation"
    yield Section(
        name,
        "Downstream tasks" if downstream else "Pretraining",
        "" if reader.metric else measured + (", without any guide." if downstream else "."),
        partial(figures.bars, finals, style),
        Table(["Task", "Method", "Steps", "Seeds", "Measure", "Result"], rows),
        show_table=MEAN in finals,
    )
    yield Section(
        f"{name}-curves",
        f"{name.capitalize()} learning curves",
        "The training episodes, with their exploration"
        + (" and any guide." if downstream else "."),
        partial(figures.learning_curves, curves, style),
        curve_table(
            {title: each for title, (_, each) in curves.items()}, ["Task", "Method"], "Result"
        ),
        show_table=False,
    )


def _mean(tasks: Mapping[str, Sequence[float]]) -> Estimate:
    """Averages over the tasks: seed by seed if all have as many seeds, else with no interval."""
    if len(set(map(len, tasks.values()))) > 1:
        return estimate([float(np.mean([np.mean(each) for each in tasks.values()]))])
    return estimate(np.mean(list(tasks.values()), axis=0))
