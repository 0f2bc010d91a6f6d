"""`ellm.report`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ellm.config.loading import merge_settings
from ellm.store.captioner_folder import DESCRIPTION
from ellm.store.locations import Location
from ellm.store.outputs import output_folder
from ellm.store.run_folder import Run
from ellm_common.errors import InputError


def report(
    *sources: Location,
    out: str | os.PathLike[str] = "report",
    title: str | None = None,
    metric: str | None = None,
    labels: Mapping[str, str] | None = None,
    controls: Sequence[str] | str = (),
    smoothing: int | str | None = None,
) -> Path:
    """Writes a self-contained `index.html`, and its figures and tables beside it.

    Args:
        *sources: Runs, folders of runs, `stats.jsonl` files, Crafter's score files, or evaluated
            captioners' folders.
        out: A new or empty folder, or an earlier report's.
        title: The page's title. By default, it says whether the LLM helps, if the runs can tell.
        metric: The figure to compare: any column of the report's `seeds.csv`. By default, the
            environment's success, its achievements or its reward.
        labels: New names for methods and environments, by the names that the report gives them.
        controls: The names of the methods that the others are compared with.
        smoothing: The steps that each point of a learning curve averages, such as `"20k"`.

    Returns:
        The page's path.
    """
    return write(sources, out, title, metric, labels, controls, smoothing)[0]


def write(
    sources: Sequence[Location],
    out: str | os.PathLike[str],
    title: str | None = None,
    metric: str | None = None,
    labels: Mapping[str, str] | None = None,
    controls: Sequence[str] | str = (),
    smoothing: int | str | None = None,
) -> tuple[Path, list[str]]:
    """Does as `report`, and also returns the lines that say whether the LLM helps."""
    if not sources:
        raise InputError("there is nothing to report on")
    window = None if smoothing is None else _steps(smoothing)
    from ellm.analysis.reports.captioners import captioner_sections
    from ellm.analysis.reports.contents import contents
    from ellm.analysis.reports.page import check_folder, write_report
    from ellm.analysis.reports.readings import Reader

    captioners = list(dict.fromkeys(filter(None, map(_captioner, sources))))
    runs = [each for each in sources if not _captioner(each)]
    controls = [controls] if isinstance(controls, str) else controls
    with output_folder(out) as folder:
        page = folder / "index.html"
        check_folder(page)
        reader = Reader(metric, window)
        verdict, sections = contents(runs, reader, labels or {}, controls) if runs else ([], [])
        lines = [*filter(None, [title]), *verdict] or ["ELLM"]
        write_report(page, title or "ELLM", lines, [*sections, *captioner_sections(captioners)])
    return page, verdict


def _steps(given: int | str) -> int:
    try:
        return merge_settings(overrides={"steps": given}).steps
    except InputError as error:
        raise InputError(f"smoothing is a number of {error}") from None


def _captioner(source: Location) -> Path | None:
    folder = None if isinstance(source, Run) else Path(source).expanduser().absolute()
    return folder if folder and (folder / DESCRIPTION).is_file() else None
