"""Reads a run's status, from its folder or from its live page."""

import json
from typing import Any

from ellm.config.settings import DashboardSettings
from ellm.monitoring.states import ENDED, as_of_now
from ellm.store.locations import Location, inside, open_folder
from ellm.store.run_folder import STATUS_FILE, STATUS_VERSION, RunFolder
from ellm_common.errors import InputError
from ellm_common.files import check_version
from ellm_common.urls import redact

DEFAULT_URL = f"http://{DashboardSettings().host}:{DashboardSettings().port}"


def status(run: Location | None = None) -> dict[str, Any]:
    """Reads the status that the live page shows.

    Args:
        run: A run, a folder of runs, or a live page's URL, by default the local one.

    Returns:
        `state`, `steps`, `steps_per_second` and more. A folder of runs gives `state`, and each
        one's status in `runs`.
    """
    run = DEFAULT_URL if run is None else run
    if isinstance(run, str) and run.startswith(("http://", "https://")):
        return _checked(_from_page(run), redact(run))
    with open_folder(run) as folder:
        if folder.has_run or (folder.path / STATUS_FILE).is_file():
            return _of_run(folder)
        paths = folder.inner_runs()
        if not paths:
            raise InputError(f"{folder.location} is not a started run: it has no {STATUS_FILE}")
        runs = {path: _of_inner_run(inside(folder.location, path)) for path in paths}
    return {"version": STATUS_VERSION, "state": _state_of_all(runs), "runs": runs}


def _state_of_all(runs: dict[str, dict[str, Any]]) -> str:
    states = {each["state"] for each in runs.values()}
    live = [each for each in runs.values() if each["state"] not in ENDED]
    if live:
        return "stalled" if all(each.get("reason") for each in live) else "training"
    if "failed" in states:
        return "failed"
    return "finished" if states == {"finished"} else "stopped"


def _of_run(folder: RunFolder) -> dict[str, Any]:
    if (folder.path / STATUS_FILE).is_file():
        data = _checked(folder.read_json(STATUS_FILE), str(folder.location))
    else:  # it has only just begun, or was killed then
        from ellm.monitoring.tracker import Tracker, describe_run

        data = Tracker(describe_run(folder.settings(), folder), 1, {}).status(0)
        data["updated"] = (folder.path / "run.json").stat().st_mtime
    if folder.finished:  # even if it was killed before it could say so
        data |= {"state": "finished", "reason": None}
    return as_of_now(data) | {"resume": folder.resume_hint}


def _of_inner_run(location: Location) -> dict[str, Any]:
    """Reads one run of a folder. A damaged one gives a warning, so as not to hide the others."""
    try:
        return status(location)
    except InputError as error:
        return {"state": "silent", "warning": str(error)}


def _from_page(url: str) -> Any:
    from http.client import HTTPException
    from urllib.request import ProxyHandler, build_opener

    root = url.partition("?")[0].rstrip("/")  # reading needs no token
    try:
        with build_opener(ProxyHandler({})).open(f"{root}/{STATUS_FILE}", None, 5) as page:
            return json.load(page)
    except (OSError, ValueError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise InputError(f"no run answers at {redact(url)} ({reason}); name its folder") from None


def _checked(data: Any, source: str) -> dict[str, Any]:
    match data:
        case {"version": _, "state": str(), "updated": float(), "run": dict()}:
            check_version(data, STATUS_VERSION, source)
            return data
    raise InputError(f"{source} has no status of a run")
