"""Draws a report's figures, as wide as a paper's page, in colours that all can tell apart."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from ellm.analysis.reports.estimates import Curve, Estimate

STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
WIDTH = 7.0
TITLE_CHARACTERS = 72
"""How many characters of a title fit across the page."""
MAX_LABEL = 32
"""The most characters in one line of a label."""
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#000000", "#882255", "#999933", "#332288"),
)
_DASHES = ("-", "--", "-.")
_RANDOM = {"color": "#777777", "linestyle": ":"}

Styles = Mapping[str, Mapping[str, str]]
"""How each label is drawn."""


def styles(labels: Iterable[str], random: Iterable[str]) -> Styles:
    return {
        label: {
            "color": _COLOURS[index % len(_COLOURS)],
            "linestyle": _DASHES[index // len(_COLOURS) % len(_DASHES)],
        }
        for index, label in enumerate(dict.fromkeys(labels))
    } | dict.fromkeys(random, _RANDOM)


def learning_curves(
    panels: Mapping[str, tuple[str, Mapping[str, Curve | float]]], style: Styles
) -> Figure:
    """Draws panels, given by title as a measure and a curve or a level for each label."""
    single = len(panels) == 1
    labels = {label: None for _, curves in panels.values() for label in curves}
    widest = min(MAX_LABEL, max(map(len, labels), default=0))
    columns = 1 if single else max(2, min(5, 90 // (6 + widest)))
    legend = math.ceil(len(labels) / columns) * (0.06 + 0.14 * _lines(labels))
    height, extra = (max(3.2, legend + 0.2), 0) if single else (1.75, legend + 0.2)
    figure, grid = _grid(len(panels), height, extra)
    for axes, (title, (measure, curves)) in zip(grid, panels.items(), strict=True):
        for label, curve in curves.items():
            if not isinstance(curve, Curve):
                axes.axhline(curve, label=label, **style[label])
                continue
            mean, low, high = np.transpose(curve.estimates)
            marker = "o" if len(mean) == 1 else ""
            axes.plot(curve.steps, mean, label=label, marker=marker, **style[label])
            axes.fill_between(curve.steps, low, high, color=style[label]["color"], alpha=0.18, lw=0)
        axes.set(title=_wrapped(title, axes), xlabel="Environment steps", ylabel=measure)
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=min(0, axes.dataLim.y0))
        axes.xaxis.set_major_locator(MaxNLocator("auto" if single else 3))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y")
    lines = {line.get_label(): line for axes in grid for line in axes.lines}
    place = "outside right upper" if single else "outside lower center"
    figure.legend(list(lines.values()), _fitted(lines), loc=place, ncols=columns)
    return figure


def bars(panels: Mapping[str, tuple[str, Mapping[str, Estimate]]], style: Styles) -> Figure:
    """Draws bar charts, given by title as a measure and an estimate for each label."""
    labels = list(dict.fromkeys(label for _, values in panels.values() for label in values))
    figure, grid = _grid(len(panels), height=0.75 + (0.06 + 0.14 * _lines(labels)) * len(labels))
    beside = min(MAX_LABEL, max(map(len, labels), default=0))
    room = (100 - beside) // grid[0].get_gridspec().ncols - 4
    for axes, (title, (measure, values)) in zip(grid, panels.items(), strict=True):
        for label, (mean, low, high) in values.items():
            row = labels.index(label)
            axes.barh(row, mean, color=style[label]["color"], height=0.7)
            axes.plot([low, high], [row, row], color="#444444", linewidth=1, marker="|")
            text = f"{mean:.0f}" if measure.endswith("%") and mean >= 10 else f"{mean:.1f}"
            where = np.nanmax([mean, high, 0]), row
            axes.annotate(text, where, (3, 0), textcoords="offset points", va="center", size=7.5)
        axes.set(
            title=_wrapped(title, axes),
            xlabel=textwrap.fill(measure, room),
            ylim=(len(labels) - 0.4, -0.6),
        )
        axes.set_yticks(range(len(labels)), _fitted(labels))
        axes.tick_params(left=False, labelleft=axes.get_subplotspec().is_first_col())
        lowest = min(0, *(each.mean for each in values.values()))
        highest = np.nanmax([1, *(end for each in values.values() for end in each)])
        axes.set_xlim(lowest, 1.2 * (100 if measure.startswith("Success") else highest))
    return figure


def heat_map(rows: Mapping[str, Sequence[float]], columns: Sequence[str]) -> Figure:
    """Draws a table of percentages as a heat map."""
    figure, [axes] = _grid(1, height=1.4 + (0.1 + 0.14 * _lines(rows)) * len(rows))
    values = np.array(list(rows.values()))
    axes.imshow(values, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        text = "" if not value else f"{value:.0f}" if value >= 1 else "<1"
        colour = "white" if value > 55 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=6.5)
    axes.set_yticks(range(len(rows)), _fitted(rows))
    axes.set_xticks(range(len(columns)), columns, rotation=50, ha="right", rotation_mode="anchor")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def _fitted(labels: Iterable[str]) -> list[str]:
    return [textwrap.fill(each, MAX_LABEL) for each in labels]


def _lines(labels: Iterable[str]) -> int:
    """Returns how many lines the longest label takes once it is wrapped."""
    return 1 + max((each.count("\n") for each in _fitted(labels)), default=0)


def _wrapped(title: str, axes: Any) -> str:
    """Wraps a title to its panel's width, since the layout makes no room for a wider one."""
    return textwrap.fill(title, TITLE_CHARACTERS // axes.get_gridspec().ncols)


def _grid(count: int, height: float, extra: float = 0) -> tuple[Figure, list[Any]]:
    columns = 3 if count in (5, 6, 9) else min(count, 4)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, rows * height + extra), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
