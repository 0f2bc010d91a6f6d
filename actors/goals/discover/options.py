"""The settings of `goals.strategy=discover`, and how it changes the general ones."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import Field

from ellm_common.settings import Options, plain_name

DEFAULTS = {"goals.max_goals": 32, "reward.penalty": 0.25, "learner.gamma": 0.95}
BESIDE_GAME = {"reward.penalty": 0.05, "reward.rarity": 0, "reward.repeats": 0}
"""With `reward.game_weight`, these keep the goals from outweighing the game."""


class DiscoverOptions(Options):
    budget: int = Field(default=3000, ge=100, le=20_000)
    """The most questions in a run. A tenth is free at once, and another every 750k steps."""


def default_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the strategy's default settings. The control asks no LLM, so it gets no judge."""
    method = str(values.get("method", "ellm"))
    defaults: dict[str, Any] = dict(DEFAULTS)
    if plain_name(method) == "ellm" or ":" in method:
        defaults["reward.matcher"] = "judge"
    with suppress(TypeError, ValueError):  # a bad value is reported with all the others
        if float(values.get("reward.game_weight", 0)):
            defaults |= BESIDE_GAME
    return defaults
