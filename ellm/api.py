"""The Python API. Each function checks its input first, and only then imports torch or Ray."""

import logging
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from actors.envs.registry import load_environment
from ellm.cluster.jobs import in_ray_job
from ellm.config.loading import PLACEMENT, ConfigSource, keys_with
from ellm.config.parts import blamed_on, load_run_settings, run_strategy
from ellm.config.settings import Settings, TransferSettings
from ellm.run.downstream import downstream_settings, with_agent
from ellm.store.locations import Location, default_location, open_folder
from ellm.store.run_folder import Run
from ellm_common.errors import InputError
from ellm_common.settings import Role, given

logger = logging.getLogger("ellm")

MAX_CAPTION_LENGTH = 2000
CHECK_STEPS = 2000

# What may differ from the run's own settings, by the start of its key.
RESUME_MAY_SET = (*PLACEMENT, "steps", "eval.")
EVAL_MAY_SET = (
    *PLACEMENT,
    *(
        "seed",
        "eval.",
        "goals.",
        "llm.",
        *keys_with(Role.EVALUATION),
        "reward.threshold",
        "captioner.",
    ),
)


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
    overrides = {**(overrides or {}), **given({"steps": steps, "seed": seed})}
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    if settings.transfer != TransferSettings():
        raise InputError("transfer: these settings are those of `ellm transfer`, which sets them")
    return _start(settings, out, started, address=address, progress=progress)


def transfer(
    run: Location,
    *,
    task: str,
    mode: str = "guided",
    overrides: Mapping[str, Any] | None = None,
    steps: int | str | None = None,
    seed: int | str | None = None,
    out: Location | None = None,
    address: str | None = None,
    progress: bool = True,
) -> Run:
    """Trains an agent on a downstream task, with the settings of the pretrained `run`.

    `guided`: a new agent explores with that run's help. `finetune`: that agent goes on learning.
    `scratch`: a new agent is on its own. The other arguments are as for `pretrain`.
    """
    started = time.monotonic()
    overrides = {**(overrides or {}), **given({"steps": steps, "seed": seed})}
    with open_folder(run) as source:  # kept open, since the new run may take its prompts
        settings = downstream_settings(source.settings(), task, mode, overrides)
        settings, agent = with_agent(settings, source)
        return _start(settings, out, started, address=address, progress=progress, pretrained=agent)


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
        overrides = {**(overrides or {}), **given({"steps": steps})}
        settings = folder.settings(overrides, RESUME_MAY_SET)
        from ellm.run.training import train

        return train(settings, folder, started, address=address, progress=progress)


def evaluate(
    run: Location,
    *,
    episodes: int | str | None = None,
    engine: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    video: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Plays a run's newest checkpoint on unseen worlds, in this process.

    `video` is an .mp4, .webm or .gif file for the first episode.
    """
    chosen = given({"eval.episodes": episodes, "env.engine": engine})
    with open_folder(run) as folder:
        settings = folder.settings({**(overrides or {}), **chosen, "serial": True}, EVAL_MAY_SET)
        from ellm.run.evaluation import evaluate_run

        return evaluate_run(folder, settings, None if video is None else Path(video).expanduser())


def goal_quality(
    run: Location,
    *,
    episodes: int | str | None = None,
    states: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Judges a run's goals by the game's rules, as its newest checkpoint plays unseen worlds.

    Other goal or LLM settings in `overrides` are judged on a sample of `states` states of that
    same play. The result is kept in the run folder, for `report`, if it is of all states and
    of the run's own experiment.
    """
    if states is not None and states < 1:
        raise InputError(f"states must be at least 1, not {states}")
    chosen = {**(overrides or {}), **given({"eval.episodes": episodes}), "serial": True}
    with open_folder(run) as folder:
        settings = folder.settings(chosen, EVAL_MAY_SET)
        from ellm.analysis.quality import judge_run

        return judge_run(folder, settings, states)


def discoveries(run: Location) -> dict[str, Any]:
    """Each caption that a run has met or imagined by its newest checkpoint, commonest first."""
    with open_folder(run) as folder:
        from ellm.analysis.discoveries import read_discoveries

        return read_discoveries(folder)


def inspect_threshold(
    goals: Sequence[str] = (),
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """What `reward.threshold` accepts and rejects with `reward.encoder`, and makes of `goals`."""
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    goals = [goals] if isinstance(goals, str) else goals
    if not all(0 < len(goal.strip()) <= MAX_CAPTION_LENGTH for goal in goals):
        raise InputError(f"a goal must have 1 to {MAX_CAPTION_LENGTH} characters")
    from ellm.analysis.threshold import inspect

    return inspect(settings, goals)


def check_environment(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    steps: int | str = CHECK_STEPS,
) -> dict[str, Any]:
    """Plays `env.name` at random, and tries your parts. A fault is an `InputError`."""
    settings = load_run_settings(
        config, preset=preset, overrides={**(overrides or {}), "steps": steps}
    )
    from ellm.analysis.checking import check

    return check(settings, settings.steps)


def suggest_goals(
    caption: str,
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> list[str]:
    """The goals that the LLM suggests for a caption, through the same cache as training."""
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    _check_captions({caption: "the caption"}, settings)
    from ellm.run.services import ask_llm

    return ask_llm(settings, [caption])[0]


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

    With neither, it answers every factored or closed question of a built-in environment, or else
    1,000 steps' worth.
    """
    overrides = {**(overrides or {}), **given({"steps": steps})}
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    captions = [captions] if isinstance(captions, str) else captions
    _check_captions({each: f"the caption {each[:60]!r}" for each in captions or []}, settings)
    from ellm.run.warming import warm

    return warm(settings, captions, None if steps is None else settings.steps, progress)


def _start(settings: Settings, out: Location | None, started: float, **how: Any) -> Run:
    """`how` is for `train`."""
    with open_folder(default_location(settings) if out is None else out) as folder:
        if folder.has_run:
            from ellm.run.resubmission import same_run

            settings = same_run(folder, settings)
            if folder.finished and in_ray_job():  # a retry, which has nothing left to do
                logger.info("This run has finished already")
                return folder.result()
            if folder.finished:
                raise InputError(
                    f"{folder.location} holds this run, finished; choose another --out, or extend "
                    f"it: {folder.resume_command} --steps N"
                )
        else:
            folder.check_empty()
        from ellm.run.training import train

        return train(settings, folder, started, **how)


def _check_captions(captions: Mapping[str, str], settings: Settings) -> None:
    """Each has what to call it."""
    with blamed_on("environment"):
        load_environment(settings.env)
    with blamed_on("goals.strategy"):
        strategy = run_strategy(settings)
    for caption, name in captions.items():
        if not caption.strip() or len(caption) > MAX_CAPTION_LENGTH:
            raise InputError(f"{name} must have 1 to {MAX_CAPTION_LENGTH} characters")
        strategy.check_caption(caption, name)
