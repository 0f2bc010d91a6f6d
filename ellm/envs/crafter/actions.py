"""The two action sets: Crafter's 17, and the paper's 139 verb-noun pairs."""

from crafter import constants

STOCK_ACTIONS: tuple[str, ...] = tuple(constants.actions)

THING_VERBS = ("mine", "eat", "attack", "chop", "drink")
BUILD_VERBS = ("place", "make")
TOOLS = tuple(name.replace("_", " ") for name in constants.make)
NOUNS = (
    *("zombie", "skeleton", "cow", "tree", "stone", "coal", "iron", "diamond", "water", "grass"),
    *("crafting table", "furnace", "plant", *TOOLS),
)
BARE_ACTIONS = ("do nothing", "move left", "move right", "move up", "move down", "sleep")
PAPER_ACTIONS = (
    *BARE_ACTIONS,
    *(f"{verb} {noun}" for verb in THING_VERBS + BUILD_VERBS for noun in NOUNS),
)

ALIASES = {"attack cow": "eat cow", "make crafting table": "place crafting table"}
"""Paper actions that are another one by a second name."""

_DO = (
    *("eat plant", "attack zombie", "attack skeleton", "attack cow", "eat cow"),
    *("chop tree", "chop grass", "drink water"),
    *("mine stone", "mine coal", "mine iron", "mine diamond"),
)

STOCK_EQUIVALENT: dict[str, tuple[str, str | None]] = {
    "do nothing": ("noop", None),
    **{name: (name.replace(" ", "_"), None) for name in BARE_ACTIONS[1:]},
    **{name: ("do", name.split()[1]) for name in _DO},
    **{f"place {name}": (f"place_{name}", None) for name in ("stone", "furnace", "plant")},
    **{f"{verb} crafting table": ("place_table", None) for verb in BUILD_VERBS},
    **{f"make {tool}": (f"make_{tool.replace(' ', '_')}", None) for tool in TOOLS},
}
"""The paper actions that can have an effect: the stock action, and what it must be aimed at."""


def action_names(rules: str) -> tuple[str, ...]:
    return PAPER_ACTIONS if rules == "paper" else STOCK_ACTIONS


def as_stock(rules: str, action: str) -> tuple[str, str | None]:
    """Returns the stock action that `action` amounts to, and the target that it needs, if any."""
    return STOCK_EQUIVALENT.get(action, ("noop", None)) if rules == "paper" else (action, None)
