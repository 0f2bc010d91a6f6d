"""The Python API for previewing a reward. It imports torch only when called."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from actors.envs.environment import Environment
from actors.envs.registry import describe_env
from ellm.api import env_setting
from ellm.config.loading import ConfigSource, flat_settings, with_overrides
from ellm.config.parts import load_settings
from ellm.config.settings import Settings
from ellm.store.locations import Location, open_folder
from ellm.store.outputs import Name
from ellm_common.errors import InputError
from ellm_common.settings import read_number

PREVIEW_STEPS = 5000
ASKING_SECONDS = 50
_COMPARABLE = ("env.description", "method", "goals.", "reward.", "llm.")


def preview(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    env: type[Environment] | str | None = None,
    run: Location | None = None,
    dataset: Name | None = None,
    steps: int | str = PREVIEW_STEPS,
    versus: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Shows what a reward would pay and charge, and why, without training.

    It plays at random, unless it is given a `run` or a `dataset`.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        env: An `Environment` class or name.
        run: A run whose agent plays, and whose settings are used.
        dataset: A folder that `ellm record` has written.
        steps: The most steps to look at.
        versus: Settings in which a second reward differs, such as `env.description` or `llm.model`.

    Returns:
        `captions`, each with its grade, reward and reasons, and the `loops` that would pay.
        `is_whole` is false if time ran out. `versus` has the same for the second reward.
    """
    count = read_number(str(steps))
    if not isinstance(count, int) or not 0 < count <= 10**6:
        raise InputError(f"steps must be a whole number from 1 to 1M, not {steps!r}")
    if run and (config or dataset or preset != "default"):
        raise InputError(
            "a run has its own settings and agent, so give no config, preset or dataset"
        )
    for key in flat_settings(versus):
        if not key.startswith(_COMPARABLE):
            raise InputError(f"{key}: cannot be compared, since both rewards are for the same play")
    overrides = with_overrides(overrides, env_setting(env))
    with ExitStack() as stack:
        if run:
            config = stack.enter_context(open_folder(run)).settings()
        changes = [
            overrides,
            *([flat_settings(overrides) | flat_settings(versus)] if versus else []),
        ]
        sides = [load_settings(config, preset=preset, overrides=each) for each in changes]
        return _preview(sides, run, dataset, count)


def _preview(
    sides: list[Settings], run: Location | None, dataset: Name | None, steps: int
) -> dict[str, Any]:
    from ellm.preview import plays
    from ellm.preview.trial import try_reward
    from ellm.run.pinning import pin_models

    if not all(each.pays_for_goals and each.method != "oracle" for each in sides):
        raise InputError("only a method that pays by captions, such as ellm, can be previewed")
    sides = [pin_models(each) for each in sides]
    if run:
        played = plays.agents_plays(run, sides[0], steps)
    elif dataset:
        played = plays.recorded_plays(Path(dataset), steps)
    else:
        played = plays.random_plays(sides[0], steps)
    env, seconds = describe_env(sides[0].env), ASKING_SECONDS / len(sides) ** 2
    first, *second = (try_reward(each, env, played, seconds) for each in sides)
    return first | {"versus": second[0] if second else None}
