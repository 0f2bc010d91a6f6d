"""The settings that every environment has, and the names of environments and tasks."""

import re
from importlib.metadata import PathDistribution
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import gymnasium
from pydantic import Field, model_validator

from actors.envs.survey import Survey
from ellm_common.parts import NO_OPTIONS, OptionValues, PartKind, PartSection
from ellm_common.settings import Role

Observation = Literal["symbols", "pixels", "colour", "numbers"]

GAMES = Path(getattr(find_spec("ellm"), "origin", "")).parent / "envs"
"""The folder of the built-in games, which also holds their entry points."""


def shipped(group: str) -> dict[str, str]:
    """Reads the entry points from the code itself, which a cluster's nodes get uninstalled."""
    return {
        each.name: each.value for each in PathDistribution(GAMES).entry_points.select(group=group)
    }


def is_gymnasium_id(name: str) -> bool:
    """Tells an id from the name of a part, without importing the package that registers it."""
    if re.search(r"-v\d+$|/", name):
        return True
    return name not in ENVIRONMENT.built_in and any(
        e.name == name for e in gymnasium.registry.values()
    )


class _EnvironmentKind(PartKind):
    def load(self, name: str) -> Any:
        return super().load("actors.envs.registered:Registered" if is_gymnasium_id(name) else name)


ENVIRONMENT = _EnvironmentKind(
    "env.name",
    "env.options",
    "actors.envs.environment:Environment",
    shipped("ellm.environments"),
    {
        e.parent.name: f"ellm.envs.{e.parent.name}.settings:Options"
        for e in sorted(GAMES.glob("*/settings.py"))
    },
    entry_points="ellm.environments",
    reserves_options=False,
    others="module:Class, or a Gymnasium id with its version",
)
TASK = PartKind(
    "transfer.task",
    "transfer.options",
    "actors.envs.task:Task",
    shipped("ellm.tasks"),
    entry_points="ellm.tasks",
)


class EnvSettings(PartSection):
    kind: ClassVar = ENVIRONMENT

    name: Annotated[str, ENVIRONMENT, Role.IDENTITY] = Field(default="crafter", min_length=1)
    """A built-in environment, a Gymnasium id, the name of an entry point, or `module:Class`."""
    description: str | None = Field(default=None, min_length=1, max_length=1000)
    """One sentence on what the agent is doing there, in place of the environment's own."""
    variant: Annotated[str | None, Role.PANEL] = None
    """Any text that the environment wants to read, such as a Gymnasium id."""
    observation: Annotated[Observation, Role.INPUT] = "symbols"
    """`symbols`: the compact observation. `pixels`: four grey frames of 84 by 84. `colour`: one
    RGB frame of 64 by 64. `numbers`: as `symbols`, but no array of your own env is an image."""
    options: OptionValues = NO_OPTIONS
    """Your environment's own settings or, with a Gymnasium id, arguments for `gymnasium.make`."""
    survey: Annotated[Survey | None, Role.INCIDENTAL] = None
    """Set when a run starts, if captions are made from fields: what random play showed of those."""

    @model_validator(mode="after")
    def _check_observation(self) -> Self:
        if self.observation == "numbers" and self.name in ENVIRONMENT.built_in:
            raise ValueError("observation=numbers is for an environment of your own")
        return self
