"""Finds the runs that a report is about, and groups those that differ in their seed alone."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ellm.analysis.recordings import is_first_copy, parse_stats, run_or_file
from ellm.analysis.reports.groups import PANEL_KEYS, Group, Seed
from ellm.analysis.reports.labels import EXPERIMENT, name_groups
from ellm.analysis.reports.random_level import random_level
from ellm.config.fields import value_of
from ellm.config.loading import merge_settings
from ellm.config.parts import own_parts
from ellm.extensions import extensions
from ellm.store.locations import Location, inside, open_folder
from ellm.store.run_folder import QUALITY_FILE, QUALITY_VERSION, Run, RunFolder
from ellm_common.errors import InputError
from ellm_common.files import read_json_lines, read_json_object, read_text
from ellm_common.migrations import upgrade_scores
from llm_service.settings import BACKEND

logger = logging.getLogger("ellm.report")

_IN_PANEL = re.compile(rf" (?:{'|'.join(PANEL_KEYS)})=\S*")
"""Matches the part of a sweep's label that a panel's title says already."""
_STEPS_IN_LABEL = re.compile(r"(?<!\S)steps=\S*")


def read_groups(sources: Iterable[Location]) -> list[Group]:
    """Reads the runs into groups, and adds random play to each panel where no source has it."""
    groups: dict[Any, Group] = {}
    for key, group, seed in read_runs(sources):
        seeds = groups.setdefault(key, group).seeds
        if group.is_ours and any(_is_repeat(seed, other) for other in seeds):
            logger.warning("Leaving out %s: it repeats a run of its seed", seed.recording.name)
        else:
            seeds.append(seed)
    if not groups:
        raise InputError("none of these runs has finished")
    found = [part for group in groups.values() for part in _by_length(group)]
    name_groups(found)
    panels = {group.where: group for group in found if not group.wrapped}
    for group in found:
        if group.is_random:
            panels.pop(group.where, None)
    return [*found, *filter(None, map(random_level, panels.values()))]


def _is_repeat(seed: Seed, other: Seed) -> bool:
    """Tells whether two runs are one and the same, as serial ones of one seed are."""
    is_same_seed = seed.number is not None and seed.number == other.number
    return is_same_seed and seed.recording.episodes == other.recording.episodes


def _by_length(group: Group) -> list[Group]:
    """Splits a group of outside recordings by length, which only their episodes reveal."""
    if group.is_ours:
        return [group]
    parts: list[Group] = []
    for seed in sorted(group.seeds, key=lambda seed: -seed.recording.steps):
        if not parts or not seed.recording.is_as_long_as(parts[-1].seeds[0].recording):
            parts.append(replace(group, seeds=[]))
        parts[-1].seeds.append(seed)
    if len(parts) > 1:
        for part in parts:
            part.label += f" steps={part.steps}"
    return parts


def read_runs(sources: Iterable[Location]) -> Iterator[tuple[Any, Group, Seed]]:
    """Yields each run as the key of its group, a new such group, and its seed."""
    seen: set[object] = set()
    for source in sources:
        for location in _expand(source):
            with open_folder(location) as folder:
                unfinished = folder.has_run and not folder.finished  # a copy may have finished
                if unfinished or is_first_copy(folder, seen):
                    yield from _read_run(folder) if folder.has_run else _read_file(folder.path)


def _expand(source: Location) -> list[Path | str]:
    """Returns the run folders in a source or, if it has none, its files of episodes."""
    text = os.fspath(source.path if isinstance(source, Run) else source)
    if "://" not in text:
        file = Path(text).expanduser()
        if file.is_file():
            return [run_or_file(file.absolute())]
    with open_folder(source) as folder:
        runs = [inside(folder.location, path) for path in folder.inner_runs()]
        found = runs or [
            *sorted(folder.path.rglob("stats.jsonl")),
            *sorted(folder.path.glob("*.json")),
        ]
        if not found:
            raise InputError(f"{folder.location} is no file, and holds no run or recorded episodes")
        return found


def _read_run(folder: RunFolder) -> Iterator[tuple[Any, Group, Seed]]:
    settings = folder.settings()
    if not folder.finished:
        logger.warning("Leaving out %s, which has not finished", folder.location)
        return
    folder.fetch("stats.jsonl", "metrics.jsonl", QUALITY_FILE)
    summary = upgrade_scores(folder.read_json("summary.json"))
    quality = None
    if (folder.path / QUALITY_FILE).is_file():
        quality = read_json_object(folder.path / QUALITY_FILE, QUALITY_VERSION)
        quality = quality if quality.get("steps") == summary["steps"] else None
    asked = summary.get("cache_hit_rate") is not None
    prompts = sorted((folder.path / "prompts").glob("*.txt")) if asked else []
    key = (
        summary["steps"],
        folder.wrapped,
        settings.output.label,
        settings.output.environment,
        own_parts(settings).get(BACKEND),
        *(value_of(settings, name) for name in EXPERIMENT),
        *(path.read_bytes() for path in prompts),
    )
    is_random = settings.method == "random" and not settings.transfer.task
    label = _IN_PANEL.sub("", settings.output.label or "")
    if summary["steps"] != settings.steps:  # a callback has stopped it
        settings = settings.model_copy(update={"steps": summary["steps"]})
        label = _STEPS_IN_LABEL.sub(f"steps={settings.steps}", label)
    stats = folder.path / "stats.jsonl"
    recording = parse_stats(read_text(stats), stats)
    metrics = folder.path / "metrics.jsonl"
    rows = [row for _, row in read_json_lines(metrics)] if metrics.is_file() else []
    number = None if folder.wrapped else settings.seed  # the user's learner has its own
    run_steps = _run_steps(rows, recording.ends)
    seed = Seed(recording, summary, quality, run_steps, number, rows, folder.origin)
    yield key, Group(label, settings, is_random=is_random, wrapped=folder.wrapped), seed


def _run_steps(rows: Sequence[dict[str, Any]], sums: list[float]) -> list[float]:
    """Estimates the run's step count at each episode's end, from the rows of its metrics."""
    marks = {0: 0} | {
        row["training_episodes"]: row["steps"]
        for row in rows
        if 0 < row["training_episodes"] <= len(sums)
    }
    known = [sums[count - 1] if count else 0 for count in marks]
    return np.maximum(sums, np.interp(sums, known, list(marks.values()))).tolist()


def _read_file(path: Path) -> Iterator[tuple[Any, Group, Seed]]:
    """Reads an outside recording, labelled by its method, its method's folder or its name."""
    [read], [overrides] = extensions("report:read_file"), extensions("report:FILE_SETTINGS")
    for recording in read(path):
        if not recording.episodes:
            raise InputError(f"{recording.name} has no episode")
        folder = path.parent
        if folder.name.lower().removeprefix("seed").lstrip("-_=").isdigit():
            folder = folder.parent
        label = recording.label or (folder.name if path.stem == "stats" else path.stem)
        yield label, Group(label, merge_settings(overrides), is_ours=False), Seed(recording)
