"""`ellm.fetch_housekeep` and `ellm.housekeep_accuracy`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ellm.config.loading import ConfigSource
from ellm.config.parts import load_run_settings
from ellm_common.errors import InputError

COMMIT = "ff57c791412ef11f1b66cafb242426afaf74f0a3"
UPSTREAM = f"https://raw.githubusercontent.com/yashkant/housekeep/{COMMIT}/data"
SCENES = ("Benevolence_1_int", "Pomaria_2_int")
TASKS = (1, 2, 5, 8)
"""The episodes of the default scene that results are reported on."""


def fetch_housekeep(
    *scenes: str, data_dir: str | os.PathLike[str] | None = None, url: str = UPSTREAM
) -> list[Path]:
    """Downloads and checks the files of `scenes`, unless they are there. `url` may be a mirror."""
    if bad := [scene for scene in scenes if not re.fullmatch(r"\w+", scene, re.ASCII)]:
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
    """The LLM's answers against the human annotations, with and without calibration.

    For each of `episodes` of `env.scene`, and with `whole_scene`, for all its pairs at once.
    """
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    if (settings.env.name, settings.goals.strategy) != ("housekeep", "closed"):
        raise InputError("this needs env.name=housekeep and goals.strategy=closed")
    from ellm.envs.housekeep.accuracy import measure

    return measure(settings, episodes, whole_scene)
