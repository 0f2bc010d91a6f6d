"""Finds the short loops of events that come back to a state, and what a lap pays."""

from collections import Counter, defaultdict
from itertools import chain
from statistics import fmean
from typing import Any

from ellm.preview.plays import Moment, Play

LONGEST = 4
SURE = 0.9
"""A loop counts if each event leads to the same state this often, so an agent can keep to it."""
LEAST_REWARD = 0.01


def paying_loops(plays: list[Play], rewards: list[list[float]]) -> list[dict[str, Any]]:
    """Returns the loops whose laps have paid, on average, the best paid first."""
    sure = _sure_moments(plays)
    laps: defaultdict[tuple[str, ...], list[float]] = defaultdict(list)
    for play, paid in zip(plays, rewards, strict=False):
        events = [pair for pair in zip(play, paid, strict=True) if pair[0].caption]
        last: dict[Moment, int] = {}
        for at, (moment, _) in enumerate(events):
            lap = events[last.get(moment, at) + 1 : at + 1]
            last[moment] = at
            if 0 < len(lap) <= LONGEST and all(each in sure for each, _ in lap):
                captions = tuple(each.caption for each, _ in lap)
                loop = min(captions[turn:] + captions[:turn] for turn in range(len(lap)))
                laps[loop].append(sum(reward for _, reward in lap))
    paying = [loop for loop in laps if fmean(laps[loop]) > LEAST_REWARD]
    paying.sort(key=lambda loop: -sum(laps[loop]))
    return [{"events": [*e], "laps": len(laps[e]), "reward": fmean(laps[e])} for e in paying]


def _sure_moments(plays: list[Play]) -> set[Moment]:
    outcomes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for state, caption, after in chain.from_iterable(plays):
        outcomes[state, caption][after] += 1
    return {
        Moment(*start, after)
        for start, seen in outcomes.items()
        for after, count in seen.items()
        if count >= SURE * seen.total()
    }
