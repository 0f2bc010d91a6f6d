"""Takes captions apart into sentences and facts."""

import re
from functools import lru_cache

from actors.envs.commands import sentences as split_sentences

MAX_LENGTH = 200
"""The most characters kept of a transition's caption, or of a sentence of a state's."""
MAX_FACTS = 64

_SEPARATOR = re.compile(r",\s+(?:and\s+)?|\s+and\s+")
_LEAD = re.compile(r"[^:]+:|\S+ (?:can |are \w+ing\b ?|are next to |are near )?(?:(?<= )\w+(?= ))?")
_CLAUSE = re.compile(r"\b(?:is|are|has|have|you|it)\b", re.IGNORECASE)


def shortened(text: str) -> str:
    return " ".join(text[:MAX_LENGTH].split())


@lru_cache(maxsize=8192)
def fold(caption: str) -> str:
    """Drops what cannot change a caption's sense: spacing, an opening capital and a full stop."""
    text = shortened(caption)
    return (text[:1].lower() + text[1:]).removesuffix(".") or text


def plain(text: str) -> str:
    """Returns what a person has typed without capitals, extra spaces or closing marks."""
    return " ".join(text.lower().split()).rstrip(".!")


def outline(text: str) -> str:
    """Returns a caption without its numbers, capitals and closing marks, for `goals.deny`."""
    return re.sub(r"\d+", "#", shortened(text).lower()).rstrip(".! ") or text


@lru_cache(maxsize=8192)
def sentences(state: str) -> tuple[str, ...]:
    """Returns the distinct sentences of a state's caption, as the LLM is shown them."""
    return tuple(dict.fromkeys(filter(None, map(shortened, split_sentences(state)))))[:MAX_FACTS]


@lru_cache(maxsize=8192)
def facts(state: str) -> tuple[str, ...]:
    """Splits a state's caption into facts: one for each sentence, or for each item of a list."""
    found = (fact for each in sentences(state) for fact in _split_list(each))
    return tuple(dict.fromkeys(found))[:MAX_FACTS]


def fact_key(fact: str) -> str:
    return fact.lower().removesuffix(".")


@lru_cache(maxsize=8192)
def holding(state: str) -> frozenset[str]:
    """Returns the keys of the facts that hold in a state."""
    return frozenset(map(fact_key, facts(state)))


@lru_cache(maxsize=8192)
def _split_list(sentence: str) -> list[str]:
    first, *others = _SEPARATOR.split(sentence.rstrip(".!?;"))
    found = _LEAD.match(first)
    lead = found[0].strip() if found else ""
    items = (each if _CLAUSE.search(each) else f"{lead} {each}".strip() for each in others)
    return [f"{each[:MAX_LENGTH]}." for each in (first, *items) if each]
