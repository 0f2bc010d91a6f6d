"""Reads a sweep's description, and spells it out as trials."""

import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from actors.envs.registry import load_environment
from actors.envs.settings import TASK
from ellm.config.fields import Carried, why_unused
from ellm.config.loading import flat_settings, merge_settings
from ellm.config.parts import BESIDES_ENVIRONMENT, blamed_on, load_settings, resolve_parts
from ellm.config.settings import Settings, TransferSettings
from ellm.extensions import yaml_files
from ellm.run.downstream import downstream_settings
from ellm_common.errors import InputError
from ellm_common.files import read_yaml
from ellm_common.settings import complaint

STUDIES = yaml_files("studies")
MAX_TRIALS = 10_000

GridSource = str | os.PathLike[str] | Mapping[str, Any] | None


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        texts = filter(None, map(str.strip, value.split(",")))
        return [None if each.lower() == "null" else each for each in texts]
    return [value] if isinstance(value, int | float) else value


Values = Annotated[list[Any], BeforeValidator(_as_list), Field(min_length=1)]
"""A list, or one text with commas."""
Overrides = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Arm(_Section):
    source: str = Field(alias="from")
    mode: str
    settings: Overrides = {}


class Downstream(_Section):
    arms: dict[str, Arm] = {}
    tasks: Values | None = None
    """By default, all that the environment has."""
    settings: Overrides = {}


class Grid(_Section):
    version: Literal[1, "1"] = 1
    preset: str = "default"
    settings: Overrides = {}
    methods: Values | None = None
    """Each is a method or a variant. By default, the variants, or else the settings' method."""
    variants: dict[str, Overrides] = {}
    vary: dict[str, Values] = {}
    seeds: Values | None = None
    transfer: Downstream = Downstream()


@dataclass(frozen=True)
class Trial:
    path: str
    """Within the sweep's folder."""
    settings: Settings
    source: str | None = None
    """The path of the trial that a downstream one starts from."""


def read_grids(source: GridSource, changes: Mapping[str, Any]) -> dict[str, Grid]:
    """Returns the grid of each of a sweep's `environments`, or its only one under "".

    `source` is a file, a study's name or a mapping. The sections of `changes` are merged in last.
    """
    data: Any = source
    if not isinstance(source, Mapping | None):
        path = Path(source).expanduser()
        if not path.is_file() and not path.suffix and str(source) not in STUDIES:
            raise InputError(f"{source} is neither a file nor a study ({', '.join(STUDIES)})")
        data = read_yaml(path if path.is_file() else STUDIES.get(str(source), path))
    if source is not None and not isinstance(data, Mapping):
        raise InputError(f"{source} must describe a sweep, in lines like `seeds: [0, 1, 2]`")
    shared = _merged(data or {}, {})
    own = shared.pop("environments", None) or {"": {}}
    if not (isinstance(own, Mapping) and all(isinstance(e, Mapping) for e in own.values())):
        raise InputError(
            "environments: each must be a name, with lines like `preset: twc` under it"
        )
    grids = {str(name): _grid(_merged(shared, _merged(own[name], {})), changes) for name in own}
    for name in filter(None, grids):
        grids[name].settings = {"output.environment": name} | flat_settings(grids[name].settings)
    return grids


def _grid(data: Mapping[str, Any], changes: Mapping[str, Any]) -> Grid:
    try:
        grid = Grid.model_validate(_merged(data, changes))
    except ValidationError as error:
        raise InputError("\n".join(map(_describe, error.errors()))) from None
    fixed = flat_settings(changes.get("settings")).keys() - flat_settings(changes.get("vary"))
    grid.vary = {key: each for key, each in flat_settings(grid.vary).items() if key not in fixed}
    if "methods" in changes:  # to choose among them is to choose among the arms too
        chosen = {str(each).lower() for each in grid.methods or ()}
        arms = grid.transfer.arms
        grid.transfer.arms = {
            name: arms[name] for name in arms if arms[name].source.lower() in chosen
        }
    return grid


def trials(grids: Mapping[str, Grid]) -> list[Trial]:
    """Lists the runs seed by seed, so that a sweep that is cut short has compared them all once."""
    if sum(map(_size, grids.values())) > MAX_TRIALS:
        raise InputError(f"a sweep can have at most {MAX_TRIALS:,} runs")
    found: list[Trial] = []
    for name, grid in grids.items():
        own = list(_trials(grid))
        _check_all_apply(grid, own)
        start = f"{_folder(name)}/" if name else ""
        found += [Trial(start + e.path, e.settings, e.source and start + e.source) for e in own]
    [(path, count)] = Counter(trial.path.lower() for trial in found).most_common(1)
    if count > 1:
        raise InputError(f"two runs of the sweep would share the folder {path}")
    seeds = list(dict.fromkeys(trial.settings.seed for trial in found))
    return sorted(found, key=lambda trial: seeds.index(trial.settings.seed))


def _size(grid: Grid) -> int:
    per_point = len(grid.methods or grid.variants) or 1
    per_point += len(grid.transfer.arms) * len(grid.transfer.tasks or TASK.built_in)
    return per_point * math.prod(map(len, [grid.seeds or [0], *grid.vary.values()]))


def _trials(grid: Grid) -> Iterator[Trial]:
    shared = flat_settings(grid.settings)
    base = merge_settings(Carried(shared), preset=grid.preset)
    vary, named = grid.vary, any(str(each) not in grid.variants for each in grid.methods or ())
    for key, field, listed in (("seed", "seeds", grid.seeds), ("method", "methods", named)):
        if key in vary or (key in shared and listed):
            raise InputError(f"{key} is varied by `{field}`; set that instead")
    methods = [str(each) for each in grid.methods or grid.variants or [base.method]]
    for seed, *values in itertools.product(grid.seeds or [base.seed], *vary.values()):
        point = dict(zip(vary, values, strict=True))
        suffix = "".join(f" {key}={value}" for key, value in point.items())
        pretrained = {}
        for name in methods:
            own = flat_settings(grid.variants.get(name, {"method": name}))
            settings = _checked(name, shared | own | point | {"seed": seed}, grid.preset)
            name = name if name in grid.variants else settings.method
            pretrained[name] = _trial(name + suffix, settings, {**shared, **own, **point})
        yield from pretrained.values()
        yield from _downstream(grid, pretrained, suffix)


def _downstream(grid: Grid, pretrained: Mapping[str, Trial], suffix: str) -> Iterator[Trial]:
    if not grid.transfer.arms:
        return
    with blamed_on("environment"):
        tasks = (
            grid.transfer.tasks
            or load_environment(next(iter(pretrained.values())).settings.env).tasks
        )
    for task, (name, arm) in itertools.product(tasks, grid.transfer.arms.items()):
        if not (source := pretrained.get(arm.source)):
            raise InputError(f"transfer.arms.{name}: {arm.source} is not among the methods")
        given = flat_settings(grid.transfer.settings) | flat_settings(arm.settings)
        given = {"output.wandb_project": source.settings.output.wandb_project} | given
        settings = downstream_settings(source.settings, task, arm.mode, given)
        yield _trial(name + suffix, settings, given, source.path)


def _check_all_apply(grid: Grid, found: list[Trial]) -> None:
    """A setting need not apply to every run of a sweep, but must to one."""
    keys = {*flat_settings(grid.settings), *grid.vary}
    for name in map(str, grid.methods or grid.variants):
        keys.update(flat_settings(grid.variants.get(name)))
    for key in sorted(keys):
        reasons = [why_unused(trial.settings, key) for trial in found if trial.source is None]
        if all(reasons):
            raise InputError(f"{key}: {reasons[0]}")


def _checked(name: str, values: Mapping[str, Any], preset: str) -> Settings:
    try:
        settings = load_settings(Carried(values), preset=preset)
        settings = resolve_parts(settings, BESIDES_ENVIRONMENT)
    except InputError as error:
        lines = str(error).splitlines()
        raise InputError("\n".join(f"{name}: {line}" for line in lines)) from None
    if settings.transfer != TransferSettings():
        raise InputError(f"{name}: downstream runs belong in the sweep's own `transfer` section")
    return settings


def _trial(
    label: str, settings: Settings, given: Mapping[str, Any], source: str | None = None
) -> Trial:
    """Makes a trial, which is serial if it can be: one process a run makes the most of a CPU."""
    one_process = settings.actors.count == 1 and not wants_gpu(settings)
    defaults = {"serial": one_process, "dashboard.enabled": False, "output.label": label}
    settings = merge_settings(
        settings, overrides={key: value for key, value in defaults.items() if key not in given}
    )
    names = filter(None, [label, settings.transfer.task, f"seed-{settings.seed}"])
    return Trial("/".join(map(_folder, names)), settings, source)


def wants_gpu(settings: Settings) -> bool:
    return any(
        e.gpus for e in (settings.learner, settings.llm, settings.reward, settings.captioner)
    )


def _folder(name: str) -> str:
    return re.sub(r"[^\w=+.-]+", "_", name).strip("._")[:200] or "_"


def _merged(data: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = {str(key).strip().lower(): value for key, value in data.items()}
    for key, value in changes.items():
        old = merged.get(key)
        if old is None or not isinstance(value, Mapping):
            merged[key] = value
        elif not isinstance(old, Mapping):
            raise InputError(f"{key}: must be lines like `name: value`, without dashes")
        elif key in ("settings", "vary"):
            merged[key] = flat_settings(old) | flat_settings(value)
        else:
            merged[key] = _merged(old, value)
    return merged


def _describe(error: Mapping[str, Any]) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"{where}: not part of a sweep; a run's settings go under `settings`"
    return f"{where}: {complaint(error)}"
