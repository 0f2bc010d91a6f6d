"""Groups captions that are much the same deed, so that those the LLM approves are one goal."""

import re
from collections import defaultdict

from actors.goals.discover.catalogue import Catalogue, Entry
from actors.goals.discover.phrases import outline, without_modifiers

LEAST_MEMBERS = 5


def families(catalogue: Catalogue, *, near_duplicates: bool) -> list[list[Entry]]:
    """Groups captions that differ in a word which no state caption has, as "oak" in "oak wand".

    It also groups the other `near_duplicates`, if asked to. No entry is in two families.
    """
    told = {word for fact in catalogue.facts for word in re.findall(r"[\w'-]+", fact)}
    met = [each for each in catalogue.entries.values() if each.count]
    similar: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in met:
        shared, words = without_modifiers(entry.text)
        if words and told.isdisjoint(words):
            similar[shared].append(entry)
    found = [each for each in similar.values() if _kinds(each) >= LEAST_MEMBERS]
    if not near_duplicates:
        return found
    placed = {each.text for members in found for each in members}
    duplicates: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in met:
        if entry.text not in placed:
            duplicates[outline(entry.text)].append(entry)
    return [*found, *duplicates.values()]


def unite(members: list[Entry]) -> None:
    """Makes a family's goals pay as the oldest of them. Other members keep their verdicts."""
    goals = [each for each in members if each.verdict == "goal"]
    goals.sort(key=lambda each: (each.number is None, each.number or 0))
    for entry in goals[1:]:
        entry.pays_as = goals[0].text


def rarer(members: list[Entry]) -> list[Entry]:
    """Returns all but a family's commonest few. These may be endless, so are graded last."""
    return sorted(members, key=lambda each: -each.count)[LEAST_MEMBERS:]


def _kinds(members: list[Entry]) -> int:
    return len({outline(each.text) for each in members})
