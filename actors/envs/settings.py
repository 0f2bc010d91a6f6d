"""The settings that every environment has."""

from typing import Annotated, Literal

from ellm_common.parts import NO_OPTIONS, OptionValues
from ellm_common.settings import Options, Role


class EnvSettings(Options):
    name: str = ""
    variant: Annotated[str | None, Role.PANEL] = None
    """Your own environment: any text that it wants to read, such as a Gymnasium id."""
    observation: Annotated[Literal["symbols", "pixels", "colour", "numbers"], Role.INPUT] = (
        "symbols"
    )
    """`symbols`: the compact observation. `pixels`: four grey frames of 84 by 84. `colour`: one
    RGB frame of 64 by 64. `numbers`: as `symbols`, but no array of your own env is an image."""
    options: OptionValues = NO_OPTIONS
    """Your environment's own settings."""
