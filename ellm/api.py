"""The Python API. Each function checks its input first, and only then imports torch or Ray."""

import json
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from actors.envs.environment import Environment
from actors.envs.registry import load_environment
from ellm.cluster.jobs import in_ray_job
from ellm.config.fields import keys_with
from ellm.config.loading import ConfigSource, with_overrides
from ellm.config.parts import blamed_on, load_run_settings, run_strategy
from ellm.config.settings import Settings, TransferSettings
from ellm.run.downstream import downstream_settings, with_agent
from ellm.store.locations import Location, default_location, open_folder
from ellm.store.run_folder import Run
from ellm_common.errors import InputError
from ellm_common.files import read_text
from ellm_common.parts import define
from ellm_common.settings import Role, given

if TYPE_CHECKING:
    import pandas

Callback = Callable[[dict[str, Any]], object]

logger = logging.getLogger("ellm")

MAX_CAPTION_LENGTH = 2000
CHECK_STEPS = 2000

RESUME_MAY_SET = keys_with(Role.PLACEMENT, Role.RESUME)
EVAL_MAY_SET = keys_with(Role.PLACEMENT, Role.EVALUATION)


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
    env: type[Environment] | str | None = None,
    callback: Callback | None = None,
) -> Run:
    """Trains an agent, evaluates it, and returns its run folder and summary.

    The settings are those of `load_settings`; `steps` and `seed` override them all. `out` is a
    new or empty folder, by default one under `runs/`; if it holds this same run, unfinished,
    that goes on. `address` is a Ray cluster's.

    `env` is an `Environment` class, also one from a script or a notebook, or else an `env.name`.
    `callback` is given each row of metrics. If it returns False, the run finishes there.
    """
    started = time.monotonic()
    overrides = with_overrides(overrides, given({"steps": steps, "seed": seed}) | env_setting(env))
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    if settings.transfer != TransferSettings():
        raise InputError("transfer: these settings are those of `ellm transfer`, which sets them")
    return _start(
        settings, out, started, address=address, progress=progress, callback=_checked(callback)
    )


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
    env: type[Environment] | str | None = None,
    callback: Callback | None = None,
) -> Run:
    """Trains an agent on a downstream task, with the settings of the pretrained `run`.

    `guided`: a new agent explores with that run's help. `finetune`: that agent goes on learning.
    `instructed`: it is told the task's subgoals, and learns only where to depart from its own way.
    `scratch`: a new agent is on its own. The other arguments are as for `pretrain`.
    """
    started = time.monotonic()
    overrides = with_overrides(overrides, given({"steps": steps, "seed": seed}) | env_setting(env))
    with open_folder(run) as source:  # kept open, since the new run may take its prompts
        settings = downstream_settings(source.settings(), task, mode, overrides)
        settings, agent = with_agent(settings, source)
        return _start(
            settings,
            out,
            started,
            address=address,
            progress=progress,
            callback=_checked(callback),
            pretrained=agent,
        )


def resume(
    run: Location,
    *,
    steps: int | str | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    progress: bool = True,
    env: type[Environment] | str | None = None,
    callback: Callback | None = None,
) -> Run:
    """Goes on from a run's newest checkpoint, up to a total of `steps`.

    `overrides` hold for this call alone, and only for where and how the run is carried out.
    """
    started = time.monotonic()
    with open_folder(run) as folder:
        overrides = with_overrides(overrides, given({"steps": steps}) | env_setting(env))
        settings = folder.settings(overrides, RESUME_MAY_SET)
        from ellm.run.training import train

        return train(
            settings,
            folder,
            started,
            address=address,
            progress=progress,
            callback=_checked(callback),
        )


def evaluate(
    run: Location,
    *,
    episodes: int | str | None = None,
    engine: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    video: str | os.PathLike[str] | None = None,
    force: bool = False,
    checkpoint: str = "newest",
    env: type[Environment] | str | None = None,
) -> dict[str, Any]:
    """Plays a run's `newest` or `best` checkpoint on unseen worlds, in this process.

    `video` is an .mp4, .webm or .gif file for the first episode. Only `force` overwrites a file.
    """
    chosen = given({"eval.episodes": episodes, "env.engine": engine}) | env_setting(env)
    with open_folder(run) as folder:
        settings = folder.settings(
            with_overrides(overrides, chosen | {"serial": True}), EVAL_MAY_SET
        )
        from ellm.run.evaluation import evaluate_run

        return evaluate_run(folder, settings, checkpoint, video, force)


def metrics(run: Location) -> "pandas.DataFrame":
    """The rows of a run's `metrics.jsonl` so far."""
    import pandas

    with open_folder(run) as folder:
        if not folder.has_run:
            raise InputError(f"{folder.location} is not a run folder: it has no run.json")
        folder.fetch("metrics.jsonl")
        text = read_text(path) if (path := folder.path / "metrics.jsonl").exists() else ""
    try:  # the last line may be in mid-write
        return pandas.DataFrame(map(json.loads, text.split("\n")[:-1]))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None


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
    chosen = with_overrides(overrides, given({"eval.episodes": episodes}) | {"serial": True})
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
        config, preset=preset, overrides=with_overrides(overrides, {"steps": steps})
    )
    from ellm.analysis.checking import check

    return check(settings, settings.steps)


def doctor(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Checks devices, memory, models, Redis and the LLM, which is asked one real question.

    Returns `ok`, and `checks`, each with a `name`, its own `ok` and a `detail`. It starts no Ray,
    and downloads no weights.
    """
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    from ellm.analysis.doctor import examine

    return examine(settings)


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
    from ellm.run.local_services import ask_llm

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
    overrides = with_overrides(overrides, given({"steps": steps}))
    settings = load_run_settings(config, preset=preset, overrides=overrides)
    captions = [captions] if isinstance(captions, str) else captions
    _check_captions({each: f"the caption {each[:60]!r}" for each in captions or []}, settings)
    from ellm.run.warming import warm

    return warm(settings, captions, None if steps is None else settings.steps, progress)


def env_setting(env: type[Environment] | str | None) -> dict[str, str]:
    if env is None or isinstance(env, str):
        return given({"env.name": env})
    if not (isinstance(env, type) and issubclass(env, Environment)):
        raise InputError(f"env must be a subclass of ellm.Environment, or a name, not {env!r:.80}")
    return {"env.name": define(env)}


def _checked(callback: Callback | None) -> Callback | None:
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of a row of metrics, not {callback!r:.80}")
    return callback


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
