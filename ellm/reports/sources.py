"""Finds the runs that a report is about, and groups those that differ in their seed alone."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Any, get_args

import numpy as np

from actors.settings import EnvSettings
from actors.user_code import UserCodeError
from ellm.config import FIELDS, changed_keys
from ellm.errors import InputError
from ellm.locations import Location, inside, open_folder
from ellm.recordings import Recording, is_first_copy, read_recordings, run_or_file
from ellm.reports.chance import random_play
from ellm.run_folder import PLACEMENT, QUALITY_FILE, QUALITY_VERSION, Run, RunFolder
from ellm.scoring import outcomes
from ellm.settings import Settings, TaskName
from ellm.text_files import check_version, read_json_lines

logger = logging.getLogger("ellm.report")

_INCIDENTAL = (*PLACEMENT, "seed", "transfer.source", "llm.revision", "goals.templates")
_IN_PANEL = re.compile(r" env\.(?:scene|episode|variant)=\S*")
"""What a sweep adds to a label, and a panel's title says already."""
_EXPERIMENT = [key for key in FIELDS if not key.startswith(_INCIDENTAL)]


@dataclass(frozen=True)
class Seed:
    recording: Recording
    final: dict[str, Any] | None = None
    """Its summary, if it is a run of ours."""
    quality: dict[str, Any] | None = None
    run_steps: list[float] | None = None
    """The run's step count when each episode ended. Episodes under way make it exceed their sum."""

    @property
    def ends(self) -> list[float]:
        return self.run_steps or self.recording.ends


@dataclass
class Group:
    label: str
    settings: Settings | None
    """Those of its first run. None for episodes that were recorded elsewhere."""
    seeds: list[Seed] = field(default_factory=list)
    is_chance: bool = False

    @property
    def task(self) -> str | None:
        return self.settings.transfer.task if self.settings else None

    @property
    def env(self) -> str:
        return self.setup.name

    @property
    def arena(self) -> str:
        """Groups share figures only within one."""
        if self.env == "crafter":
            return f"Crafter, {self.setup.rules} rules"
        return "Housekeep" if self.env == "housekeep" else self.env

    @property
    def panel(self) -> str:
        """What it was doing there."""
        if self.env == "housekeep":
            return f"{self.setup.scene} #{self.setup.episode}"
        task = (self.task or "").replace("_", " ").capitalize()
        return " ".join(filter(None, [self.setup.variant, task]))

    @property
    def order(self) -> tuple[Any, ...]:
        """Of its panel."""
        env = self.setup
        return (
            env.scene,
            env.episode,
            env.variant or "",
            [None, *get_args(TaskName)].index(self.task),
        )

    @property
    def setup(self) -> EnvSettings:
        return self.settings.env if self.settings else EnvSettings(rules="stock")

    @property
    def steps(self) -> int:
        ends = (max(seed.recording.ends, default=0) for seed in self.seeds)
        return self.settings.steps if self.settings else int(max(ends))


def read_groups(sources: Iterable[Location]) -> list[Group]:
    """With random play for each panel, measured now if no source has it."""
    groups: dict[Any, Group] = {}
    for key, group, seed in _read_all(sources):
        groups.setdefault(key, group).seeds.append(seed)
    if not groups:
        raise InputError("none of these runs has finished")
    found = list(groups.values())
    _name(found)
    panels = {_where(group): group for group in found}
    for group in found:
        if group.is_chance:
            panels.pop(_where(group), None)
    return [*found, *filter(None, map(_chance, panels.values()))]


def _where(group: Group) -> tuple[str, str, str | None]:
    return group.arena, group.panel, group.task


def _read_all(sources: Iterable[Location]) -> Iterator[tuple[Any, Group, Seed]]:
    seen: set[object] = set()
    for source in sources:
        for location in _expand(source):
            with open_folder(location) as folder:
                unfinished = folder.has_run and not folder.finished  # a copy may have finished
                if unfinished or is_first_copy(folder, seen):
                    yield from _read_run(folder) if folder.has_run else _read_file(folder.path)


def _expand(source: Location) -> list[Path | str]:
    """The run folders in it. Without any, its files of episodes."""
    text = os.fspath(source.path if isinstance(source, Run) else source)
    if "://" not in text and (file := Path(text).expanduser()).is_file():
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
    summary, quality = folder.read_json("summary.json"), None
    if (folder.path / QUALITY_FILE).is_file():
        quality = folder.read_json(QUALITY_FILE)
        check_version(quality, QUALITY_VERSION, f"{folder.location}, {QUALITY_FILE}")
        quality = quality if quality.get("steps") == summary["steps"] else None
    prompts = sorted((folder.path / "prompts").glob("*.txt")) if settings.asks_llm else []
    key = (
        settings.output.label,
        *(attrgetter(name)(settings) for name in _EXPERIMENT),
        *(path.read_bytes() for path in prompts),
    )
    chance = settings.method == "random" and not settings.transfer.task
    label = _IN_PANEL.sub("", settings.output.label or "")
    [recording] = read_recordings(folder.path, of_crafter=settings.env.name == "crafter")
    seed = Seed(recording, summary, quality, _run_steps(folder, recording.ends))
    yield key, Group(label, settings, is_chance=chance), seed


def _run_steps(folder: RunFolder, sums: list[float]) -> list[float] | None:
    """Each row of metrics says how many episodes had ended by its step."""
    if not (path := folder.path / "metrics.jsonl").is_file():
        return None
    marks = {0: 0} | {
        row["training_episodes"]: row["steps"]
        for _, row in read_json_lines(path)
        if 0 < row["training_episodes"] <= len(sums)
    }
    known = [sums[count - 1] if count else 0 for count in marks]
    return np.maximum(sums, np.interp(sums, known, list(marks.values()))).tolist()


def _read_file(path: Path) -> Iterator[tuple[Any, Group, Seed]]:
    """A `METHOD/SEED/stats.jsonl` is named after its method's folder; another file, itself."""
    for recording in read_recordings(path):
        if not recording.episodes:
            raise InputError(f"{recording.name} has no episode")
        folder = path.parent
        if folder.name.lower().removeprefix("seed").lstrip("-_=").isdigit():
            folder = folder.parent
        label = recording.label or (folder.name if path.stem == "stats" else path.stem)
        yield label, Group(label, None), Seed(recording)


def _name(groups: list[Group]) -> None:
    """By method or mode, and by what sets a group apart from the defaults and its namesakes."""
    for group in groups:
        if group.settings and not group.label:
            mode, method = group.settings.transfer.mode, group.settings.method
            group.label = mode if mode == "scratch" else " ".join(filter(None, [mode, method]))
    namesakes: dict[tuple[str, Any], list[Group]] = {}
    for group in groups:
        namesakes.setdefault((group.label, _where(group)), []).append(group)
    for (label, _), alike in namesakes.items():
        known = [group.settings for group in alike if group.settings]
        varied = _telling_keys(known)
        counts: Counter[str] = Counter()
        for group in alike:
            if group.settings:
                own = sorted(varied.intersection(changed_keys(group.settings, Settings())))
                values = (f"{key}={attrgetter(key)(group.settings)}" for key in own)
                group.label = " ".join([label, *values])
            counts[group.label] += 1
            if counts[group.label] > 1:
                group.label += f" ({counts[group.label]})"


def _telling_keys(alike: list[Settings]) -> set[str]:
    """As few as tell them apart. `steps` is the last resort: tables show it anyway."""
    keys: list[str] = []
    kinds = 1
    for key in sorted(_EXPERIMENT, key="steps".__eq__):
        if (more := len(set(map(attrgetter(*keys, key), alike)))) > kinds:
            keys, kinds = [*keys, key], more
    return set(keys)


def _chance(beside: Group) -> Group | None:
    env = beside.setup.model_copy(update={"engine": "fast", "observation": "symbols"})
    settings = Settings.model_validate(
        {"method": "random", "env": env, "transfer": {"task": beside.task}}
    )
    try:
        episodes = random_play(env, beside.task)
    except UserCodeError as error:
        logger.warning("Leaving out the random baseline of %s: %s", beside.arena, error)
        return None
    ends = list(accumulate(episode["length"] for episode in episodes))
    seed = Seed(Recording("random play", episodes, ends), outcomes(episodes, settings))
    return Group("random", settings.model_copy(update={"steps": int(ends[-1])}), [seed], True)
