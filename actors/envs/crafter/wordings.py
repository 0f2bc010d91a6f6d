"""Other names of the actions that matter, for reports. No agent and no prompt sees them."""

from actors.envs.crafter.actions import TOOLS

ACHIEVEMENT_GOALS: dict[str, tuple[str, ...]] = {
    "collect_drink": ("drink water",),
    "collect_sapling": ("chop grass",),
    "collect_wood": ("chop tree",),
    **{f"collect_{ore}": (f"mine {ore}",) for ore in ("stone", "coal", "iron", "diamond")},
    **{f"defeat_{foe}": (f"attack {foe}",) for foe in ("zombie", "skeleton")},
    "eat_cow": ("eat cow", "attack cow"),
    "eat_plant": ("eat plant",),
    **{f"make_{tool.replace(' ', '_')}": (f"make {tool}",) for tool in TOOLS},
    **{f"place_{thing}": (f"place {thing}",) for thing in ("stone", "furnace", "plant")},
    "place_table": ("place crafting table", "make crafting table"),
    "wake_up": ("sleep",),
}

_SYNONYMS = {
    "attack": "fight",
    "chop": "cut down",
    "drink": "sip",
    "eat": "consume",
    "make": "craft",
    "mine": "dig up",
    "place": "put down",
}


def _reworded(goal: str) -> tuple[str, ...]:
    verb, _, noun = goal.partition(" ")
    if not noun:
        return (f"go to {verb}",)
    wordings = f"{verb} the {noun}", f"{_SYNONYMS[verb]} {noun}", goal.replace("wood ", "wooden ")
    return tuple(each for each in wordings if each != goal)


REWORDINGS = {goal: _reworded(goal) for goals in ACHIEVEMENT_GOALS.values() for goal in goals}
