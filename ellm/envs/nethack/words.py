"""Puts actions, states and the game's messages into words."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

_COMPASS = {"N": "north", "S": "south", "E": "east", "W": "west"}
_COMMANDS = {
    "DOWN": "go down",
    "DROPTYPE": "drop several",
    "ESC": "cancel",
    "INVENTTYPE": "list some items",
    "MONSTER": "use a monster ability",
    "MORE": "continue",
    "MOVE": "move without picking up",
    "MOVEFAR": "run without picking up",
    "PICKUP": "pick up",
    "PUTON": "put on",
    "QUAFF": "drink",
    "RUSH2": "rush far",
    "SWAP": "swap weapons",
    "TAKEOFF": "take off",
    "TAKEOFFALL": "take off everything",
    "TURN": "turn undead",
    "TWOWEAPON": "use two weapons",
    "UP": "go up",
    "VERSIONSHORT": "show the version",
}
_EQUIPMENT = frozenset({"a weapon", "armor", "a stone", "a tool", "gold"})
"""Items left out of captions, since nearly every character carries them."""
MOST_SEEN = 3
_QUESTION = re.compile(r"\?( \[.*)?$")
_PICKED_UP = re.compile(r"^[a-zA-Z$] - ")
_CHOICES = re.compile(r"\? \[.*")
_NUMBER = re.compile(r"(?<!level )\b\d+(?= )")
_DOING = re.compile(r"\b[Yy]ou (?!hear|see|feel|smell)| you!|^Welcome")
"""Of a step's messages, the first in which the player acts or is struck is its event."""
_MISSING_RUMORS = re.compile("'rumors' file|rumors file closed|^Program in disorder| whispers:$")
"""MiniHack lacks the file of sayings for KeyRoom's key to whisper, and NetHack complains."""
_CANCELLED = "Never mind."


def action_name(action: IntEnum) -> str:
    group, name = type(action).__name__, action.name
    if group.startswith("Compass"):
        verb = "run" if group.endswith("Longer") else "move"
        return f"{verb} {''.join(map(_COMPASS.__getitem__, name))}"
    if group == "TextCharacters":
        return f"type {name.removeprefix('NUM_').lower()}"
    return _COMMANDS.get(name) or re.sub("^see", "see ", name.lower())


@lru_cache(maxsize=4096)
def state_caption(seen: frozenset[str], held: frozenset[str]) -> str:
    caption = f"You see {_listed(seen) or 'nothing of note'}."
    items = _listed(held - _EQUIPMENT)
    return f"{caption} You have {items}." if items else caption


def _listed(names: Iterable[str]) -> str:
    *others, last = sorted(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last


@lru_cache(maxsize=16384)
def new_messages(lines: tuple[bytes, ...], question: bytes, asking: bool) -> str:
    """Returns a step's main message, from the game's top line after each key pressed.

    `question` is what it was asking before the step, which may stay on the screen. A step may
    answer questions by itself: only one that is left open, if it is `asking`, counts.
    """
    said = [each for line in lines for each in _sentences(line) if not _QUESTION.search(each)]
    if asking:
        said += _sentences(lines[-1])
    old = _sentences(question)
    said = [each for each in dict.fromkeys(said) if each not in old]
    said = [each for each in said if each != _CANCELLED] or said
    if asking or not said:
        return _CHOICES.sub("?", said[-1]) if said else ""
    return _NUMBER.sub("some", next(filter(_DOING.search, said), said[0]))


def _sentences(line: bytes) -> list[str]:
    """The game puts two spaces between its messages."""
    parts = (each.strip() for each in line.decode("ascii", "replace").split("  "))
    said = (each for each in parts if each and not _MISSING_RUMORS.search(each))
    return [_PICKED_UP.sub("You pick up ", each) for each in said]
