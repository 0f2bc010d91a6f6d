"""TextWorld-Express's own settings."""

from typing import Annotated, Literal

from pydantic import Field

from ellm_common import settings
from ellm_common.settings import Role


class Options(settings.Options):
    parameters: Annotated[str, Role.PANEL] = ""
    """The game's own, such as `numLocations=1,includeDoors=0`. `env.variant` names the game."""
    fold: Annotated[Literal["train", "dev", "test"], Role.PANEL, Role.EVALUATION] = "train"
    """The set of objects that the games are made from."""
    moves: Annotated[int, Role.PANEL] = Field(default=100, ge=1, le=10_000)
    """The steps after which an episode is cut off."""
