"""`ellm.report`."""

import os
from pathlib import Path

from ellm.store.captioner_folder import DESCRIPTION
from ellm.store.locations import Location
from ellm.store.outputs import output_folder
from ellm.store.run_folder import Run
from ellm_common.errors import InputError


def report(*sources: Location, out: str | os.PathLike[str] = "report", title: str = "ELLM") -> Path:
    """Writes a self-contained `index.html`, and its figures and tables beside it.

    Args:
        *sources: Runs, folders of runs, `stats.jsonl` files, Crafter's score files, or evaluated
            captioners' folders.
        out: A new or empty folder, or an earlier report's.
        title: The page's title.

    Returns:
        The page's path.
    """
    if not sources:
        raise InputError("there is nothing to report on")
    from ellm.analysis.reports.captioners import captioner_sections
    from ellm.analysis.reports.page import check_folder, write_report
    from ellm.analysis.reports.sections import sections
    from ellm.analysis.reports.sources import read_groups

    captioners = list(dict.fromkeys(filter(None, map(_captioner, sources))))
    others = [each for each in sources if not _captioner(each)]
    with output_folder(out) as folder:
        page = folder / "index.html"
        check_folder(page)
        of_runs = sections(read_groups(others)) if others else ()
        write_report(page, title, [*of_runs, *captioner_sections(captioners)])
    return page


def _captioner(source: Location) -> Path | None:
    folder = None if isinstance(source, Run) else Path(source).expanduser().absolute()
    return folder if folder and (folder / DESCRIPTION).is_file() else None
