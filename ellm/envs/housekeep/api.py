"""`ellm.fetch_housekeep` and `ellm.housekeep_accuracy`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ellm.config.loading import ConfigSource
from ellm.config.parts import load_settings
from ellm_common.errors import InputError

COMMIT = "ff57c791412ef11f1b66cafb242426afaf74f0a3"
UPSTREAM = f"https://raw.githubusercontent.com/yashkant/housekeep/{COMMIT}/data"
SCENES = ("Benevolence_1_int", "Pomaria_2_int")
TASKS = (1, 2, 5, 8)
"""The episodes of the default scene that results are reported on."""


def fetch_housekeep(
    *scenes: str, data_dir: str | os.PathLike[str] | None = None, url: str = UPSTREAM
) -> list[Path]:
    """Downloads and checks Housekeep's files, unless they are there, and returns their paths.

    Args:
        *scenes: Scene names, by default `Benevolence_1_int` and `Pomaria_2_int`.
        data_dir: Where to put them, by default the user's cache folder.
        url: A mirror of the upstream `data` folder.
    """
    bad = [scene for scene in scenes if not re.fullmatch(r"\w+", scene, re.ASCII)]
    if bad:
        raise InputError(f"{bad[0]!r} is not a scene's name, such as {SCENES[0]}")
    if not url.startswith(("http://", "https://")) or "@" in url or "?" in url:
        raise InputError(
            "the URL must start with http:// or https://, and hold no password or query"
        )
    from ellm.envs.housekeep.download import fetch_scene
    from ellm.envs.housekeep.files import data_folder

    folder = data_folder(None if data_dir is None else os.fspath(data_dir))
    return [path for scene in scenes or SCENES for path in fetch_scene(scene, folder, url)]


def housekeep_accuracy(
    config: ConfigSource = None,
    *,
    preset: str = "housekeep",
    overrides: Mapping[str, Any] | None = None,
    episodes: Sequence[int] = TASKS,
    whole_scene: bool = False,
) -> dict[str, Any]:
    """Compares the LLM's answers with Housekeep's human annotations.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        episodes: The ids of episodes of `env.scene`.
        whole_scene: Whether to add a row for all of the scene's pairs.

    Returns:
        Under `episodes`, each one's `plain` and `calibrated` percentages: `match`, `mismatch` and
        `precision`.
    """
    settings = load_settings(config, preset=preset, overrides=overrides)
    if (settings.env.name, settings.goals.strategy) != ("housekeep", "closed"):
        raise InputError("this needs env.name=housekeep and goals.strategy=closed")
    from ellm.envs.housekeep.accuracy import measure

    return measure(settings, episodes, whole_scene)
