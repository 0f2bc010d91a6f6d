"""Reads recorded episodes, from a `stats.jsonl`."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from actors.envs.episodes import ACHIEVEMENT
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from ellm_common.files import parse_json_lines

logger = logging.getLogger("ellm")

OPTIONAL = ("reward", "success")
UNFINISHED_SHARE = 0.01
"""Runs of one length may differ by this share in the steps of their finished episodes."""


@dataclass(frozen=True)
class Recording:
    """The training episodes of one seed."""

    name: str
    """What error messages call the recording."""
    episodes: list[dict[str, float]]
    ends: list[float]
    """The step at which each episode ended."""
    label: str | None = None
    """What the file calls its method, if it says."""

    @property
    def steps(self) -> int:
        return int(max(self.ends, default=0))

    def is_as_long_as(self, other: "Recording") -> bool:
        """Tells whether two recordings are equally long, allowing for unfinished episodes."""
        longest_episode = max(each["length"] for each in (*self.episodes, *other.episodes))
        return math.isclose(
            self.steps, other.steps, rel_tol=UNFINISHED_SHARE, abs_tol=longest_episode
        )

    def within(self, budget: float) -> list[dict[str, float]]:
        kept = [each for each, end in zip(self.episodes, self.ends, strict=True) if end <= budget]
        if not kept:
            raise InputError(f"{self.name} has no episode that ends within {budget:,} steps")
        return kept


def run_or_file(path: Path) -> Path:
    """Replaces a finished run's `stats.jsonl` with its folder, and keeps any other path."""
    folder = RunFolder(path.parent)
    is_run = folder.has_run and folder.finished
    return path.parent if path.name == "stats.jsonl" and is_run else path


def is_first_copy(folder: RunFolder, seen: set[object]) -> bool:
    """Tells whether a run or file is new to `seen`, and adds it, so no seed counts twice."""
    identity = folder.identity if folder.has_run else folder.path.resolve()
    first = identity not in seen
    if not first:
        logger.warning("Leaving out %s: it, or a copy of it, is counted already", folder.location)
    seen.add(identity)
    return first


def parse_stats(text: str, path: Path, required: Sequence[str] = ("length",)) -> Recording:
    lines = parse_json_lines(text, path)
    episodes = [parse_episode(line, f"{path}, line {number}", required) for number, line in lines]
    return Recording(str(path), episodes, list(accumulate(each["length"] for each in episodes)))


def parse_episode(line: Any, where: str, required: Sequence[str]) -> dict[str, float]:
    if not isinstance(line, dict):
        raise InputError(f"{where}: not an episode, which is a JSON object")
    counts = (e for e in line if e.startswith(ACHIEVEMENT) and len(required) == 1)
    keys = [*required, *counts, *(key for key in OPTIONAL if key in line)]
    for key in keys:
        check_number(line, key, where)
    return {key: line[key] for key in keys}


def check_number(row: dict[str, Any], key: str, where: str) -> None:
    if key not in row:
        raise InputError(f"{where}: {key} is missing")
    value, signed = row[key], key == "reward"
    if type(value) not in (int, float) or not abs(value) < math.inf or (value < 0 and not signed):
        raise InputError(f"{where}: {key} is {value!r}, not a {'number' if signed else 'count'}")
