"""Metrics, from episodes in the format of `crafter.Recorder`."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from actors.envs.base import ACHIEVEMENT
from ellm.errors import InputError
from ellm.recordings import is_first_copy, read_recordings, run_or_file
from ellm.run_folder import RunFolder
from ellm.settings import Settings

BUDGET = 1_000_000
"""Crafter's benchmark counts the episodes that end within this many steps."""


def score(*files: str | os.PathLike[str], budget: int = BUDGET) -> dict[str, Any]:
    """Scores each seed by itself, and averages over them, as Crafter's protocol has it.

    A `stats.jsonl` or a run folder is one seed. A score file of Crafter's has many; `methods` then
    has the same figures for each method that it names.
    """
    if not files:
        raise InputError("there is no file to score")
    seen: set[object] = set()
    paths = (run_or_file(Path(file).expanduser()) for file in files)
    seeds = [
        e for path in paths if is_first_copy(RunFolder(path), seen) for e in read_recordings(path)
    ]
    runs = [summarise(each.within(budget)) for each in seeds]
    methods: dict[str, list[dict[str, Any]]] = {}
    for seed, run in zip(seeds, runs, strict=True):
        if seed.label:
            methods.setdefault(seed.label, []).append(run)
    named = {"methods": {name: _mean(each) for name, each in methods.items()}} if methods else {}
    return _mean(runs) | named


def _mean(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    score = fmean(run["crafter_score"] for run in runs)
    return {
        "training_crafter_score": score,
        "crafter_score": score,
        "achievements_per_episode": fmean(run["achievements_per_episode"] for run in runs),
        "success_rates": {
            name: fmean(run["success_rates"][name] for run in runs)
            for name in runs[0]["success_rates"]
        },
        "episodes": sum(run["episodes"] for run in runs),
        "seeds": len(runs),
    }


def summarise(episodes: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """Success rates are percentages, and the score is their geometric mean, offset by one."""
    rates = {
        key.removeprefix(ACHIEVEMENT): 100 * fmean(episode[key] >= 1 for episode in episodes)
        for key in episodes[0]
        if key.startswith(ACHIEVEMENT)
    }
    return {
        "crafter_score": math.expm1(fmean(map(math.log1p, rates.values() or [0]))),
        "achievements_per_episode": sum(rates.values()) / 100,
        "success_rates": rates,
        "episodes": len(episodes),
    }


def outcomes(episodes: Sequence[Mapping[str, float]], settings: Settings) -> dict[str, Any]:
    """The figures that a run's environment and task have."""
    found = summarise(episodes)
    if settings.env.name == "crafter":
        found["evaluation_crafter_score"] = found["crafter_score"]
        return found | (task_scores(episodes) if settings.transfer.task else {})
    kept = ("achievements_per_episode", "success_rates") if found["success_rates"] else ()
    return {key: found[key] for key in (*kept, "episodes")} | task_scores(episodes)


def task_scores(episodes: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The game's reward and, if the task can be solved, the share of episodes that did."""
    names = {"reward": "game_reward", "success": "success_rate"}
    return {names[key]: fmean(e[key] for e in episodes) for key in names if key in episodes[0]}


def unlocked(episode: Mapping[str, float]) -> int:
    return sum(count >= 1 for key, count in episode.items() if key.startswith(ACHIEVEMENT))


class Measure(NamedTuple):
    name: str
    of_episode: Callable[[Mapping[str, float]], float]
    brief: str
    """How a value of it is written in passing."""
    key: str
    """Of its mean, in a summary."""
    scale: float = 1
    """From that to what is shown."""


ACHIEVEMENTS = Measure(
    "Achievements per episode", unlocked, "{:.1f} achievements", "achievements_per_episode"
)
SUCCESS = Measure(
    "Success, %", lambda episode: 100 * episode["success"], "{:.0f}% success", "success_rate", 100
)
GAME_REWARD = Measure(
    "Game reward", lambda episode: episode["reward"], "reward {:.2f}", "game_reward"
)


def headline(keys: Iterable[str], task: str | None) -> Measure:
    """The one figure to follow, for episodes with these keys."""
    if "success" in (keys := set(keys)):
        return SUCCESS
    counts = any(key.startswith(ACHIEVEMENT) for key in keys)
    return ACHIEVEMENTS if counts and not task else GAME_REWARD


def summary_headline(summary: Mapping[str, Any], task: str | None) -> Measure:
    """The same, for a finished run."""
    ranked = (SUCCESS, GAME_REWARD) if task else (SUCCESS, ACHIEVEMENTS, GAME_REWARD)
    return next(each for each in ranked if each.key in summary)
