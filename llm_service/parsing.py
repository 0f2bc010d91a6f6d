"""Reads a list of goals out of whatever a model replied."""

import re
from typing import NamedTuple

MAX_WORDS = 8
"""A longer line is talk, not a goal."""

_MARKER = re.compile(r"\s*(?:[-+•\N{EN DASH}\N{EM DASH}]+\s*|\*\s+|\(?\d{1,3}[.):]\s*)+")
_BOLD_NUMBER = re.compile(r"^[ \t#]*(?:\*\*|__)(?=\(?\d{1,3}[.):])", re.MULTILINE)
_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL)
_REMARK = re.compile(r"[(:;!]|\.(?:\s|$)|\s[-\N{EN DASH}\N{EM DASH}]\s")
_DECORATION = re.compile(r"[*_`\"“”]")
_CHATTER = re.compile(
    r"(?:i|i'm|sure|okay|ok|sorry|here|here's|hope|certainly|good luck|let me|none|nothing|n/a)\b"
)


class Reply(NamedTuple):
    text: str
    cut_off: bool = False
    """Whether the token limit ended it, perhaps in the middle of a goal."""


def without_thoughts(text: str) -> str:
    """What a thinking model says once it has done. Its template may have opened the tag."""
    return _THOUGHTS.sub("", text)


def parse_goals(reply: Reply, opening: str = "") -> tuple[str, ...]:
    """The distinct goals in a reply, in order, in lower case. A bad line costs only itself.

    `opening` is the prompt's last line, which may be the first goal's bullet.
    """
    text = without_thoughts(reply.text)
    opening = opening if _MARKER.fullmatch(opening) and text == reply.text else ""
    lines = _BOLD_NUMBER.sub("", opening + text).splitlines()
    if reply.cut_off and not reply.text.endswith("\n"):
        lines = lines[:-1]
    entries = [line[marker.end() :] for line in lines if (marker := _MARKER.match(line))]
    if not entries:
        entries = [entry for line in lines for entry in _unmarked(line)]
    return tuple(dict.fromkeys(goal for entry in entries if (goal := _tidy(entry))))


def _unmarked(line: str) -> list[str]:
    """The entries of a line without a bullet or number, after any introduction."""
    listing = line.rpartition(":")[2].strip()
    return [] if _CHATTER.match(listing.lower()) else re.split(r",\s*(?:and\s+|or\s+)?", listing)


def _tidy(entry: str) -> str:
    words = _REMARK.split(_DECORATION.sub("", entry))[0].lower().strip(" \t,'").split()
    goal = " ".join(words)
    sensible = len(words) <= MAX_WORDS and goal.isprintable() and any(map(str.isalpha, goal))
    return goal if sensible and not goal.endswith("?") and not _CHATTER.match(goal) else ""
