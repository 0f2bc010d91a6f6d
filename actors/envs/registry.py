"""From settings to an environment. The only place that lists the built-in ones."""

from collections.abc import Mapping
from contextlib import closing
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from actors.envs.batched import BatchedEnv
from actors.envs.crafter import settings as crafter
from actors.envs.environment import Environment
from actors.envs.housekeep import settings as housekeep
from ellm_common.parts import PartKind

ENVIRONMENT = PartKind(
    "env.name",
    "env.options",
    "actors.envs.environment:Environment",
    {
        "crafter": "actors.envs.crafter.environment:Crafter",
        "housekeep": "actors.envs.housekeep.environment:Housekeep",
        "minihack": "ellm.envs.minihack.environment:MiniHack",
        "nethack": "ellm.envs.nethack.environment:NetHack",
    },
    entry_points="ellm.environments",
)
TASK = PartKind(
    "transfer.task",
    "transfer.options",
    "actors.envs.task:Task",
    crafter.TASKS | {"game_score": "actors.envs.task:GameScore"} | housekeep.TASKS,
)


class AllEnvSettings(housekeep.HousekeepSettings, crafter.CrafterSettings):
    """The `env` section: what all environments have, and what each built-in one adds."""

    name: Annotated[str, ENVIRONMENT] = Field(default="crafter", min_length=1)
    """`crafter`, `housekeep`, `minihack`, `nethack`, an entry point's name, or `module:Class`."""

    @model_validator(mode="after")
    def _check_observation(self) -> Self:
        if self.observation == "numbers" and self.name in ENVIRONMENT.built_in:
            raise ValueError("observation=numbers is for an environment of your own")
        return self


def load_environment(settings: AllEnvSettings) -> Environment:
    return ENVIRONMENT.create(settings.name, settings.options, settings)


def create_envs(
    settings: AllEnvSettings,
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


def envs_at_once(settings: AllEnvSettings, wanted: int, per_actor: int) -> int:
    """Returns how many of the `wanted` envs may be open together, outside training.

    A user's simulator may take no more than an actor opens. The built-in ones take any number.
    """
    return wanted if settings.name in ENVIRONMENT.built_in else min(wanted, per_actor)


def describe_envs(settings: AllEnvSettings) -> BatchedEnv:
    """One that is closed already, to read its spaces and deeds from.

    It opens an env, so call it before opening others: a simulator may take only one client.
    """
    with closing(create_envs(settings, 1)) as envs:
        return envs
