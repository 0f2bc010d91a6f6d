"""Writes a report: the page, with its figures inside it, and each figure and table as a file."""

import base64
import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from ellm.analysis.reports.figures import COLUMN, PAGE, STYLE
from ellm.analysis.reports.tables import Table, as_csv, as_latex, interval, words
from ellm_common.errors import InputError
from ellm_common.files import replacing

DOTS_PER_INCH = 200
_WIDTHS = {"": PAGE, "-column": COLUMN}

GENERATOR = '<meta name="generator" content="ellm-rl report, format 1">'
_OWN_FILE = re.compile(r'<a href="([a-z0-9-]+\.(?:png|pdf|csv|tex))"')


class Section(NamedTuple):
    name: str
    """The stem of the section's file names."""
    title: str
    text: str
    draw: Callable[[float], Figure] | None
    """Draws the figure at a width in inches."""
    table: Table
    show_table: bool = True


def check_folder(page: Path) -> None:
    folder = page.parent
    ours = page.is_file() and GENERATOR.encode() in page.read_bytes()
    if not ours and any(folder.iterdir()):
        raise InputError(f"{folder} is neither empty nor an earlier report; choose another --out")


def write_report(page: Path, title: str, lines: Sequence[str], sections: Sequence[Section]) -> None:
    """Writes the page and its files. It removes only the files of the report that it replaces.

    The first of the `lines` is the page's heading, and the others follow it.
    """
    sections = [each._replace(table=each.table.filled()) for each in sections if each.table.rows]
    files = {section.name: _files(section) for section in sections}
    stale = _OWN_FILE.findall(page.read_text("utf-8")) if page.exists() else []
    for name in (name for own in files.values() for name in own):
        if name not in stale and os.path.lexists(page.parent / name):
            raise InputError(
                f"{page.parent / name} is no part of the earlier report, and would be replaced; "
                "move it, or choose another --out"
            )
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.globals |= {"base64": base64.b64encode, "words": words, "interval": interval}
    text = pages.get_template("page.html").render(
        generator=GENERATOR, title=title, lines=lines, sections=sections, files=files
    )
    for name in stale:
        (page.parent / name).unlink(missing_ok=True)
    with replacing(page) as file:  # before its files, so that a later report knows them as its own
        file.write(text)
    for own in files.values():
        for name, data in own.items():
            (page.parent / name).write_bytes(data)


def _files(section: Section) -> dict[str, bytes]:
    """Returns the contents of the section's files, by name."""
    files = {}
    for ending, width in _WIDTHS.items() if section.draw else ():
        with matplotlib.rc_context(STYLE):
            figure = section.draw(width)  # type: ignore[misc]
            for kind in ("png", "pdf"):
                output = io.BytesIO()
                figure.savefig(output, format=kind, dpi=DOTS_PER_INCH * (1.5 if ending else 1))
                files[f"{section.name}{ending}.{kind}"] = output.getvalue()
    files[f"{section.name}.csv"] = as_csv(section.table).encode()
    if section.show_table:
        files[f"{section.name}.tex"] = as_latex(section.table).encode()
    return files
