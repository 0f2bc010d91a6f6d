"""Makes the environment that the settings name, and batches of its envs."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from actors.envs.batched import BatchedEnv
from actors.envs.description import EnvDescription
from actors.envs.environment import Environment
from actors.envs.settings import ENVIRONMENT, TASK, EnvSettings


def load_environment(settings: EnvSettings) -> Environment:
    environment = ENVIRONMENT.create(settings.name, settings.part_options, settings)
    if settings.description:
        environment.description = settings.description
    return environment


def create_envs(
    settings: EnvSettings,
    count: int,
    task: str | None = None,
    task_options: Mapping[str, Any] | None = None,
    *,
    pays: bool = False,
) -> BatchedEnv:
    environment = load_environment(settings)
    if task:
        return TASK.create(task, task_options or {}, environment).batch(count)
    return environment.batch(count, pays=pays)


def envs_at_once(settings: EnvSettings, wanted: int, per_actor: int) -> int:
    """Returns how many of the `wanted` envs may be open together, outside training.

    A user's simulator may take no more than an actor opens. The built-in ones take any number.
    """
    return wanted if settings.name in ENVIRONMENT.built_in else min(wanted, per_actor)


def describe_env(settings: EnvSettings) -> EnvDescription:
    """Describes an env by opening one briefly. Call it first: a simulator may allow only one."""
    with closing(create_envs(settings, 1)) as envs:
        return EnvDescription.of(envs)
