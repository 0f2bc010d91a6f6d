"""Learns from the actors' episodes which deeds must come before which."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from actors.fragment import NO_DEED, Kind, Rows

LEAST_EPISODES = 20
MOST_EXCEPTIONS = 0.001
"""The share of a deed's episodes that may lack its prerequisite, since a caption can be wrong."""


class Prerequisites:
    """Tracks which deeds need which: one needs another if it has hardly been done without it.

    Deeds are named by their flags.
    """

    def __init__(self, stored: Iterable[list[int]] = ()) -> None:
        self._before: defaultdict[int, Counter[int]] = defaultdict(Counter)
        """For each deed, how many episodes had done each deed by then, itself included."""
        self._done: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
        for deed, earlier, count in stored:
            self._before[deed][earlier] = count

    @classmethod
    def stored_in(cls, state: Mapping[str, Any]) -> Self:
        """Reads them from a checkpoint's state. An agent that learned no orders has none."""
        return cls(state.get("prerequisites", ()))

    def add(self, actor: int, rows: Rows, deeds: np.ndarray) -> None:
        for row in np.flatnonzero((deeds != NO_DEED) | (rows.kinds != Kind.STEP)):
            done = self._done[actor, int(rows.envs[row])]
            deed = int(deeds[row])
            if deed != NO_DEED and deed not in done:
                done.add(deed)
                self._before[deed].update(done)
            if rows.kinds[row] != Kind.STEP:
                done.clear()

    def end_streams(self, actor: int) -> None:
        """Forgets an actor's open episodes, since its next rows belong to new ones."""
        for key in [key for key in self._done if key[0] == actor]:
            del self._done[key]

    @property
    def deeds(self) -> list[int]:
        """The flags of all the deeds that have been done."""
        return list(self._before)

    def of(self, deed: int) -> list[int]:
        """Returns a deed's prerequisites, starting with those that need the fewest others."""
        return sorted(self._needed(deed), key=lambda each: (len(self._needed(each)), each))

    def next_steps(self, deed: int, done: set[int]) -> list[int]:
        """Returns the prerequisites to try now or, once all are `done`, the deed itself."""
        left = self._needed(deed) - done
        return [each for each in left if not self._needed(each) & left] or [deed]

    def export(self) -> list[list[int]]:
        return [[deed, *each] for deed, counts in self._before.items() for each in counts.items()]

    def _needed(self, deed: int) -> set[int]:
        counts = self._before.get(deed, Counter())
        if counts[deed] < LEAST_EPISODES:
            return set()
        return {e for e in counts if counts[e] >= counts[deed] * (1 - MOST_EXCEPTIONS)} - {deed}
