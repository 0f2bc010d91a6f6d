"""Turns the LLM's log-odds into grades from -1 to 1, and a grade into what an event is worth."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from llm_service.queries import CERTAIN

GOOD_ANCHORS = ("You do something useful.", "You make progress.")
BAD_ANCHORS = ("You fail.", "You break something.")
ANCHORS = (*GOOD_ANCHORS, *BAD_ANCHORS)
"""These events could happen anywhere. The LLM's answers for them set the scale of its grades."""
REACH = 4.0
"""An anchor counts up to so many nats from its partner, and from where Yes turns to No."""
LEAST_GAP, AMPLE_GAP = 0.2, 2.0
"""The good anchors must lead the bad ones by half the LLM's lean, within these bounds."""

SURE = 0.75
"""Beyond this grade, an event is paid or charged in full."""
HARMFUL = -0.25
"""An event with a lower grade is charged, however new it is."""
DOUBT = 0.6
"""Beside the game's reward, which tells of real harm, a new event's grade rises by up to this."""
FAMILIAR = 1000
"""The count at which curiosity about an event has begun to fade."""
NEAR_BEST, OUTDONE = 0.05, -0.5
"""An event that scores so much less than its best alternative falls most of the way to this."""
CHANCE = 0.25
"""How much wider scores spread by chance alone, whenever there are twice as many."""
IRRELEVANT, DECISIVE = 0.15, 0.7
"""The state counts for nothing, and for everything, at these values of `sway`."""
FAR_BEHIND = 1.2
"""A situation that fits so much worse than the best is wrong, even if another is worse still."""


def worth(grade: float, count: int, doubt: float = 0) -> float:
    """Returns what an event is worth. Where the LLM is unsure, that is curiosity, which fades.

    A grade below 0 gets the benefit of the `doubt`, which fades likewise.
    """
    curiosity = 1 / math.sqrt(1 + count / FAMILIAR)
    grade = max(grade, min(grade + doubt * curiosity, 0))
    return float(np.interp(grade, [-SURE, HARMFUL, 0, SURE], [-1, 0, curiosity, 1]))


class Scale(NamedTuple):
    """Maps log-odds to scores, on which the good anchors are 2 above the bad ones.

    Even odds score 0, unless the LLM leans far to one side.
    """

    zero: float
    unit: float

    @classmethod
    def fit(cls, anchors: Mapping[str, float]) -> Self | None:
        """Returns None if the LLM's log-odds for the anchors do not tell good from bad."""
        good, bad = (
            _level([anchors[each] for each in pair if each in anchors])
            for pair in (GOOD_ANCHORS, BAD_ANCHORS)
        )
        # A side whose answers have no size mirrors the other.
        if good is not None and (bad is None or bad < -CERTAIN):
            bad = -abs(good)
        if bad is not None and (good is None or good > CERTAIN):
            good = abs(bad)
        if good is None or bad is None:
            return None
        lean = _clip(0, bad, good)  # 0 if it says Yes to the good ones and No to the bad
        if good - bad < _clip(abs(lean) / 2, LEAST_GAP, AMPLE_GAP) or abs(lean) > CERTAIN:
            return None
        good, bad = min(good, lean + REACH), max(bad, lean - REACH)
        middle, unit = (good + bad) / 2, (good - bad) / 2
        return cls(middle if abs(middle) > unit / 2 else 0, unit)

    def score(self, margin: float) -> float:
        return _clip((margin - self.zero) / self.unit, -REACH, REACH)


def against_alternatives(score: float, best: float) -> float:
    """Returns an event's grade, given the best score among the events that could take its place."""
    grade, share = math.tanh(score), math.exp(min(score - best, 0) / NEAR_BEST)
    return share * grade + (1 - share) * min(grade, OUTDONE)


class Reading(NamedTuple):
    """What the LLM makes of an event under one sentence of a state, asked in two ways."""

    sensible: float
    """The score of Yes, to whether the event is sensible there."""
    because: float | None
    """How much likelier the sentence is after "because" than after "even though", if asked."""
    nearness: float
    """The cosine between the sentence and the event."""

    @property
    def fit(self) -> float:
        """Both answers as one. The second varies twice as much, so the first counts double."""
        return self.sensible if self.because is None else 2 * self.sensible + self.because


def sway(readings: Sequence[Reading]) -> float:
    """Returns how much it matters to an event which of these exclusive sentences holds."""
    if len(readings) < 2:
        return 0
    fits = [each.fit for each in readings]
    spread = max(fits) - min(fits) - CHANCE * math.log2(len(fits))
    return spread * (max(0, *(each.nearness for each in readings)) + 0.1)


def in_situations(grade: float, readings: Sequence[Reading]) -> list[float]:
    """Returns an event's grade under each sentence, by how that compares with the others.

    A small LLM puts situations in order more surely than it tells good from bad, so the widest gap
    divides them. None makes an event better than the LLM has found it in any: harm stays harm.
    """
    weight = _clip((sway(readings) - IRRELEVANT) / (DECISIVE - IRRELEVANT), 0, 1)
    fits = [each.fit for each in readings]
    gap = max(pairwise(sorted(fits)), key=lambda pair: pair[1] - pair[0])
    middle = max(fmean(gap), max(fits) - FAR_BEHIND)
    most = max(each.sensible for each in readings)
    return [(1 - weight) * grade + weight * math.tanh(min(e - middle, most)) for e in fits]


def _level(margins: Sequence[float]) -> float | None:
    """Returns the mean of a pair of anchors, or the milder one if they are far apart."""
    if margins and max(margins) - min(margins) > REACH:
        return min(margins, key=abs)
    return fmean(margins) if margins else None


def _clip(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
