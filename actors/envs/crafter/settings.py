"""Crafter's settings, and the names of its tasks."""

from typing import Annotated, ClassVar, Literal

from actors.envs.settings import EnvSettings
from ellm_common.settings import Role

Rules = Literal["paper", "stock"]

TASKS = {
    name: f"actors.envs.crafter.tasks:{name.title().replace('_', '')}"
    for name in (
        *("place_crafting_table", "attack_cow", "make_wood_sword", "mine_stone"),
        *("deforestation", "plant_row", "gardening"),
    )
}


class CrafterSettings(EnvSettings):
    downstream: ClassVar = {"env.success": "strict"}
    """What every downstream run is set to."""

    rules: Annotated[Rules, Role.INPUT] = "paper"
    """Crafter. `paper`: the ELLM paper's 139 actions and easier rules. `stock`: as published."""
    engine: Annotated[Literal["fast", "reference"], Role.PLACEMENT] = "fast"
    """Crafter. `fast`: the compiled engine. `reference`: the `crafter` package."""
    success: Annotated[Literal["loose", "strict", "always"], Role.EVALUATION] = "strict"
    """Crafter captions an action if it had an effect (`strict`), if that or its noun was faced or
    held (`loose`), or `always`."""
