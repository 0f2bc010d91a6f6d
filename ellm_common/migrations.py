"""Brings what earlier releases stored up to date. No other code knows of an older format.

Each function takes data as it was read from a file, and returns it as today's code would write it.
"""

import logging
import math
from collections.abc import Mapping
from typing import Any

logger = logging.getLogger("ellm")

Stored = dict[str, Any]

_SETTINGS_BEFORE_THEY_EXISTED: dict[str, Stored] = {
    "reward": {"rarity": 0, "repeats": 0, "once": []},
    "learner": {"double": True, "blocks": 0, "grid": False, "tile_grid": False, "epsilon_goals": 0},
}
"""What a run did before it had each of these settings, where that is not today's default."""

FIXED_SETTINGS = {
    "reward.repeat_weight": 0.2,
    "learner.importance_exponent": 0.4,
    "learner.grad_clip": 10.0,
    "bonus.noveld_alpha": 0.5,
    "bonus.apt_neighbours": 12,
}
"""Settings that stored configs have, with the value at which the code now holds each."""

RETIRED_PROMPTS = ("relevant",)
"""Prompts that a stored run or a user's folder may have, and that are no longer asked."""


def is_whole_config(config: Mapping[str, Any]) -> bool:
    """Tells whether a config was written by a run or `ellm config`, and not typed by a person."""
    transfer = config.get("transfer")
    return "version" in config and isinstance(transfer, Mapping) and "source" in transfer


def upgrade_config(config: Mapping[str, Any]) -> Stored:
    """Gives a whole config the settings added after it, as it behaved, and drops deleted ones."""
    upgraded = dict(config)
    for section, values in _SETTINGS_BEFORE_THEY_EXISTED.items():
        stored = config.get(section)
        if isinstance(stored, Mapping):
            upgraded[section] = values | dict(stored)
    for key, fixed in FIXED_SETTINGS.items():
        section, name = key.split(".")
        stored = upgraded.get(section)
        if isinstance(stored, Mapping) and name in stored:
            upgraded[section] = {each: stored[each] for each in stored if each != name}
            if str(stored[name]).removesuffix(".0") != f"{fixed:g}":
                logger.warning("%s was %s, and is now always %g", key, stored[name], fixed)
    return upgraded


def upgrade_scores(scores: Mapping[str, Any]) -> Stored:
    """Renames a summary's `crafter_score`, which is that of the final evaluation."""
    upgraded = dict(scores)
    if "crafter_score" in upgraded:
        upgraded["evaluation_crafter_score"] = upgraded.pop("crafter_score")
    return upgraded


def upgrade_catalogue(catalogue: Mapping[str, Any]) -> Stored:
    """Upgrades a catalogue of discovered goals. Formats 1 and 2 had verdicts, and no situations.

    Its goals and their order stay as they were, until the run is trained further.
    """
    if catalogue["version"] > 2:
        return dict(catalogue)
    # Format 1 noted a reply that it could not read as log-odds of exactly 0.
    anchors = {text: margin for text, margin in catalogue["anchors"].items() if margin}
    entries = {key: _upgraded_entry(each) for key, each in catalogue["entries"].items()}
    return {**catalogue, "version": 3, "anchors": anchors, "entries": entries, "variables": {}}


def _upgraded_entry(entry: Mapping[str, Any]) -> Stored:
    kept = ("text", "count", "paid", "actions", "imagined_from", "relevant_to", "goal_actions")
    is_goal, grade = entry["verdict"] == "goal", entry["grade"]
    grader = "llm" if entry["margin"] is not None else "control" if is_goal else "stand-in"
    if is_goal:
        grade = math.tanh(2 * max(grade, 0.001)) if grade is not None else 1
    elif grade is not None:
        grade = math.tanh(2 * grade) if entry["verdict"] != "bad" else -1
        grade = min(grade, 0)
    return {name: entry[name] for name in kept} | {
        "needs": entry["facts"],
        "margin": entry["margin"] or None,
        "grade": grade,
        "graded_by": None if grade is None else grader,
        "number": entry["number"] if is_goal and not entry["pays_as"] else None,
    }
