"""Draws a report's figures for a paper's page or column, in colours that all can tell apart."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from ellm.analysis.reports.estimates import Curve, Estimate, estimate
from ellm.analysis.reports.tables import number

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
PAGE, COLUMN = 7.0, 3.4
"""The widths of a paper's page and of its column, in inches. A phone shows the column's figure."""
CHARACTERS_PER_INCH = 10
LABEL_CHARACTERS_PER_INCH = 4.6
"""A label is wrapped once it would take about a third of the figure's width."""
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
    panels: Mapping[str, tuple[str, Mapping[str, Curve | float | None]]],
    style: Styles,
    width: float,
) -> Figure:
    """Draws panels, given by title as a measure and a curve or a level for each label."""
    labels = _fitted({label: None for _, curves in panels.values() for label in curves}, width)
    widest = max(len(line) for label in labels for line in label.splitlines())
    columns = max(1, min(5, int(13 * width) // (6 + widest)))
    legend = 0.2 + math.ceil(len(labels) / columns) * (0.06 + 0.14 * _lines(labels))
    single = len(panels) == 1 and width > COLUMN
    figure, grid = _grid(len(panels), width, 3 if single else 1.9, legend)
    for axes, (title, (measure, curves)) in zip(grid, panels.items(), strict=True):
        for label, curve in curves.items():
            if isinstance(curve, Curve):
                mean, low, high = curve.spread()
                marker, colour = "o" if len(mean) == 1 else "", style[label]["color"]
                axes.plot(curve.steps, mean, label=label, marker=marker, **style[label])
                axes.fill_between(curve.steps, low, high, color=colour, alpha=0.18, lw=0)
            elif curve is not None:
                axes.axhline(curve, label=label, **style[label])
        axes.set(title=_wrapped(title, axes), xlabel="Environment steps")
        axes.set_ylabel(textwrap.fill(measure, 40 if single else 20))
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]) if axes.dataLim.y0 < 0 else 0)
        axes.xaxis.set_major_locator(MaxNLocator("auto" if single else 3))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y")
    lines = {line.get_label(): line for axes in grid for line in axes.lines}
    figure.legend(
        [*lines.values()], _fitted(lines, width), loc="outside lower center", ncols=columns
    )
    return figure


def bars(
    panels: Mapping[str, tuple[str, Mapping[str, Estimate | list[float]]]],
    style: Styles,
    width: float,
) -> Figure:
    """Draws bar charts, given by title as a measure, and each label's estimate or seeds."""
    labels = list(dict.fromkeys(label for _, values in panels.values() for label in values))
    fitted = _fitted(labels, width)
    figure, grid = _grid(len(panels), width, 0.85 + (0.08 + 0.14 * _lines(fitted)) * len(labels))
    for axes, (title, (measure, values)) in zip(grid, panels.items(), strict=True):
        for label, value in values.items():
            row, seeds = labels.index(label), [] if isinstance(value, Estimate) else value
            mean, low, high = value if isinstance(value, Estimate) else estimate(value)
            if math.isnan(mean):
                continue
            axes.barh(row, mean, color=style[label]["color"], height=0.7, alpha=0.75)
            axes.plot([low, high], [row, row], color="#444444", linewidth=1, marker="|")
            spread = row + np.linspace(-0.25, 0.25, len(seeds) + 2)[1:-1]  # equal ones show too
            axes.plot(seeds, spread, "o", color="black", mfc="white", markersize=3)
            where = np.nanmax([mean, high, 0, *seeds]), row
            axes.annotate(number(mean), where, (4, 0), textcoords="offset points", va="center")
        axes.set(title=_wrapped(title, axes), ylim=(len(labels) - 0.4, -0.6))
        axes.set_xlabel(_wrapped(measure, axes))
        axes.set_yticks(range(len(labels)), fitted)
        axes.tick_params(left=False, labelleft=axes.get_subplotspec().is_first_col())
        left, right = axes.get_xlim()
        axes.set_xlim(left if axes.dataLim.x0 < 0 else 0, right + 0.25 * (right - left))
    return figure


def heat_map(rows: Mapping[str, Sequence[float]], columns: Sequence[str], width: float) -> Figure:
    """Draws a table of percentages as a heat map. A column's width has the longer side upright."""
    values, sides = np.array(list(rows.values())), [_fitted(rows, width), _fitted(columns, PAGE)]
    if width == COLUMN and len(columns) > len(rows):
        values, sides = values.T, sides[::-1]
    down, across = sides
    figure, [axes] = _grid(1, width, 1.4 + (0.06 + 0.14 * _lines(down)) * len(down))
    axes.imshow(values, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), value in np.ndenumerate(values if len(across) < 4 * width else []):
        text = "" if not value else f"{value:.0f}" if value >= 1 else "<1"
        colour = "white" if value > 55 else "black"
        size = 8 if len(across) < 2 * width else 6.5
        axes.text(column, row, text, ha="center", va="center", color=colour, size=size)
    axes.set_yticks(range(len(down)), down)
    axes.set_xticks(range(len(across)), across, rotation=50, ha="right", rotation_mode="anchor")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def _fitted(labels: Iterable[str], width: float) -> list[str]:
    return [textwrap.fill(each, int(LABEL_CHARACTERS_PER_INCH * width)) for each in labels]


def _lines(fitted: Iterable[str]) -> int:
    """Returns how many lines the longest label takes."""
    return 1 + max((each.count("\n") for each in fitted), default=0)


def _wrapped(title: str, axes: Any) -> str:
    """Wraps a title to its panel's width, since the layout makes no room for a wider one."""
    inches = axes.figure.get_figwidth() / axes.get_gridspec().ncols
    return textwrap.fill(title, int(CHARACTERS_PER_INCH * inches) - 3)


def _grid(count: int, width: float, height: float, extra: float = 0) -> tuple[Figure, list[Any]]:
    columns = 1 if width == COLUMN else 3 if count in (5, 6, 9) else min(count, 4)
    rows = math.ceil(count / columns)
    figure = Figure((width, rows * height + extra), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
