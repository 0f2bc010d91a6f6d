"""Housekeep's own settings."""

from typing import Annotated

from pydantic import Field

from ellm_common import settings
from ellm_common.settings import Role

UNUSED = ("env.variant",)


class Options(settings.Options):
    scene: Annotated[str, Role.PANEL] = Field(default="Benevolence_1_int", pattern=r"^\w+$")
    """The flat."""
    episode: Annotated[int, Role.PANEL] = Field(default=1, ge=0)
    """The id of the episode that is replayed. The four tasks are 1, 2, 5 and 8."""
    data_dir: Annotated[str | None, Role.PLACEMENT, Role.PATH] = None
    """A copy of Housekeep's `data` folder. By default, where `ellm housekeep fetch` puts it."""
