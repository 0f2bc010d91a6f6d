"""Crafter's score, of `crafter.Recorder`'s `stats.jsonl` files and of its published score files."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from actors.envs.episodes import ACHIEVEMENT, Episode, achievements
from ellm.analysis.recordings import (
    OPTIONAL,
    Recording,
    check_number,
    is_first_copy,
    parse_episode,
    parse_stats,
    run_or_file,
)
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from ellm_common.files import parse_json, read_text

BUDGET = 1_000_000
"""Crafter's benchmark counts the episodes that end within this many steps."""


_SCORE_FILE = re.compile(r"\s*(\[\s*[{\]]|\{.*\"xs\"\s*:)", re.DOTALL)


def score(*files: str | os.PathLike[str], budget: int = BUDGET) -> dict[str, Any]:
    """Computes the training Crafter score of each seed, and averages over the seeds.

    Args:
        *files: Run folders, `stats.jsonl` files or Crafter's score files.
        budget: Only episodes that end by this step count.

    Returns:
        `training_crafter_score`, `achievements_per_episode` and `success_rates`. Score files add
        the same for each of their `methods`.
    """
    if not files:
        raise InputError("there is no file to score")
    seen: set[object] = set()
    paths = (run_or_file(Path(file).expanduser()) for file in files)
    seeds = [
        e for path in paths if is_first_copy(RunFolder(path), seen) for e in read_recordings(path)
    ]
    runs = [_figures(each.within(budget)) for each in seeds]
    methods: dict[str, list[dict[str, Any]]] = {}
    for seed, run in zip(seeds, runs, strict=True):
        if seed.label:
            methods.setdefault(seed.label, []).append(run)
    named = {"methods": {name: _mean(each) for name, each in methods.items()}} if methods else {}
    return _mean(runs) | named


def _figures(episodes: Sequence[Episode]) -> dict[str, Any]:
    from ellm.envs.crafter.environment import crafter_score

    return achievements(episodes) | {"training_crafter_score": crafter_score(episodes)}


def _mean(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        "training_crafter_score": fmean(run["training_crafter_score"] for run in runs),
        "achievements_per_episode": fmean(run["achievements_per_episode"] for run in runs),
        "success_rates": {
            name: fmean(run["success_rates"][name] for run in runs)
            for name in runs[0]["success_rates"]
        },
        "episodes": sum(run["episodes"] for run in runs),
        "seeds": len(runs),
    }


def read_recordings(path: Path) -> list[Recording]:
    """Reads one seed from a `stats.jsonl` or its folder, or many from a Crafter score file."""
    path = path / "stats.jsonl" if path.is_dir() else path
    text = read_text(path)
    if not _SCORE_FILE.match(text):
        return [parse_stats(text, path, _counts())]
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
    columns = {key: run[key] for key in ("xs", *_counts(), *OPTIONAL) if key in run}
    for key, column in columns.items():
        if not isinstance(column, list) or len(column) != len(ends):
            raise InputError(f"{where}: {key} must be a list as long as xs, which has {len(ends)}")
    episodes = []
    for number, values in enumerate(zip(*columns.values(), strict=True), 1):
        row, place = dict(zip(columns, values, strict=True)), f"{where}, episode {number}"
        check_number(row, "xs", place)
        episodes.append(parse_episode(row, place, _counts()))
    task = f" ({run['task']})" if run.get("task") else ""
    return Recording(
        where, episodes, ends, unicodedata.normalize("NFKC", run["method"]).strip() + task
    )


@cache
def _counts() -> list[str]:
    from ellm.envs.crafter.names import ACHIEVEMENTS

    return ["length", *(ACHIEVEMENT + name for name in ACHIEVEMENTS)]
