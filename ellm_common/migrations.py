"""Brings what earlier releases stored up to date. No other code knows of an older format.

Each function takes data as it was read from a file, and returns it as today's code would write it.
"""

from collections.abc import Mapping
from typing import Any

Stored = dict[str, Any]

_SETTINGS_BEFORE_THEY_EXISTED: dict[str, Stored] = {
    "reward": {"rarity": 0, "repeats": 0, "once": []},
    "learner": {"double": True, "blocks": 0, "grid": False, "epsilon_goals": 0},
}
"""What a run did before it had each of these settings, where that is not today's default."""


def is_whole_config(config: Mapping[str, Any]) -> bool:
    """Tells the settings that a run or `ellm config` wrote from the few that a person typed."""
    transfer = config.get("transfer")
    return "version" in config and isinstance(transfer, Mapping) and "source" in transfer


def upgrade_config(config: Mapping[str, Any]) -> Stored:
    """Gives a whole config the settings that were added after it, with their old behaviour."""
    upgraded = dict(config)
    for section, values in _SETTINGS_BEFORE_THEY_EXISTED.items():
        if isinstance(stored := config.get(section), Mapping):
            upgraded[section] = values | dict(stored)
    return upgraded


def upgrade_scores(scores: Mapping[str, Any]) -> Stored:
    """Renames a summary's `crafter_score`, which is that of the final evaluation."""
    upgraded = dict(scores)
    if "crafter_score" in upgraded:
        upgraded["evaluation_crafter_score"] = upgraded.pop("crafter_score")
    return upgraded
