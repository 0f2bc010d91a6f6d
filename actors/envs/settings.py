"""The settings that every environment has, and the names of environments and tasks."""

from importlib.metadata import PathDistribution
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ellm_common.parts import NO_OPTIONS, OptionValues, PartKind, PartSection
from ellm_common.settings import Role

Observation = Literal["symbols", "pixels", "colour", "numbers"]

GAMES = Path(getattr(find_spec("ellm"), "origin", "")).parent / "envs"
"""The folder of the built-in games, which also holds their entry points."""


def _shipped(group: str) -> dict[str, str]:
    """Reads the entry points from the code itself, which a cluster's nodes get uninstalled."""
    return {
        each.name: each.value for each in PathDistribution(GAMES).entry_points.select(group=group)
    }


ENVIRONMENT = PartKind(
    "env.name",
    "env.options",
    "actors.envs.environment:Environment",
    _shipped("ellm.environments"),
    {
        e.parent.name: f"ellm.envs.{e.parent.name}.settings:Options"
        for e in sorted(GAMES.glob("*/settings.py"))
    },
    entry_points="ellm.environments",
    reserves_options=False,
)
TASK = PartKind(
    "transfer.task",
    "transfer.options",
    "actors.envs.task:Task",
    _shipped("ellm.tasks"),
    entry_points="ellm.tasks",
)


class EnvSettings(PartSection):
    kind: ClassVar = ENVIRONMENT

    name: Annotated[str, ENVIRONMENT, Role.IDENTITY] = Field(default="crafter", min_length=1)
    """A built-in environment, the name of an entry point, or `module:Class`."""
    variant: Annotated[str | None, Role.PANEL] = None
    """Any text that the environment wants to read, such as a Gymnasium id."""
    observation: Annotated[Observation, Role.INPUT] = "symbols"
    """`symbols`: the compact observation. `pixels`: four grey frames of 84 by 84. `colour`: one
    RGB frame of 64 by 64. `numbers`: as `symbols`, but no array of your own env is an image."""
    options: OptionValues = NO_OPTIONS
    """Your environment's own settings."""

    @model_validator(mode="after")
    def _check_observation(self) -> Self:
        if self.observation == "numbers" and self.name in ENVIRONMENT.built_in:
            raise ValueError("observation=numbers is for an environment of your own")
        return self
