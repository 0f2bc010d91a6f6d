"""A report's tables, and how they are written as text, as CSV and as LaTeX."""

import csv
import io
import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from ellm.analysis.reports.estimates import Estimate

Cell = str | int | float | Estimate | list[float] | None

_LATEX = str.maketrans(
    {each: rf"\{each}" for each in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def filled(self) -> Self:
        """Returns the table without the columns that have nothing in them."""
        kept = [i for i in range(len(self.columns)) if any(words(row[i]) for row in self.rows)]
        rows = [[row[index] for index in kept] for row in self.rows]
        return self._replace(columns=[self.columns[index] for index in kept], rows=rows)

    def is_numeric(self, index: int) -> bool:
        return not any(isinstance(row[index], str) for row in self.rows)


def number(value: float) -> str:
    """Rounds a figure for reading. One that is small keeps two digits."""
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    decimals = 1 - math.floor(math.log10(abs(value))) if 1e-9 < abs(value) < 0.1 else 2
    return f"{value:z.{1 if abs(value) >= 10 else decimals}f}"


def words(cell: Cell) -> str:
    """Returns a cell for reading, without its interval, or "" if it is empty."""
    if isinstance(cell, str) or cell is None:
        return cell or ""
    values = cell if isinstance(cell, list) else [cell.mean if isinstance(cell, Estimate) else cell]
    return ", ".join(number(each) for each in values if not math.isnan(each))


def interval(cell: Cell) -> str:
    """Returns a cell's interval in brackets, or "" if it has none."""
    has_one = isinstance(cell, Estimate) and not math.isnan(cell.low)
    return f"[{number(cell.low)}, {number(cell.high)}]" if has_one else ""  # type: ignore[union-attr]


def as_csv(table: Table) -> str:
    """Formats a table as CSV. A column with intervals has their ends in two more."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    wide = [any(interval(row[index]) for row in table.rows) for index in range(len(table.columns))]
    writer.writerow(
        re.sub(r"\W+", "_", name.lower().replace("%", "percent")) + ending
        for name, is_wide in zip(table.columns, wide, strict=True)
        for ending in (("", "_low", "_high") if is_wide else ("",))
    )
    for row in table.rows:
        parts = zip(row, wide, strict=True)
        writer.writerow(e for cell, is_wide in parts for e in _fields(cell)[: 3 if is_wide else 1])
    return output.getvalue()


def as_latex(table: Table) -> str:
    """Formats a table as a `tabular`, for a document that uses the package `booktabs`."""
    sides = "".join("lr"[table.is_numeric(index)] for index in range(len(table.columns)))
    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in [table.columns, *table.rows])
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _fields(cell: Cell) -> list[str]:
    """Returns a cell and the two ends of its interval, as a spreadsheet should get them."""
    if isinstance(cell, Estimate | float):
        values = cell if isinstance(cell, Estimate) else Estimate(cell)
        return ["" if math.isnan(value) else f"{value:.6g}" for value in values]
    text = str(cell) if isinstance(cell, int) else words(cell)
    is_formula = isinstance(cell, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return [f"'{text}" if is_formula else text, "", ""]  # a spreadsheet would run it


def _latex(cell: Cell) -> str:
    if isinstance(cell, str):
        return " ".join(cell.split()).translate(_LATEX)
    text = words(cell) + (rf" {{\scriptsize {interval(cell)}}}" if interval(cell) else "")
    return text.replace("-", "$-$") or "--"
