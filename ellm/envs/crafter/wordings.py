"""Rewords goals and states, for reports and synthetic labels. No prompt uses these words."""

import numpy as np

from ellm.envs.crafter.actions import TOOLS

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


PLAIN_SHARE = 0.4
_OPENINGS = {
    "You see": ("You can see", "I see"),
    "You are facing": ("You face", "You are targeting", "I am facing"),
    "You have": ("You are carrying", "You hold", "I have"),
    "You feel": ("You are", "I feel"),
}


def _reworded(goal: str) -> tuple[str, ...]:
    verb, _, noun = goal.partition(" ")
    if not noun:
        return (f"go to {verb}",)
    wordings = f"{verb} the {noun}", f"{_SYNONYMS[verb]} {noun}", goal.replace("wood ", "wooden ")
    return tuple(each for each in wordings if each != goal)


REWORDINGS = {goal: _reworded(goal) for goals in ACHIEVEMENT_GOALS.values() for goal in goals}


def varied_deed(goal: str, rng: np.random.Generator) -> str:
    others = [*REWORDINGS[goal], *(f"you {each}" for each in (goal, *REWORDINGS[goal]))]
    return goal if rng.random() < PLAIN_SHARE else str(rng.choice(others))


def varied_state(caption: str, rng: np.random.Generator) -> str:
    for opening, others in _OPENINGS.items():
        if rng.random() >= PLAIN_SHARE:
            caption = caption.replace(opening, str(rng.choice(others)))
    return caption
