"""Writes a report: the page, with its figures inside it, and each figure and table as a file."""

import base64
import csv
import io
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from ellm.analysis.reports.estimates import Estimate
from ellm.analysis.reports.figures import STYLE
from ellm_common.errors import InputError
from ellm_common.files import replacing

DOTS_PER_INCH = 200
_FIGURE_KINDS = ("png", "pdf")

Cell = str | int | Estimate | None

GENERATOR = '<meta name="generator" content="ellm-rl report, format 1">'
_OWN_FILE = re.compile(r'<a href="([a-z0-9-]+\.(?:png|pdf|csv))"')


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


class Section(NamedTuple):
    name: str
    """The stem of the section's file names."""
    title: str
    text: str
    draw: Callable[[], Figure] | None
    table: Table
    show_table: bool = True

    @property
    def file_names(self) -> list[str]:
        kinds = (*_FIGURE_KINDS, "csv") if self.draw else ("csv",)
        return [f"{self.name}.{kind}" for kind in kinds]


def check_folder(page: Path) -> None:
    folder = page.parent
    ours = page.is_file() and GENERATOR.encode() in page.read_bytes()
    if not ours and any(folder.iterdir()):
        raise InputError(f"{folder} is neither empty nor an earlier report; choose another --out")


def write_report(page: Path, title: str, sections: Sequence[Section]) -> None:
    """Writes the page and its files. It removes only the files of the report that it replaces."""
    stale = _OWN_FILE.findall(page.read_text("utf-8")) if page.exists() else []
    for name in (name for section in sections for name in section.file_names):
        if name not in stale and os.path.lexists(page.parent / name):
            raise InputError(
                f"{page.parent / name} is no part of the earlier report, and would be replaced; "
                "move it, or choose another --out"
            )
    files = {section.name: _files(section) for section in sections}
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.globals |= {"base64": base64.b64encode, "isnan": math.isnan, "generator": GENERATOR}
    text = pages.get_template("page.html").render(title=title, sections=sections, files=files)
    for name in stale:
        (page.parent / name).unlink(missing_ok=True)
    with replacing(page) as file:  # before its files, so that a later report knows them as its own
        file.write(text)
    for name, contents in files.items():
        for kind, data in contents.items():
            (page.parent / f"{name}.{kind}").write_bytes(data)


def _files(section: Section) -> dict[str, bytes]:
    files = {}
    if section.draw:
        with matplotlib.rc_context(STYLE):
            figure = section.draw()
            for kind in _FIGURE_KINDS:
                output = io.BytesIO()
                figure.savefig(output, format=kind, dpi=DOTS_PER_INCH)
                files[kind] = output.getvalue()
    return files | {"csv": _csv(section.table).encode()}


def _csv(table: Table) -> str:
    """Formats a table as CSV, with three columns for an estimate: mean, low and high."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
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
