"""Housekeep's settings, and the name of its task."""

from typing import Annotated

from pydantic import Field

from actors.envs.settings import EnvSettings
from ellm_common.settings import Role

TASKS = {"rearrange": "actors.envs.housekeep.environment:Rearrange"}


class HousekeepSettings(EnvSettings):
    scene: Annotated[str, Role.PANEL] = Field(default="Benevolence_1_int", pattern=r"^\w+$")
    """Housekeep: the flat."""
    episode: Annotated[int, Role.PANEL] = Field(default=1, ge=0)
    """Housekeep: the id of the episode that is replayed. The four tasks are 1, 2, 5 and 8."""
    data_dir: Annotated[str | None, Role.PLACEMENT, Role.PATH] = None
    """Housekeep: a copy of its `data` folder. By default, where `ellm housekeep fetch` puts it."""
