"""Captions that differ in a word which no state caption tells of, as the oak of a wand."""

import re
from collections import defaultdict

from learner.discovery.catalogue import Catalogue, Entry
from llm_service.strategies.phrases import without_modifiers

LEAST_MEMBERS = 5


def families(catalogue: Catalogue) -> list[list[Entry]]:
    """Each has its oldest goal first. The agent cannot tell its members apart beforehand."""
    told = {word for fact in catalogue.facts for word in re.findall(r"[\w'-]+", fact)}
    found: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in catalogue.entries.values():
        shared, words = without_modifiers(entry.text)
        if entry.count and words and told.isdisjoint(words):
            found[shared].append(entry)
    for members in found.values():
        members.sort(key=lambda each: (each.number is None, each.number or 0))
    return [members for members in found.values() if len(members) >= LEAST_MEMBERS]


def unite(members: list[Entry]) -> None:
    """Those that are goals become one goal. Any that the LLM finds bad stays so."""
    goals = [each for each in members if each.verdict == "goal" and each.margin is not None]
    for entry in goals[1:]:
        entry.pays_as = goals[0].text


def settled(members: list[Entry]) -> bool:
    """Whether enough of them have been graded, and alike, to leave the rest to the stand-in."""
    graded = [each.verdict for each in members if each.margin is not None]
    return len(graded) >= LEAST_MEMBERS and len(set(graded)) == 1
