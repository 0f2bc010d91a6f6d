"""Prompt templates: text files with `$name` placeholders."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from string import Template

from ellm_common.errors import InputError
from ellm_common.files import read_text
from ellm_common.migrations import RETIRED_PROMPTS
from llm_service.settings import STRATEGY

logger = logging.getLogger("ellm")

BUILT_IN = Path(__file__).parent / "prompts"
MAX_BYTES = 2**22

Placeholders = tuple[Collection[str], Collection[str]]
"""The names that a prompt must have, and those that it may have."""

_JUDGE: dict[str, Placeholders] = {"judge": (("goal", "event", "answer"), ())}


class PromptTemplate:
    """A prompt. `$answer`, where there is one, marks where the model's answer goes."""

    def __init__(self, text: str) -> None:
        self.text = text

    def fill(self, fixed: Mapping[str, str], asked: Mapping[str, str]) -> tuple[str, str, str]:
        """Returns the lines before any `asked` value, the rest up to the answer, and the ending."""
        values = {**fixed, **asked}
        start = self.text.rfind("\n", 0, self._find(*asked)[0]) + 1
        answer_start, answer_end = self._find("answer")
        prefix, question, ending = (
            Template(part).substitute(values)
            for part in (
                self.text[:start],
                self.text[start:answer_start],
                self.text[answer_end:],
            )
        )
        return prefix, question, ending

    def options(
        self, fixed: Mapping[str, str], asked: Mapping[str, str], answers: Iterable[str]
    ) -> tuple[str, str, tuple[str, ...]]:
        """Returns the prefix, the question, and its continuation for each of `answers`."""
        prefix, question, ending = self.fill(fixed, asked)
        stem = question.rstrip(" ")  # tokenizers attach a space to the word after it
        return prefix, stem, tuple(question[len(stem) :] + each + ending for each in answers)

    def _find(self, *names: str) -> tuple[int, int]:
        for match in Template.pattern.finditer(self.text):
            if (match["named"] or match["braced"]) in names:
                return match.span()
        return len(self.text), len(self.text)


Templates = dict[str, PromptTemplate]


def load_templates(
    folder: str | None, own: Mapping[str, str] | None = None, strategy: str | None = None
) -> Templates:
    """Reads the strategies' templates, then an environment's `own`, then those in `folder`.

    It has those of every built-in strategy, and of the one that `strategy` names.
    """
    known, defaults = dict(_JUDGE), read_prompts(BUILT_IN)
    for name in [*STRATEGY.built_in, *filter(None, [strategy])]:
        known |= STRATEGY.load(name).placeholders
        defaults |= STRATEGY.load(name).prompts
    layers = {"the prompt {!r}": {**defaults, **(own or {})}}
    if folder is not None:
        layers["{}.txt"] = read_prompts(Path(folder).expanduser())
    return {
        name: _checked(name, text, known, where.format(name))
        for where, texts in layers.items()
        for name, text in texts.items()
        if name in known or not _is_retired(name, where.format(name))
    }


@cache
def _is_retired(name: str, where: str) -> bool:
    """Tells whether a prompt is one that stored runs may have, and warns of that once."""
    if name in RETIRED_PROMPTS:
        logger.warning("Warning: %s is left out, since no strategy asks that any more", where)
    return name in RETIRED_PROMPTS


def read_prompts(folder: Path) -> dict[str, str]:
    paths = sorted(folder.glob("[!.]*.[tT][xX][tT]"))  # macOS leaves a ._name beside each file
    if not paths:
        raise InputError(f"{folder} is not a folder with any prompt, such as grade.txt")
    texts = {e.stem.lower(): re.sub(r"\r\n?", "\n", read_text(e, MAX_BYTES)) for e in paths}
    if len(texts) < len(paths):
        raise InputError(f"{folder} has two prompts whose names differ only in letter case")
    return texts


def _checked(name: str, text: str, known: Mapping[str, Placeholders], where: str) -> PromptTemplate:
    if name not in known:
        raise InputError(f"{where} is not one of {', '.join(known)}")
    text = text.strip()
    template = Template(text)
    if not template.is_valid():
        raise InputError(f"{where} has a stray $; write $$ for a dollar sign")
    required, optional = map(set, known[name])
    used = template.get_identifiers()
    unknown = sorted(set(used) - required - optional)
    if unknown:
        allowed = ", ".join(f"${each}" for each in sorted(required | optional))
        raise InputError(f"{where} uses ${unknown[0]}; it may use {allowed}")
    missing = sorted(required - set(used))
    if missing:
        raise InputError(f"{where} lacks ${missing[0]}")
    if "answer" in required and (used[-1] != "answer" or _count(text, "answer") > 1):
        raise InputError(f"{where} must have $answer once, after the other placeholders")
    return PromptTemplate(text)


def _count(text: str, name: str) -> int:
    return sum(name in match.groups() for match in Template.pattern.finditer(text))
