"""The events behind the replay's rewards, which are priced whenever they are sampled."""

from collections.abc import Callable, Iterable

import numpy as np

from actors.fragment import Rows
from actors.goals.episode import Claim
from actors.goals.rewards import earned
from learner.replay.buffer import Replay
from reward_service.tables import NO_TEXT, SPARE_TEXTS, TextTable, grown

Worth = Callable[[str, str], float]
"""Gives the worth of a transition's caption in a state."""

_BETWEEN = "\N{SYMBOL FOR RECORD SEPARATOR}"


class Events:
    """Numbers pairs of an event and its state. A row has its own, and one that it undoes."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._table = TextTable()
        self._most = SPARE_TEXTS
        self._worths = np.zeros(1, np.float32)
        """Each event's worth, or NaN until it is next sampled."""
        self._worth: Worth = lambda caption, state: 0.0
        self._penalty = 0.0

    def take_out(self, rows: Rows) -> tuple[Rows, dict[str, np.ndarray | None]]:
        """Returns the rows without their events' rewards, and the columns that stand for those."""
        if rows.payments is None:
            return rows, {"events": None}
        if len(self._table) > self._most:
            self._forget_unused()
        rewards = rows.rewards.copy()
        ids, weights = (np.zeros((len(rewards), 2), kind) for kind in (np.int32, np.float32))
        for row in np.flatnonzero(rows.payments).tolist():
            payment = rows.payments[row]
            claims = [payment.claim, *filter(None, [payment.undone])]
            ids[row, : len(claims)] = self._table.intern(map(_key, claims))
            weights[row, : len(claims)] = [each.weight for each in claims]
            rewards[row] -= np.float32(payment.reward)
        return rows._replace(rewards=rewards), {"events": ids, "event_weights": weights}

    def reprice(self, worth: Worth, penalty: float) -> None:
        """Goes by new grades. Events that were sampled before they had any are sampled again."""
        ungraded = np.flatnonzero(self._worths == 0)[1:].tolist()
        self._worth, self._penalty = worth, penalty
        self._worths[1:] = np.nan
        self._work_out(ungraded)
        graded = [each for each in ungraded if self._worths[each]]
        if graded:
            self._replay.promote(np.array(graded))

    def price(self, ids: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Returns the rewards of some rows, from their columns."""
        self._worths = grown(self._worths, [len(self._table)], np.nan)
        self._work_out(np.unique(ids[np.isnan(self._worths[ids])]).tolist())
        rewards = earned(self._worths[ids], weights, self._penalty)
        return rewards[..., 0] - rewards[..., 1]

    def export(self) -> list[str]:
        return self._table.texts[1:]

    def restore(self, stored: Iterable[str]) -> None:
        self._table.intern(stored)

    def _work_out(self, ids: list[int]) -> None:
        for each in ids:
            self._worths[each] = self._worth(*self._table.texts[each].split(_BETWEEN, 1))

    def _forget_unused(self) -> None:
        ids = self._replay.events
        kept = np.union1d(ids, [NO_TEXT])
        self._worths = grown(self._worths, [len(self._table)], np.nan)[kept]
        self._table.keep(kept)
        ids[...] = np.searchsorted(kept, ids)
        self._most = len(kept) + max(SPARE_TEXTS, len(kept) // 2)


def _key(claim: Claim) -> str:
    return f"{claim.caption.replace(_BETWEEN, ' ')}{_BETWEEN}{claim.state}"
