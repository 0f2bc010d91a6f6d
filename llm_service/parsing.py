"""Reads a list of goals, or a choice, out of whatever a model replied."""

import re
from collections.abc import Sequence
from typing import NamedTuple

MAX_WORDS = 8
"""The most words in a goal. A longer line is taken for chatter."""

_MARKER = re.compile(r"\s*(?:[-+•\N{EN DASH}\N{EM DASH}]+\s*|\*\s+|\(?\d{1,3}[.):]\s*)+")
_BOLD_NUMBER = re.compile(r"^[ \t#]*(?:\*\*|__)(?=\(?\d{1,3}[.):])", re.MULTILINE)
_THOUGHT = r"(?:think(?:ing)?|thought|reasoning)"
_THOUGHTS = re.compile(
    rf"\A.*(?:</{_THOUGHT}>|\[/think\]|<\|channel\|>final<\|message\|>)"
    rf"|(?:<{_THOUGHT}>|\[think\]|<\|channel\|>analysis).*\Z",
    re.DOTALL | re.IGNORECASE,
)
_NO_GOALS = re.compile(r"\W*(?:none|nothing|n/a|(?:there (?:are|is) )?no goals?)\b", re.IGNORECASE)
_NO_LIST = re.compile(
    r"^\s*(?:#|```)|\b(?:unfortunately|as an ai|based on|cannot|can't|unable|error|no goals?)\b",
    re.IGNORECASE,
)
"""In a line without a bullet, these mark a heading, a refusal or a server's complaint."""
_CONCLUSION = re.compile(r"\b(?:answer|option|choice)(?: is| would be)?\b", re.IGNORECASE)
_REMARK = re.compile(r"[(:;!]|\.(?:\s|$)|\s[-\N{EN DASH}\N{EM DASH}]\s")
_DECORATION = re.compile(r"[*_`\"“”]")
_CHATTER = re.compile(
    r"(?:i|i'm|sure|okay|ok|sorry|here|here's|hope|certainly|good luck|let me|none|nothing|n/a)\b"
)


class Reply(NamedTuple):
    """The text that a model wrote for a `Completion`."""

    text: str
    """What follows the prompt, without the stop string."""
    cut_off: bool = False
    """Whether the token limit ended it, perhaps in the middle of a goal."""


def without_thoughts(text: str) -> str:
    """Returns a reply without its reasoning, whose opening tag may have been in the template."""
    return _THOUGHTS.sub("", text)


def parse_goals(reply: Reply, opening: str = "") -> tuple[str, ...]:
    """Returns a reply's distinct goals, in order and in lower case, skipping bad lines.

    `opening` is the prompt's last line, which may be the first goal's bullet.
    """
    text = without_thoughts(reply.text)
    opening = opening if _MARKER.fullmatch(opening) and text == reply.text else ""
    lines = _BOLD_NUMBER.sub("", opening + text).splitlines()
    if reply.cut_off and not reply.text.endswith("\n"):
        lines = lines[:-1]
    matches = ((line, _MARKER.match(line)) for line in lines)
    marked = [(line, marker) for line, marker in matches if marker]
    depths = [len(line) - len(line.lstrip()) for line, _ in marked]
    # What is indented under a numbered goal explains it.
    numbered = marked and any(map(str.isdigit, marked[0][1][0]))
    entries = [
        line[marker.end() :]
        for (line, marker), depth in zip(marked, depths, strict=True)
        if not (numbered and depth > depths[0] + 1)
    ]
    if not entries:
        entries = [entry for line in lines for entry in _unmarked(line)]
    goals = filter(None, map(_tidy, entries))
    return tuple(dict.fromkeys(goals))


def is_answer(text: str, *, one_line: bool) -> bool:
    """Tells whether a reply without goals means "none". With `one_line`, so does a long line."""
    said = without_thoughts(text).strip().lower()
    rambles = (
        one_line
        and any(map(str.isalpha, said))
        and not (_CHATTER.match(said) or _NO_LIST.search(said))
    )
    return rambles or _NO_GOALS.match(said) is not None


def chosen(text: str, options: Sequence[str]) -> int | None:
    """Returns the option that a reply concludes or begins with, or else the only one it names."""
    text = re.sub(r"(?i)\byes(?: or |/)no\b", "", without_thoughts(text))
    text = text.upper() if len(text.strip(" \n.*()")) == 1 else text
    named = sorted(
        (found.start(), -len(option), index)
        for index, option in enumerate(options)
        for found in re.finditer(_as_word(option), text)
    )
    for start in [*(each.end() for each in _CONCLUSION.finditer(text)), 0]:
        for place, _, index in named:
            if place >= start and not any(map(str.isalnum, text[start:place])):
                return index
    longest = {place: index for place, _, index in reversed(named)}
    distinct = {*longest.values()}
    return distinct.pop() if len(distinct) == 1 else None


def _as_word(option: str) -> str:
    """Returns a pattern for an option as a word, which skips the A of "A tree" and "no idea"."""
    alone = len(option) == 1 or option.lower() == "no"
    word = re.escape(option) if len(option) == 1 else f"(?i:{re.escape(option)})"
    return rf"(?<![^\W_]){word}(?![^\W_]|')" + (r"(?! (?!it |you |because |is )[a-z])" * alone)


def _unmarked(line: str) -> list[str]:
    """Returns the entries of a line without a bullet or number, after any introduction."""
    listing = line.rpartition(":")[2].strip(" \t[]{}")
    if _CHATTER.match(listing.lower()) or _NO_LIST.search(listing):
        return []
    return re.split(r",\s*(?:and\s+|or\s+)?", listing)


def _tidy(entry: str) -> str:
    words = _REMARK.split(_DECORATION.sub("", entry))[0].lower().strip(" \t,'").split()
    goal = " ".join(words)
    sensible = len(words) <= MAX_WORDS and goal.isprintable() and any(map(str.isalpha, goal))
    return goal if sensible and not goal.endswith("?") and not _CHATTER.match(goal) else ""
