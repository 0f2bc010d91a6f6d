"""Reads recorded episodes: `crafter.Recorder`'s `stats.jsonl`, and Crafter's score files."""

import logging
import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from actors.envs.base import ACHIEVEMENT
from ellm.errors import InputError
from ellm.run_folder import RunFolder
from ellm.text_files import parse_json, parse_json_lines, read_text

logger = logging.getLogger("ellm")

_OPTIONAL = ("reward", "success")
_SCORE_FILE = re.compile(r"\s*(\[\s*[{\]]|\{.*\"xs\"\s*:)", re.DOTALL)


@dataclass(frozen=True)
class Recording:
    """The training episodes of one seed."""

    name: str
    """For messages."""
    episodes: list[dict[str, float]]
    ends: list[float]
    """The step at which each ended."""
    label: str | None = None
    """A score file's `method`, and its `task` if it has one: with Crafter's reward, or without."""

    def within(self, budget: float) -> list[dict[str, float]]:
        kept = [each for each, end in zip(self.episodes, self.ends, strict=True) if end <= budget]
        if not kept:
            raise InputError(f"{self.name} has no episode that ends within {budget:,} steps")
        return kept


def run_or_file(path: Path) -> Path:
    """A run's `stats.jsonl` stands for its folder, which knows more about it."""
    return path.parent if path.name == "stats.jsonl" and RunFolder(path.parent).has_run else path


def is_first_copy(folder: RunFolder, seen: set[object]) -> bool:
    """Adds it to `seen`. A copy of a run is no second seed, nor is a file that is named twice."""
    identity = folder.identity if folder.has_run else folder.path.resolve()
    if not (first := identity not in seen):
        logger.warning("Leaving out %s: it, or a copy of it, is counted already", folder.location)
    seen.add(identity)
    return first


def read_recordings(path: Path, *, of_crafter: bool = True) -> list[Recording]:
    """A `stats.jsonl`, or a folder with one, is one seed. A score file is a list of them."""
    path = path / "stats.jsonl" if path.is_dir() else path
    text = read_text(path)
    if not _SCORE_FILE.match(text):
        lines = parse_json_lines(text, path)
        episodes = [_episode(line, f"{path}, line {number}", of_crafter) for number, line in lines]
        return [Recording(str(path), episodes, list(accumulate(e["length"] for e in episodes)))]
    try:
        runs = parse_json(text)
    except ValueError as error:
        raise InputError(f"{path} is not JSON ({error})") from None
    if not runs:
        raise InputError(f"{path} holds no run")
    runs = runs if isinstance(runs, list) else [runs]
    return [_published(run, f"{path}, run {number}") for number, run in enumerate(runs, 1)]


def _published(run: Any, where: str) -> Recording:
    if not isinstance(run, dict) or not isinstance(run.get("xs"), list):
        raise InputError(f"{where}: not a run, which is a JSON object with a list `xs`")
    if not isinstance(run.get("method"), str) or not run["method"].strip():
        raise InputError(f"{where}: `method` must be a name")
    ends = run["xs"]
    columns = {key: run[key] for key in ("xs", *_counts(), *_OPTIONAL) if key in run}
    for key, column in columns.items():
        if not isinstance(column, list) or len(column) != len(ends):
            raise InputError(f"{where}: {key} must be a list as long as xs, which has {len(ends)}")
    episodes = []
    for number, values in enumerate(zip(*columns.values(), strict=True), 1):
        row, place = dict(zip(columns, values, strict=True)), f"{where}, episode {number}"
        _check_number(row, "xs", place)
        episodes.append(_episode(row, place))
    task = f" ({run['task']})" if run.get("task") else ""
    return Recording(
        where, episodes, ends, unicodedata.normalize("NFKC", run["method"]).strip() + task
    )


def _episode(line: Any, where: str, of_crafter: bool = True) -> dict[str, float]:
    if not isinstance(line, dict):
        raise InputError(f"{where}: not an episode, which is a JSON object")
    counts = (
        _counts() if of_crafter else ["length", *(e for e in line if e.startswith(ACHIEVEMENT))]
    )
    keys = [*counts, *(key for key in _OPTIONAL if key in line)]
    for key in keys:
        _check_number(line, key, where)
    return {key: line[key] for key in keys}


def _check_number(row: dict[str, Any], key: str, where: str) -> None:
    if key not in row:
        raise InputError(f"{where}: {key} is missing")
    value, signed = row[key], key == "reward"
    if type(value) not in (int, float) or not abs(value) < math.inf or (value < 0 and not signed):
        raise InputError(f"{where}: {key} is {value!r}, not a {'number' if signed else 'count'}")


@cache
def _counts() -> list[str]:
    from actors.envs.crafter.names import ACHIEVEMENTS

    return ["length", *(ACHIEVEMENT + name for name in ACHIEVEMENTS)]
