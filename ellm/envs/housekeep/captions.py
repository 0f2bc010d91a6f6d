"""Puts a flat's states and deeds into words, and reads candidate goals back out of them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from ellm.envs.housekeep.flat import NOTHING, Flat
from ellm.envs.housekeep.state import Deed
from llm_service.strategies.closed import Candidate
from llm_service.strategies.scene import listed

_SEEN = re.compile(r"\byou see ([^.]+)")
_ON = re.compile(r"(?:the |an? )?(.+?) (?:on|in) (?:the )?(.+)")
_HELD = re.compile(r"\byou (?:hold|are holding) (?:the |an? )?([^.]+)")
_RECEPTACLES = re.compile(r"\breceptacles(?: seen)?: ([^.]+)")
_SEPARATOR = re.compile(r", (?:and )?| and ")


def pick(thing: str) -> str:
    return f"pick up the {thing}"


def place(thing: str, receptacle: str) -> str:
    return f"place the {thing} in the {receptacle}"


def goals_of(thing: str, receptacles: Sequence[str]) -> list[str]:
    return [pick(thing), *(place(thing, each) for each in receptacles)]


def question(thing: str, receptacle: str) -> str:
    return f"In a tidy house, would you store the {thing} in the {receptacle}?"


def placement(thing: str, receptacle: str, receptacles: Sequence[str]) -> Candidate:
    """Makes the candidate of placing an object, ranked against all of `receptacles`."""
    rivals = _rivals(thing, tuple(receptacles))
    return Candidate(place(thing, receptacle), question(thing, receptacle), True, rivals)


@lru_cache(maxsize=1024)
def _rivals(thing: str, receptacles: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(question(thing, each) for each in receptacles)


def candidates(caption: str, receptacles: Sequence[str]) -> Iterator[Candidate]:
    """Yields placements for the held object, or else a pick-up for each object in view."""
    text = " ".join(caption.lower().split())
    held = _HELD.search(text)
    if held:
        for receptacle in _entries(_RECEPTACLES, text):
            yield placement(held[1], receptacle, receptacles)
        return
    for sentence in _SEEN.findall(text):
        found = _ON.fullmatch(sentence)
        if found:
            staying = placement(found[1], found[2], receptacles)
            yield staying._replace(goal=pick(found[1]), answer=False)


def _entries(pattern: re.Pattern[str], text: str) -> list[str]:
    found = pattern.search(text)
    return _SEPARATOR.split(found[1]) if found else []


def holding(thing: str, receptacles: Sequence[str]) -> str:
    """Returns the shortest caption that raises every question about an object."""
    return f"You hold the {thing}. Receptacles seen: {listed(receptacles)}."


class Captioner:
    """Captions the states and transitions of `WORLD` records."""

    def __init__(self, flat: Flat) -> None:
        self._flat = flat
        self.deeds = [goal for thing in flat.objects for goal in goals_of(thing, flat.receptacles)]
        """For each object: picking it up, then placing it in each receptacle."""
        self._named = flat.layout.names[:, None] == np.arange(len(flat.receptacles))
        self._state = lru_cache(maxsize=8192)(self._describe)

    def seen_receptacles(self, worlds: np.ndarray) -> np.ndarray:
        return (worlds["seen_pieces"][:, : len(self._named)] > 0) @ self._named

    def states(self, worlds: np.ndarray) -> list[str]:
        count = len(self._flat.objects)
        places = self._flat.layout.names[worlds["pieces"][:, :count]]
        parts = (
            np.where(worlds["visible"][:, :count], places, NOTHING),
            worlds["held"][:, None],
            worlds["seen_objects"][:, :count],
            self.seen_receptacles(worlds),
        )
        return [self._state(row.tobytes()) for row in np.hstack(parts).astype(np.int16)]

    def transitions(self, worlds: np.ndarray) -> list[str]:
        """Captions the last step of each world."""
        captions = [""] * len(worlds)
        for row in np.flatnonzero(worlds["deed"] != Deed.NONE):
            thing, piece = worlds["handled"][row], worlds["pieces"][row, worlds["handled"][row]]
            offset = 0 if piece == NOTHING else 1 + self._flat.layout.names[piece]
            captions[row] = self.deeds[thing * (1 + len(self._flat.receptacles)) + offset]
        return captions

    def _describe(self, key: bytes) -> str:
        objects, receptacles = self._flat.objects, self._flat.receptacles
        row, count = np.frombuffer(key, np.int16).tolist(), len(objects)
        places, held, seen = row[:count], row[count], row[count + 1 :]
        sentences = [
            f"You see the {thing} on the {receptacles[place]}."
            for thing, place in zip(objects, places, strict=True)
            if place != NOTHING
        ]
        if held != NOTHING:
            sentences.append(f"You hold the {objects[held]}.")
        for title, names, flags in (
            ("Objects", objects, seen[:count]),
            ("Receptacles", receptacles, seen[count:]),
        ):
            known = list(compress(names, flags))
            if known:
                sentences.append(f"{title} seen: {listed(known)}.")
        return " ".join(sentences) or "You have seen nothing yet."
