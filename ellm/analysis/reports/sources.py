"""Finds the runs that a report is about, and groups those that differ in their seed alone."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from actors.envs.environment import Environment
from actors.envs.random_play import random_play
from actors.envs.registry import create_envs, envs_at_once
from actors.envs.settings import ENVIRONMENT, TASK, EnvSettings
from ellm.analysis.recordings import Recording, is_first_copy, parse_stats, run_or_file
from ellm.config.fields import FIELDS, changed_keys, keys_with, value_of, values_of
from ellm.config.loading import merge_settings
from ellm.config.parts import own_parts
from ellm.config.settings import Settings
from ellm.extensions import extension, extensions
from ellm.store.locations import Location, inside, open_folder
from ellm.store.run_folder import QUALITY_FILE, QUALITY_VERSION, Run, RunFolder
from ellm_common.errors import InputError, UserCodeError
from ellm_common.files import read_json_lines, read_json_object, read_text
from ellm_common.migrations import upgrade_scores
from ellm_common.settings import Role
from llm_service.settings import BACKEND

logger = logging.getLogger("ellm.report")

_INCIDENTAL = keys_with(Role.PLACEMENT, Role.INCIDENTAL)
_PANEL_KEYS = keys_with(Role.PANEL)
_IN_PANEL = re.compile(rf" (?:{'|'.join(_PANEL_KEYS)})=\S*")
"""Matches the part of a sweep's label that a panel's title says already."""
_STEPS_IN_LABEL = re.compile(r"(?<!\S)steps=\S*")
_EXPERIMENT = [key for key in FIELDS if key not in _INCIDENTAL]


@dataclass(frozen=True)
class Seed:
    recording: Recording
    final: dict[str, Any] | None = None
    """The run's summary, or None for episodes that were recorded elsewhere."""
    quality: dict[str, Any] | None = None
    run_steps: list[float] | None = None
    """The run's step count when each episode ended. Episodes under way make it exceed their sum."""

    @property
    def ends(self) -> list[float]:
        return self.run_steps or self.recording.ends


@dataclass
class Group:
    label: str
    settings: Settings
    """The settings of its first run, with the steps that it really took."""
    seeds: list[Seed] = field(default_factory=list)
    is_random: bool = False
    is_ours: bool = True
    """False for episodes recorded elsewhere, for which only `settings.env` is meaningful."""
    wrapped: str | None = None
    """The name of the env, if the runs are those of `ellm.wrap`."""

    @property
    def task(self) -> str | None:
        return self.settings.transfer.task

    @property
    def setup(self) -> EnvSettings:
        return self.settings.env

    @property
    def benchmark(self) -> str:
        """The name of its benchmark. Only groups of one benchmark share a figure."""
        if self.wrapped:
            return f"{self.wrapped}, wrapped"
        return extension(self.setup.name, "report:BENCHMARK", "{0.name}").format(self.setup)

    @property
    def panel(self) -> str:
        """The title of its panel, which names the variant and the task."""
        task = self.task or ""
        task = task if ":" in task else task.replace("_", " ").capitalize()
        own = extension(self.setup.name, "report:PANEL")
        if own:
            return own.format(self.setup) + (f" {task}" if ":" in task else "")
        return " ".join(filter(None, [self.setup.variant, task]))

    @property
    def order(self) -> tuple[Any, ...]:
        """A key that sorts the groups by their panels."""
        values = ["" if e is None else e for e in values_of(self.settings, _PANEL_KEYS).values()]
        return *values, [None, *TASK.built_in, self.task].index(self.task)

    @property
    def steps(self) -> int:
        """The number of steps that every seed of the group has taken."""
        if self.is_ours:
            return self.settings.steps
        return min(seed.recording.steps for seed in self.seeds)


def read_groups(sources: Iterable[Location]) -> list[Group]:
    """Reads the runs into groups, and adds random play to each panel where no source has it."""
    groups: dict[Any, Group] = {}
    for key, group, seed in _read_all(sources):
        groups.setdefault(key, group).seeds.append(seed)
    if not groups:
        raise InputError("none of these runs has finished")
    found = [part for group in groups.values() for part in _by_length(group)]
    _name(found)
    for group in found:
        weight = group.settings.reward.game_weight
        if weight and group.settings.transfer.mode != "scratch":
            group.label += f" (+{weight:g} game reward)"
    panels = {_where(group): group for group in found if not group.wrapped}
    for group in found:
        if group.is_random:
            panels.pop(_where(group), None)
    return [*found, *filter(None, map(_random_baseline, panels.values()))]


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


def _where(group: Group) -> tuple[str, str, str | None]:
    return group.benchmark, group.panel, group.task


def _read_all(sources: Iterable[Location]) -> Iterator[tuple[Any, Group, Seed]]:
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
        own_parts(settings).get(BACKEND),
        *(value_of(settings, name) for name in _EXPERIMENT),
        *(path.read_bytes() for path in prompts),
    )
    is_random = settings.method == "random" and not settings.transfer.task
    label = _IN_PANEL.sub("", settings.output.label or "")
    if summary["steps"] != settings.steps:  # a callback has stopped it
        settings = settings.model_copy(update={"steps": summary["steps"]})
        label = _STEPS_IN_LABEL.sub(f"steps={settings.steps}", label)
    stats = folder.path / "stats.jsonl"
    recording = parse_stats(read_text(stats), stats)
    seed = Seed(recording, summary, quality, _run_steps(folder, recording.ends))
    yield key, Group(label, settings, is_random=is_random, wrapped=folder.wrapped), seed


def _run_steps(folder: RunFolder, sums: list[float]) -> list[float] | None:
    """Estimates the run's step count at each episode's end, from the rows of its metrics."""
    path = folder.path / "metrics.jsonl"
    if not path.is_file():
        return None
    marks = {0: 0} | {
        row["training_episodes"]: row["steps"]
        for _, row in read_json_lines(path)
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


def _name(groups: list[Group]) -> None:
    """Labels each group by its method or mode, plus the settings that make the label unique."""
    for group in groups:
        if not group.label:
            mode, method = group.settings.transfer.mode, group.settings.method
            group.label = mode if mode == "scratch" else " ".join(filter(None, [mode, method]))
    namesakes: dict[tuple[str, Any], list[Group]] = {}
    for group in groups:
        namesakes.setdefault((group.label, _where(group)), []).append(group)
    for (label, _), alike in namesakes.items():
        known = [group.settings for group in alike if group.is_ours]
        varied = _telling_keys(known)
        counts: Counter[str] = Counter()
        for group in alike:
            if group.is_ours:
                own = sorted(varied.intersection(changed_keys(group.settings, Settings())))
                values = (f"{key}={value_of(group.settings, key)}" for key in own)
                group.label = " ".join([label, *values])
            counts[group.label] += 1
            if counts[group.label] > 1:
                group.label += f" ({counts[group.label]})"


def _telling_keys(alike: list[Settings]) -> set[str]:
    """Returns few keys that tell the settings apart. `steps` comes last: tables show it anyway."""
    keys: list[str] = []
    kinds = 1
    for key in sorted(_EXPERIMENT, key="steps".__eq__):
        more = len({tuple(values_of(each, [*keys, key]).values()) for each in alike})
        if more > kinds:
            keys, kinds = [*keys, key], more
    return set(keys)


def _random_baseline(beside: Group) -> Group | None:
    name, task, options = beside.setup.name, beside.task, beside.settings.transfer.options
    fastest = {"observation": "symbols"} | extension(name, "report:FASTEST", {})
    env = beside.setup.model_copy(update=fastest)
    batched = ENVIRONMENT.load(name).batch is not Environment.batch
    count = 500 if batched and name in ENVIRONMENT.built_in else 50  # the others may be slow
    at_once, episodes = envs_at_once(env, count, beside.settings.actors.envs), []
    try:
        for start in range(0, count, at_once):
            with closing(create_envs(env, min(at_once, count - start), task, options)) as envs:
                list(random_play(envs, seed=start, restart=False))
                episodes += envs.episodes(np.arange(envs.count))
    except (UserCodeError, InputError) as error:
        logger.warning("Leaving out the random baseline of %s: %s", beside.benchmark, error)
        return None
    ends = list(accumulate(episode["length"] for episode in episodes))
    seed = Seed(
        Recording("random play", episodes, ends), ENVIRONMENT.load(name).summarise(episodes, task)
    )
    settings = Settings(
        method="random", steps=int(ends[-1]), env=env, transfer=beside.settings.transfer
    )
    return Group("random", settings, [seed], is_random=True)
