"""The Python API. Each function checks its input first, and only then imports torch or Ray."""

import os
import time
from collections.abc import Mapping
from typing import Any

from ellm.config import ConfigSource, load_settings
from ellm.errors import InputError
from ellm.run_folder import Run, RunFolder
from llm_service.scene import Scene

MAX_CAPTION_LENGTH = 2000

# What may differ from the run's own settings, by the start of its key.
_PLACEMENT = ("serial", "cache.", "llm.backend", "llm.batch_size", "env.engine", "eval.")
RESUME_MAY_SET = (*_PLACEMENT, "steps", "actors.", "output.")
EVAL_MAY_SET = (*_PLACEMENT, "seed", "goals.", "llm.", "env.success", "reward.threshold")


def pretrain(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    steps: int | str | None = None,
    seed: int | str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Run:
    """Trains an agent, evaluates it, and returns its run folder and summary.

    The settings are those of `load_settings`; `steps` and `seed` override them all. `out` is a
    new or empty folder, by default one under `runs/`.
    """
    started = time.monotonic()
    overrides = {**(overrides or {}), **_given({"steps": steps, "seed": seed})}
    settings = load_settings(config, preset=preset, overrides=overrides)
    folder = RunFolder.for_new_run(out, settings)
    from ellm.training import train

    return train(settings, folder, started, resuming=False, progress=progress)


def resume(
    run: Run | str | os.PathLike[str],
    *,
    steps: int | str | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Run:
    """Goes on from a run's newest checkpoint, up to a total of `steps`.

    `overrides` hold for this call alone, and only for where and how the run is carried out.
    """
    started = time.monotonic()
    folder = _folder(run)
    settings = folder.settings({**(overrides or {}), **_given({"steps": steps})}, RESUME_MAY_SET)
    from ellm.training import train

    return train(settings, folder, started, resuming=True, progress=progress)


def evaluate(
    run: Run | str | os.PathLike[str],
    *,
    episodes: int | str | None = None,
    engine: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Plays a run's newest checkpoint on unseen worlds, in this process."""
    folder = _folder(run)
    given = _given({"eval.episodes": episodes, "env.engine": engine})
    settings = folder.settings({**(overrides or {}), **given, "serial": True}, EVAL_MAY_SET)
    from ellm.evaluation import evaluate_run

    return evaluate_run(folder, settings)


def suggest_goals(
    caption: str,
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> list[str]:
    """The goals that the LLM suggests for a caption, through the same cache as training."""
    settings = load_settings(config, preset=preset, overrides=overrides)
    if not caption.strip() or len(caption) > MAX_CAPTION_LENGTH:
        raise InputError(f"the caption must have 1 to {MAX_CAPTION_LENGTH} characters")
    if settings.goals.strategy == "factored" and Scene.parse(caption) == Scene():
        raise InputError(
            'the caption names nothing to ask about. Write it like "You see a cow and water. '
            'You have wood. You feel sleepy.", or set goals.strategy=open for free text'
        )
    from actors.envs.base import create_envs
    from ellm.services import explained_failures, goal_cache, llm_access, pin_models

    settings = pin_models(settings.model_copy(update={"method": "ellm"}))
    with goal_cache(settings) as cache, explained_failures():
        client = llm_access(settings, cache).connect(create_envs(settings.env, 1).vocabulary)
        return list(client.goals(caption))


def _folder(run: Run | str | os.PathLike[str]) -> RunFolder:
    return RunFolder(run.path if isinstance(run, Run) else run)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
