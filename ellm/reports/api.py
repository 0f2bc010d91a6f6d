"""`ellm.report`."""

import os
from pathlib import Path

from ellm.captioner.model_folder import DESCRIPTION
from ellm.errors import InputError
from ellm.locations import Location
from ellm.run_folder import Run

GENERATOR = '<meta name="generator" content="ellm-rl report, format 1">'


def report(*sources: Location, out: str | os.PathLike[str] = "report", title: str = "ELLM") -> Path:
    """Writes `index.html`, which needs no other file, and its figures and tables beside it.

    A source is a run folder, a folder of them, a `stats.jsonl`, one of Crafter's score files, or
    an evaluated captioner's folder. `out` is a new or empty folder, or an earlier report's.
    """
    if not sources:
        raise InputError("there is nothing to report on")
    page = Path(out).expanduser() / "index.html"
    _check_folder(page)
    from ellm.reports.captioners import captioner_sections
    from ellm.reports.page import write_report
    from ellm.reports.sections import sections
    from ellm.reports.sources import read_groups

    captioners = list(dict.fromkeys(filter(None, map(_captioner, sources))))
    others = [each for each in sources if not _captioner(each)]
    of_runs = sections(read_groups(others)) if others else ()
    write_report(page, title, [*of_runs, *captioner_sections(captioners)])
    return page


def _captioner(source: Location) -> Path | None:
    folder = None if isinstance(source, Run) else Path(source).expanduser().absolute()
    return folder if folder and (folder / DESCRIPTION).is_file() else None


def _check_folder(page: Path) -> None:
    folder = page.parent
    ours = page.is_file() and GENERATOR.encode() in page.read_bytes()
    if folder.is_file() or (not ours and any(folder.glob("*"))):
        raise InputError(f"{folder} is neither empty nor an earlier report; choose another --out")
