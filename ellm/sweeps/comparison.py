"""`ellm.compare`: runs ELLM beside its controls, to tell whether the LLM helps."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actors.envs.environment import Environment
from ellm.analysis.recordings import parse_stats
from ellm.analysis.reports.api import write
from ellm.api import env_setting
from ellm.config.loading import ConfigSource, flat_settings, with_overrides
from ellm.config.parts import load_settings
from ellm.store.run_folder import Run
from ellm.sweeps.api import sweep
from ellm_common.errors import InputError
from ellm_common.files import read_text
from ellm_common.settings import given

OWN_KEYS = ("method", "output.label")
"""A comparison sets these itself, for each run."""
RANDOM_STEPS = 1000
"""Random play learns nothing, so its run is little more than an evaluation."""


@dataclass(frozen=True)
class Comparison:
    """Whether the LLM helps."""

    answer: str
    """One sentence, which is also the report's first line."""
    reason: str
    """The figures behind it."""
    page: Path
    """The report."""
    runs: list[Run]
    """The runs of all the methods."""


def compare(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    env: type[Environment] | str | None = None,
    description: str | None = None,
    steps: int | str | None = None,
    seeds: Sequence[int] | str = (0, 1, 2),
    out: str | os.PathLike[str] | None = None,
    parallel: int | None = None,
    address: str | None = None,
) -> Comparison:
    """Runs ELLM, its controls, random play and any reward of the game, and reports on them.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        env: An `Environment` class or name, or a Gymnasium id.
        description: One sentence on what the agent is doing there, starting with "You".
        steps: The environment steps of each run, such as `"200k"`.
        seeds: The seeds of each method. An answer takes at least three.
        out: The folder for the runs and the `report`. Given again, the runs go on.
        parallel: The most runs at once. By default, as many as fit.
        address: A Ray cluster to join: `auto` or `HOST:PORT`.
    """
    chosen = given({"steps": steps, "env.description": description}) | env_setting(env)
    overrides = with_overrides(overrides, chosen)
    settings = load_settings(config, preset=preset, overrides=overrides)
    if settings.method != "ellm":
        raise InputError(f"method: a comparison chooses its own; leave out {settings.method}")
    if "://" in str(out):
        raise InputError("out: a comparison needs a folder; for a bucket, use `ellm sweep`")
    name = re.sub(r"[^\w.-]+", "-", settings.env.name)
    folder = Path("runs", f"compare-{name}") if out is None else Path(out).expanduser()
    shared = flat_settings(config) | flat_settings(overrides)
    grid = {
        "preset": preset,
        "settings": {key: value for key, value in shared.items() if key not in OWN_KEYS},
        "seeds": seeds,
        "variants": {"random": {"method": "random", "steps": min(RANDOM_STEPS, settings.steps)}},
    }
    where: dict[str, Any] = {"out": folder, "parallel": parallel, "address": address}
    methods = ["ellm", "everything", *["shuffled"] * (settings.goals.strategy == "discover")]
    runs = sweep(grid, methods=[*methods, "random"], **where)
    if any(map(_met_a_reward, runs)):
        runs = sweep(grid, methods=[*methods, "random", "game"], **where)
    page, lines = write([folder], folder / "report")
    if not lines:
        raise InputError(f"{folder} has other runs too, so there is no one answer; see {page}")
    return Comparison(lines[0], " ".join(lines[1:]), page, runs)


def _met_a_reward(run: Run) -> bool:
    path = Path(run.path, "stats.jsonl")
    episodes = parse_stats(read_text(path), path).episodes
    return bool(run.summary.get("game_reward")) or any(each.get("reward") for each in episodes)
