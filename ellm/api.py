"""The Python API. Each function checks its input first, and only then imports torch or Ray."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ellm.config import ConfigSource, load_settings
from ellm.errors import InputError
from ellm.jobs import in_ray_job
from ellm.locations import Location, default_location, open_folder
from ellm.run_folder import PLACEMENT, Run
from ellm.settings import Settings
from llm_service.scene import Scene

logger = logging.getLogger("ellm")

MAX_CAPTION_LENGTH = 2000

# What may differ from the run's own settings, by the start of its key.
RESUME_MAY_SET = (*PLACEMENT, "steps")
EVAL_MAY_SET = (*PLACEMENT, "seed", "goals.", "llm.", "env.success", "reward.threshold")


def pretrain(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    steps: int | str | None = None,
    seed: int | str | None = None,
    out: Location | None = None,
    address: str | None = None,
    progress: bool = True,
) -> Run:
    """Trains an agent, evaluates it, and returns its run folder and summary.

    The settings are those of `load_settings`; `steps` and `seed` override them all. `out` is a
    new or empty folder, by default one under `runs/`; if it holds this same run, unfinished,
    that goes on. `address` is a Ray cluster's.
    """
    started = time.monotonic()
    overrides = {**(overrides or {}), **_given({"steps": steps, "seed": seed})}
    settings = load_settings(config, preset=preset, overrides=overrides)
    with open_folder(default_location(settings) if out is None else out) as folder:
        if folder.has_run:
            from ellm.resubmission import resume_command, same_run

            settings = same_run(folder, settings)
            if folder.finished and in_ray_job():  # a retry, which has nothing left to do
                logger.info("This run has finished already")
                return Run(folder.location, folder.read_json("summary.json"))
            if folder.finished:
                raise InputError(
                    f"{folder.location} holds this run, finished; choose another --out, or extend "
                    f"it: {resume_command(folder)} --steps N"
                )
        else:
            folder.check_vacant()
        from ellm.training import train

        return train(settings, folder, started, address=address, progress=progress)


def resume(
    run: Location,
    *,
    steps: int | str | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    progress: bool = True,
) -> Run:
    """Goes on from a run's newest checkpoint, up to a total of `steps`.

    `overrides` hold for this call alone, and only for where and how the run is carried out.
    """
    started = time.monotonic()
    with open_folder(run) as folder:
        overrides = {**(overrides or {}), **_given({"steps": steps})}
        settings = folder.settings(overrides, RESUME_MAY_SET)
        from ellm.training import train

        return train(settings, folder, started, address=address, progress=progress)


def evaluate(
    run: Location,
    *,
    episodes: int | str | None = None,
    engine: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Plays a run's newest checkpoint on unseen worlds, in this process."""
    given = _given({"eval.episodes": episodes, "env.engine": engine})
    with open_folder(run) as folder:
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
    _check_caption(caption, settings, "the caption")
    from actors.envs.base import create_envs
    from ellm.services import local_llm

    with local_llm(settings) as access:
        return list(access.connect(create_envs(settings.env, 1).vocabulary).goals([caption])[0])


def warm_cache(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    captions: Sequence[str] | None = None,
    steps: int | str | None = None,
    progress: bool = True,
) -> dict[str, int]:
    """Has the LLM answer for `captions`, and for the states of `steps` steps of random play.

    With neither, it answers every factored question of the environment, or, for open-ended
    goals, 1,000 steps' worth.
    """
    overrides = {**(overrides or {}), **_given({"steps": steps})}
    settings = load_settings(config, preset=preset, overrides=overrides)
    captions = [captions] if isinstance(captions, str) else captions
    for caption in captions or []:
        _check_caption(caption, settings, f"the caption {caption[:60]!r}")
    from ellm.warming import warm

    return warm(settings, captions, None if steps is None else settings.steps, progress)


def _check_caption(caption: str, settings: Settings, name: str) -> None:
    if not caption.strip() or len(caption) > MAX_CAPTION_LENGTH:
        raise InputError(f"{name} must have 1 to {MAX_CAPTION_LENGTH} characters")
    if settings.goals.strategy == "factored" and Scene.parse(caption) == Scene():
        raise InputError(
            f'{name} names nothing to ask about. Write it like "You see a cow and water. '
            'You have wood. You feel sleepy.", or set goals.strategy=open for free text'
        )


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
