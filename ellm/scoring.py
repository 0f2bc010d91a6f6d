"""Crafter's metrics, from episodes in the format of `crafter.Recorder`."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ellm.errors import InputError
from ellm.text_files import read_json_lines

PREFIX = "achievement_"
BUDGET = 1_000_000
"""Crafter's benchmark counts the episodes that end within this many steps."""


def score(*files: str | os.PathLike[str], budget: int = BUDGET) -> dict[str, Any]:
    """Scores each `stats.jsonl` (or run folder) as one seed, and averages over them."""
    if not files:
        raise InputError("there is no file to score")
    runs = [summarise(_read_episodes(Path(file).expanduser(), budget)) for file in files]
    return {
        **{
            key: fmean(run[key] for run in runs)
            for key in ("crafter_score", "achievements_per_episode")
        },
        "success_rates": {
            name: fmean(run["success_rates"][name] for run in runs)
            for name in runs[0]["success_rates"]
        },
        "episodes": sum(run["episodes"] for run in runs),
    }


def summarise(episodes: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """Success rates are percentages, and the score is their geometric mean, offset by one."""
    rates = {
        key.removeprefix(PREFIX): 100 * fmean(episode[key] >= 1 for episode in episodes)
        for key in episodes[0]
        if key.startswith(PREFIX)
    }
    return {
        "crafter_score": math.expm1(fmean(map(math.log1p, rates.values()))),
        "achievements_per_episode": sum(rates.values()) / 100,
        "success_rates": rates,
        "episodes": len(episodes),
    }


def unlocked(episode: Mapping[str, float]) -> int:
    return sum(count >= 1 for key, count in episode.items() if key.startswith(PREFIX))


def _read_episodes(path: Path, budget: int) -> list[dict[str, float]]:
    from actors.envs.crafter.names import ACHIEVEMENTS

    if path.is_dir():
        path /= "stats.jsonl"
    keys = ["length", *(PREFIX + name for name in ACHIEVEMENTS)]
    episodes, steps = [], 0
    for number, line in read_json_lines(path):
        if not isinstance(line, dict):
            raise InputError(f"{path}, line {number}: not an episode, which is a JSON object")
        for key in keys:
            value: Any = line.get(key)
            if type(value) not in (int, float) or not 0 <= value < math.inf:
                problem = f"is {value!r}, not a count" if key in line else "is missing"
                raise InputError(f"{path}, line {number}: {key} {problem}")
        if (steps := steps + line["length"]) > budget:
            break
        episodes.append({key: line[key] for key in keys})
    if not episodes:
        raise InputError(f"{path} has no episode that ends within {budget:,} steps")
    return episodes
