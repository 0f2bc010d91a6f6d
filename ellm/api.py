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
from ellm.config.parts import blamed_on, load_settings, run_strategy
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
    description: str | None = None,
    callback: Callback | None = None,
) -> Run:
    """Trains an agent, and evaluates it.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        steps: The total of environment steps, such as `"200k"`.
        seed: The random seed.
        out: A new or empty folder, by default under `runs/`. If it holds this run, unfinished, that
            goes on.
        address: A Ray cluster to join: `auto` or `HOST:PORT`.
        progress: Whether to show progress.
        env: An `Environment` class or name, or a Gymnasium id. A script's class must be given to
            every call.
        description: One sentence on what the agent is doing there, starting with "You".
        callback: Gets each row of metrics. Returning False finishes the run early.
    """
    started = time.monotonic()
    chosen = given({"steps": steps, "seed": seed, "env.description": description})
    overrides = with_overrides(overrides, chosen | env_setting(env))
    settings = load_settings(config, preset=preset, overrides=overrides)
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
    """Trains an agent on a downstream task, with the settings of a pretrained run.

    Args:
        run: A `Run`, or its folder's path or URI.
        task: The task's name.
        mode: `guided` (a new agent explores with the pretrained one's help), `finetune`,
            `instructed` (it is given the task's subgoals as orders) or `scratch`.
        overrides: Settings to change, with dotted or nested keys.
        steps: The total of environment steps, such as `"200k"`.
        seed: The random seed.
        out: A new or empty folder, by default under `runs/`. If it holds this run, unfinished, that
            goes on.
        address: A Ray cluster to join: `auto` or `HOST:PORT`.
        progress: Whether to show progress.
        env: An `Environment` class or name. A script's class must be given to every call.
        callback: Gets each row of metrics. Returning False finishes the run early.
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
    """Continues a run from its newest checkpoint.

    Overrides hold for this call alone, and may only change where and how the run is carried out.
    `goals.grades` may change too, and the run then keeps them.

    Args:
        run: A `Run`, or its folder's path or URI.
        steps: The total of environment steps, such as `"200k"`.
        overrides: Settings to change, with dotted or nested keys.
        address: A Ray cluster to join: `auto` or `HOST:PORT`.
        progress: Whether to show progress.
        env: An `Environment` class or name. A script's class must be given to every call.
        callback: Gets each row of metrics. Returning False finishes the run early.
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
    """Plays a run's agent on unseen worlds, in this process.

    Overrides may change what `resume` may, and also `seed`, `eval.*`, `goals.*`, `llm.*`,
    `captioner.*`, `env.success` and `reward.threshold`.

    Args:
        run: A `Run`, or its folder's path or URI.
        episodes: How many episodes to play.
        engine: Crafter's engine: `fast` or `reference`.
        overrides: Settings to change, with dotted or nested keys.
        video: An `.mp4`, `.webm` or `.gif` file for the first episode.
        force: Whether an existing file may be replaced.
        checkpoint: `"newest"`, or `"best"` for a run with `eval.every`.
        env: An `Environment` class or name. A script's class must be given to every call.

    Returns:
        `steps`, `episodes`, and the environment's figures, such as `game_reward` and
        `achievements_per_episode`.
    """
    chosen = given({"eval.episodes": episodes, "env.engine": engine}) | env_setting(env)
    with open_folder(run) as folder:
        settings = folder.settings(
            with_overrides(overrides, chosen | {"serial": True}), EVAL_MAY_SET
        )
        from ellm.run.evaluation import evaluate_run

        return evaluate_run(folder, settings, checkpoint, video, force)


def metrics(run: Location) -> "pandas.DataFrame":
    """Reads a run's `metrics.jsonl` so far into a pandas `DataFrame`.

    Args:
        run: A `Run`, or its folder's path or URI.
    """
    import pandas

    with open_folder(run) as folder:
        if not folder.has_run:
            raise InputError(f"{folder.location} is not a run folder: it has no run.json")
        folder.fetch("metrics.jsonl")
        path = folder.path / "metrics.jsonl"
        text = read_text(path) if path.exists() else ""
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
    """Judges a run's goals by the game's rules, as its agent plays unseen worlds.

    Goal or LLM overrides are judged on a sample of the same play. Without overrides or a sample,
    the result is kept for `report`.

    Args:
        run: A `Run`, or its folder's path or URI.
        episodes: How many episodes to play.
        states: How many states to sample.
        overrides: Settings to change, with dotted or nested keys.

    Returns:
        The tables `suggested` and `rewarded`, and the achievements that were `never_suggested` or
        `missed_within_reach`.
    """
    if states is not None and states < 1:
        raise InputError(f"states must be at least 1, not {states}")
    chosen = with_overrides(overrides, given({"eval.episodes": episodes}) | {"serial": True})
    with open_folder(run) as folder:
        settings = folder.settings(chosen, EVAL_MAY_SET)
        from ellm.analysis.quality import judge_run

        return judge_run(folder, settings, states)


def discoveries(run: Location) -> dict[str, Any]:
    """Lists the captions that a run with discovered goals has met or imagined.

    Args:
        run: A `Run`, or its folder's path or URI.

    Returns:
        `steps`, `questions`, and `captions`, commonest first, with their grades and times paid.
    """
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
    """Shows what `reward.threshold` accepts and rejects, with `reward.encoder`.

    Args:
        goals: Goals to match to their nearest captions.
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.

    Returns:
        The similarities of `rewordings`, `nearest_other_deeds` and `goals`, and counts at other
        `thresholds`.
    """
    settings = load_settings(config, preset=preset, overrides=overrides)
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
    env: type[Environment] | str | None = None,
    description: str | None = None,
) -> dict[str, Any]:
    """Plays the environment at random, and tries your own parts. A fault is an `InputError`.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        steps: How many steps of random play.
        env: An `Environment` class or name, or a Gymnasium id.
        description: One sentence on what the agent is doing there, starting with "You".

    Returns:
        `warnings`, `fields`, `transition_captions` and `commonest_states`, among others.
    """
    chosen = given({"steps": steps, "env.description": description}) | env_setting(env)
    settings = load_settings(config, preset=preset, overrides=with_overrides(overrides, chosen))
    from ellm.analysis.checking import check

    return check(settings, settings.steps)


def doctor(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Checks devices, memory, models, Redis and the LLM, which is asked one real question.

    It starts no Ray, and downloads no weights.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.

    Returns:
        `ok`, and `checks`, each with a `name`, `ok` and `detail`.
    """
    settings = load_settings(config, preset=preset, overrides=overrides)
    from ellm.analysis.doctor import examine

    return examine(settings)


def suggest_goals(
    caption: str,
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> list[str]:
    """Asks the LLM for goals, through the same cache as training.

    Args:
        caption: A state's caption.
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
    """
    settings = load_settings(config, preset=preset, overrides=overrides)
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
    """Fills the goal cache before a run.

    Without `captions` or `steps`, it asks every factored or closed question of a built-in
    environment, or else plays 1,000 steps.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        captions: State captions to ask about.
        steps: How many steps of random play.
        progress: Whether to show progress.

    Returns:
        The numbers of `captions` and `llm_queries`.
    """
    overrides = with_overrides(overrides, given({"steps": steps}))
    settings = load_settings(config, preset=preset, overrides=overrides)
    captions = [captions] if isinstance(captions, str) else captions
    _check_captions({each: f"the caption {each[:60]!r}" for each in captions or []}, settings)
    from ellm.run.warming import warm

    return warm(settings, captions, None if steps is None else settings.steps, progress)


def env_setting(env: type[Environment] | str | None, argument: str = "env") -> dict[str, str]:
    if env is None or isinstance(env, str):
        return given({"env.name": env})
    if not (isinstance(env, type) and issubclass(env, Environment)):
        raise InputError(
            f"{argument} must be a subclass of ellm.Environment, or a name, not {env!r:.80}"
        )
    return {"env.name": define(env)}


def _checked(callback: Callback | None) -> Callback | None:
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of a row of metrics, not {callback!r:.80}")
    return callback


def _start(settings: Settings, out: Location | None, started: float, **how: Any) -> Run:
    """Trains in the folder `out`, or continues the same run there. `how` goes to `train`."""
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
    """Refuses captions that the strategy cannot use. Each maps to its name in the error."""
    with blamed_on("environment"):
        load_environment(settings.env)
    with blamed_on("goals.strategy"):
        strategy = run_strategy(settings)
    for caption, name in captions.items():
        if not caption.strip() or len(caption) > MAX_CAPTION_LENGTH:
            raise InputError(f"{name} must have 1 to {MAX_CAPTION_LENGTH} characters")
        strategy.check_caption(caption, name)
