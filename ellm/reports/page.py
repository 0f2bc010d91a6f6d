"""Writes a report: the page, with its figures inside it, and each figure and table as a file."""

import base64
import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from ellm.reports.api import GENERATOR
from ellm.reports.estimates import Estimate
from ellm.reports.figures import STYLE

DOTS_PER_INCH = 200

Cell = str | int | Estimate | None

_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.5rem 0 0.3rem }
p, small { color: #555 }
img { width: 100% }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums }
th, td { padding: 0.25rem 0.6rem; border-bottom: 1px solid #ddd; text-align: left }
.number { text-align: right; white-space: nowrap }
"""
_INTERVALS = (
    "Figures are means over seeds. Bands, whiskers and brackets are 95% bootstrap intervals over "
    "seeds; with three seeds, that is their range, and with one, there is none."
)
_OWN_FILE = re.compile(r'<a href="([a-z0-9-]+\.(?:png|pdf|csv))"')


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    only_in_csv: Sequence[str] = ()


class Section(NamedTuple):
    name: str
    """Of its files."""
    title: str
    text: str
    draw: Callable[[], Figure] | None
    table: Table
    show_table: bool = True


def write_report(page: Path, title: str, sections: Sequence[Section]) -> None:
    """Of what the folder held, it removes only the files of the report that it replaces."""
    files = {section.name: _files(section) for section in sections}
    body = "".join(_section(section, files[section.name]) for section in sections)
    stale = _OWN_FILE.findall(page.read_text("utf-8")) if page.exists() else []
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">{GENERATOR}\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{_CSS}</style>\n'
        f"</head><body><h1>{escape(title)}</h1><p>{_INTERVALS}</p>\n{body}</body></html>\n",
        "utf-8",
    )
    for name in stale:
        (page.parent / name).unlink(missing_ok=True)
    for name, contents in files.items():
        for kind, data in contents.items():
            (page.parent / f"{name}.{kind}").write_bytes(data)


def _files(section: Section) -> dict[str, bytes]:
    files = {}
    if section.draw:
        with matplotlib.rc_context(STYLE):
            figure = section.draw()
            for kind in ("png", "pdf"):
                figure.savefig(output := io.BytesIO(), format=kind, dpi=DOTS_PER_INCH)
                files[kind] = output.getvalue()
    return files | {"csv": _csv(section.table).encode()}


def _section(section: Section, files: dict[str, bytes]) -> str:
    parts = [f"<h2>{escape(section.title)}</h2><p>{escape(section.text)}</p>"]
    if "png" in files:
        picture = base64.b64encode(files["png"]).decode()
        parts.append(f'<img alt="{escape(section.title)}" src="data:image/png;base64,{picture}">')
    if section.show_table:
        parts.append(_html(section.table))
    links = (f'<a href="{section.name}.{kind}">{kind.upper()}</a>' for kind in files)
    return "\n".join([*parts, f"<p>{' &middot; '.join(links)}</p>\n"])


def _html(table: Table) -> str:
    kinds = ["" if isinstance(cell, str) else ' class="number"' for cell in table.rows[0]]

    def row(tag: str, texts: Sequence[str]) -> str:
        cells = (
            f"<{tag}{kind}>{text}</{tag}>"
            for name, kind, text in zip(table.columns, kinds, texts, strict=True)
            if name not in table.only_in_csv
        )
        return f"<tr>{''.join(cells)}</tr>\n"

    head = row("th", list(map(escape, table.columns)))
    body = "".join(row("td", list(map(_shown, cells))) for cells in table.rows)
    return f'<div class="table"><table>{head}{body}</table></div>'


def _shown(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        interval = f" <small>[{cell.low:.2f}, {cell.high:.2f}]</small>"
        mean = "&ndash;" if math.isnan(cell.mean) else f"{cell.mean:.2f}"
        return mean if math.isnan(cell.low) else mean + interval
    return "&ndash;" if cell is None else escape(cell) if isinstance(cell, str) else f"{cell:,}"


def _csv(table: Table) -> str:
    """An estimate takes three columns."""
    writer = csv.writer(output := io.StringIO(), lineterminator="\n")
    wide = {i for row in table.rows for i, cell in enumerate(row) if isinstance(cell, Estimate)}
    writer.writerow(
        re.sub(r"\W+", "_", name.lower().replace("%", "percent")) + ending
        for index, name in enumerate(table.columns)
        for ending in (("", "_low", "_high") if index in wide else ("",))
    )
    writer.writerows([value for cell in row for value in _plain(cell)] for row in table.rows)
    return output.getvalue()


def _plain(cell: Cell) -> list[str | int | None]:
    if isinstance(cell, Estimate):
        return ["" if math.isnan(value) else f"{value:.6g}" for value in cell]
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return [f"'{cell}" if is_formula else cell]  # a spreadsheet would run it
