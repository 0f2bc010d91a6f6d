"""Crafter's own settings."""

from typing import Annotated, Literal

from ellm_common import settings
from ellm_common.settings import Role

Rules = Literal["paper", "stock"]

DOWNSTREAM = {"env.success": "strict"}
"""The settings that every downstream run must have."""
UNUSED = ("env.variant",)


class Options(settings.Options):
    rules: Annotated[Rules, Role.INPUT] = "paper"
    """`paper`: the ELLM paper's 139 actions and easier rules. `stock`: as published."""
    engine: Annotated[Literal["fast", "reference"], Role.PLACEMENT] = "fast"
    """`fast`: the compiled engine. `reference`: the `crafter` package."""
    success: Annotated[Literal["loose", "strict", "always"], Role.EVALUATION] = "strict"
    """An action is captioned if it had an effect (`strict`), if that or its noun was faced or
    held (`loose`), or `always`."""
