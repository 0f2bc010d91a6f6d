"""The settings of `goals.strategy=discover`, and how it changes the general ones."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from actors.goals.discover.phrases import plain
from ellm_common.parts import NO_OPTIONS, OptionValues
from ellm_common.settings import Options, Role

DEFAULTS: dict[str, Any] = {
    "goals.max_goals": 32,
    "reward.penalty": 0.25,
    "learner.gamma": 0.95,
    "llm.dtype": "fastest",  # it asks thousands of questions, and a grade bears a little rounding
}
BESIDE_GAME = {"reward.penalty": 0.05, "reward.rarity": 0, "reward.repeats": 0}
"""With `reward.game_weight`, these keep the goals from outweighing the game."""
NAMED_GRADES = {"goal": 1, "good": 1, "neutral": 0, "bad": -1}

_ENTRY = re.compile(r"\s*(.+?)\s*[:=]\s*([-+]?[\w.]+)\s*(?:[,\n]|\Z)")


def _read_grades(value: Any) -> dict[str, float]:
    """Reads a mapping, or text as on a command line: `*fork*: -1, *dishes*: good`."""
    if isinstance(value, Mapping | None):
        pairs = list((value or {}).items())
    elif isinstance(value, str) and not _ENTRY.sub("", text := value.strip("{} \n")):
        pairs = [(pattern.strip("'\""), grade) for pattern, grade in _ENTRY.findall(text)]
    else:
        raise ValueError("must give each pattern a grade, such as '*fork*: -1, *dishes*: 1'")
    grades: dict[str, float] = {}
    for pattern, said in pairs:
        grade = float("nan")
        with suppress(ValueError):
            grade = float(NAMED_GRADES.get(str(said).strip().lower(), str(said)))
        if not -1 <= grade <= 1:
            raise ValueError(f"{pattern!r} needs a grade from -1 to 1, or good, neutral or bad")
        if grades.setdefault(plain(str(pattern)), grade) != grade:
            raise ValueError(f"{pattern!r} has two grades")
    return grades


class DiscoverOptions(Options):
    budget: int = Field(default=3000, ge=100, le=20_000)
    """The most questions in a run. A third is free at once, and the rest as it goes on."""
    grades: Annotated[OptionValues, BeforeValidator(_read_grades), Role.RESUME] = NO_OPTIONS
    """Your own grades from -1 to 1, in place of the LLM's: `*fork*: -1, *dishes*: 1`."""


def matches(pattern: str, caption: str) -> bool:
    """Tells whether a pattern of `goals.grades` covers a caption. Only `*` is special."""
    return fnmatchcase(plain(caption), re.sub(r"[\[?]", r"[\g<0>]", pattern))


def users_grade(grades: Mapping[str, float], caption: str) -> float | None:
    """Returns the grade of the longest pattern that covers a caption, if any does."""
    covering = [(len(each), -grade) for each, grade in grades.items() if matches(each, caption)]
    return -max(covering)[1] + 0.0 if covering else None


def idle_grades(grades: Mapping[str, float], captions: Collection[str]) -> str | None:
    """Returns a warning, if some patterns cover none of the captions."""
    idle = [e for e in grades if not any(matches(e, caption) for caption in captions)]
    advice = "matches no event met; a pattern must cover a whole caption, and * is any text"
    return f"in goals.grades, {', '.join(map(repr, idle))} {advice}" if idle else None


def default_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    defaults = dict(DEFAULTS)
    with suppress(TypeError, ValueError):  # a bad value is reported with all the others
        if float(values.get("reward.game_weight", 0)):
            defaults |= BESIDE_GAME
    return defaults
