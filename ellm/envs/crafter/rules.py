"""The two rule sets, and the `crafter` package's rule table in a form that numba reads."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from crafter import constants

from ellm.envs.crafter.actions import PAPER_ACTIONS, action_names, as_stock
from ellm.envs.crafter.names import ACHIEVEMENTS, DIRECTIONS, ITEMS, MATERIALS, SYMBOLS

ANY = -1


@dataclass(frozen=True)
class RuleSet:
    """All that differs between Crafter as published and as the ELLM paper plays it."""

    name: str
    episode_cap: int
    bare_damage: int
    """Attack damage without a better sword."""
    table_wood: int
    credit_when_full: bool
    """Whether collecting an item that is already at its limit counts."""
    health_reward: float


RULE_SETS = {
    "stock": RuleSet(
        name="stock",
        episode_cap=10_000,
        bare_damage=1,
        table_wood=constants.place["table"]["uses"]["wood"],
        credit_when_full=True,
        health_reward=0.1,
    ),
    "paper": RuleSet(
        name="paper",
        episode_cap=400,
        bare_damage=5,
        table_wood=1,
        credit_when_full=False,
        health_reward=0.0,
    ),
}
SWORD_DAMAGE = {"wood_sword": 2, "stone_sword": 3, "iron_sword": 5}


class Verb(IntEnum):
    NOOP = 0
    MOVE = 1
    DO = 2
    SLEEP = 3
    PLACE = 4
    MAKE = 5


_ACTION = [
    ("verb", "i1"),
    ("argument", "i1"),  # a direction, the symbol aimed at (or ANY), or a row of `recipes`
]
_COLLECT = [
    ("item", "i1"),  # ANY where the material gives nothing
    ("amount", "i1"),
    ("leaves", "u1"),
    ("achievement", "i1"),
    ("requires", "i1", len(ITEMS)),
    ("probability", "f8"),
]
_RECIPE = [
    ("product", "u1"),  # the symbol placed, or the item made
    ("amount", "i1"),
    ("achievement", "i1"),
    ("uses", "i1", len(ITEMS)),
    ("materials", "u1", len(MATERIALS)),  # where it can be placed, or what must be near
]
RECIPES = (*(f"place_{x}" for x in constants.place), *(f"make_{x}" for x in constants.make))
RULE_TABLE = np.dtype(
    [
        ("actions", _ACTION, len(PAPER_ACTIONS)),
        ("collect", _COLLECT, len(MATERIALS)),
        ("recipes", _RECIPE, len(RECIPES)),
        ("walkable", "u1", len(MATERIALS)),
        ("initial", "i1", len(ITEMS)),
        ("limit", "i1", len(ITEMS)),
        ("damage", "i1", len(ITEMS)),
        ("bare_damage", "i1"),
        ("credit_when_full", "?"),
        ("episode_cap", "i4"),
        ("health_reward", "f8"),
    ],
    align=True,
)


def rule_table(rules: RuleSet) -> np.ndarray:
    """Packs a rule set into one `RULE_TABLE` record, in an array of length one."""
    tables = np.zeros(1, RULE_TABLE)
    table = tables[0]
    for index, action in enumerate(action_names(rules.name)):
        table["actions"][index] = _action(*as_stock(rules.name, action))
    table["collect"]["item"] = ANY
    for material, entry in constants.collect.items():
        table["collect"][MATERIALS.index(material)] = _collect(entry)
    table["recipes"] = [_recipe(name, rules) for name in RECIPES]
    table["walkable"] = _among(constants.walkable)
    table["initial"] = [constants.items[item]["initial"] for item in ITEMS]
    table["limit"] = [constants.items[item]["max"] for item in ITEMS]
    table["damage"] = _per_item(SWORD_DAMAGE)
    for field in ("bare_damage", "credit_when_full", "episode_cap", "health_reward"):
        table[field] = getattr(rules, field)
    return tables


def _action(stock_action: str, target: str | None) -> tuple[Verb, int]:
    verb, _, argument = stock_action.partition("_")
    if verb == "move":
        return Verb.MOVE, DIRECTIONS.index(argument)
    if stock_action in RECIPES:
        return Verb[verb.upper()], RECIPES.index(stock_action)
    return Verb[verb.upper()], SYMBOLS.index(target) if target else ANY


def _collect(entry: dict[str, Any]) -> tuple[Any, ...]:
    [(item, amount)] = entry["receive"].items()
    return (
        ITEMS.index(item),
        amount,
        MATERIALS.index(entry["leaves"]),
        ACHIEVEMENTS.index(f"collect_{item}"),
        _per_item(entry["require"]),
        entry.get("probability", 1),
    )


def _recipe(name: str, rules: RuleSet) -> tuple[Any, ...]:
    verb, _, product = name.partition("_")
    achievement = ACHIEVEMENTS.index(name)
    if verb == "make":
        entry = constants.make[product]
        uses, nearby = _per_item(entry["uses"]), _among(entry["nearby"])
        return ITEMS.index(product), entry["gives"], achievement, uses, nearby
    entry = constants.place[product]
    uses = _per_item({"wood": rules.table_wood} if product == "table" else entry["uses"])
    return SYMBOLS.index(product), 1, achievement, uses, _among(entry["where"])


def _per_item(amounts: dict[str, int]) -> list[int]:
    return [amounts.get(item, 0) for item in ITEMS]


def _among(materials: list[str]) -> list[bool]:
    return [material in materials for material in MATERIALS]
