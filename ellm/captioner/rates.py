"""Measures a captioner's errors, by what its captions would be paid for."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from actors.captioners.compact import facts_in
from ellm.captioner.labels import Line
from reward_service.similarity import Similarity

THRESHOLDS = np.arange(40, 200) / 200


class Payments:
    """Scores captions against goals, to tell what each would be paid for at a threshold.

    A false negative is an event whose caption would not pay for its own goal. A false positive is a
    transition whose caption would pay for a goal that it did not achieve.
    """

    def __init__(
        self,
        lines: Sequence[Line],
        captions: Sequence[str],
        other_goals: Iterable[str],
        similarity: Similarity,
    ) -> None:
        self._events = sorted({line.goal for line in lines} - {""})
        goals = list(filter(None, dict.fromkeys([*self._events, *other_goals])))
        true_goals = np.array([line.goal for line in lines], object)
        self._achieved = true_goals[:, None] == np.array(goals, object)
        self._night = np.array([line.night for line in lines])
        self._captions = np.array(captions, object)
        said, rows = np.unique(self._captions, return_inverse=True)
        cosines = similarity.scores(said.tolist(), goals) if goals else np.zeros((len(said), 0))
        self._cosines = np.where((said == "")[:, None], -1, cosines)[rows]

    def best_threshold(self) -> float:
        """Returns the median of the thresholds that minimise the sum of the two error rates."""
        sums = np.array([sum(filter(None, self.rates(each).values())) for each in THRESHOLDS])
        best = THRESHOLDS[np.isclose(sums, sums.min())]
        return float(best[len(best) // 2])

    def rates(self, threshold: float, rows: Any = slice(None)) -> dict[str, float | None]:
        paid, achieved = self._cosines[rows] > threshold, self._achieved[rows]
        return {
            "false_negative_rate": _mean(~paid[achieved]),
            "false_positive_rate": _mean((paid & ~achieved).any(1)),
        }

    def details(self, threshold: float) -> dict[str, Any]:
        count = len(self._events)
        paid, achieved = (self._cosines > threshold)[:, :count], self._achieved[:, :count]
        truths = dict(zip(self._events, achieved.T, strict=True)) | {"": ~achieved.any(1)}
        return {
            "pairs": len(paid),
            "threshold": threshold,
            **self.rates(threshold),
            **{
                time: {"pairs": int(rows.sum())} | self.rates(threshold, rows)
                for time, rows in {"day": ~self._night, "night": self._night}.items()
            },
            "events": {
                event: {
                    "pairs": int(truths[event].sum()),
                    "false_negative_rate": _mean(~paid[truths[event], index]),
                    "false_positive_rate": _mean(paid[~truths[event], index]),
                    "commonest_caption": _commonest(self._captions[truths[event]]),
                }
                for index, event in enumerate(self._events)
            },
            "confusion": {
                event: dict(zip(self._events, paid[rows].mean(0).tolist(), strict=True))
                for event, rows in truths.items()
                if rows.any()
            },
        }


def state_errors(lines: Sequence[Line], captions: Sequence[str]) -> dict[str, Any]:
    """Measures the precision and recall of the facts in state captions, whatever their wording."""
    true, said = [facts_in(line.state or "") for line in lines], list(map(facts_in, captions))
    sizes = np.array([[len(a), len(b), len(a & b)] for a, b in zip(true, said, strict=True)])
    night = np.array([line.night for line in lines])

    def measured(rows: np.ndarray) -> dict[str, Any]:
        labelled, stated, right = rows.sum(0).tolist()
        return {
            "frames": len(rows),
            "precision": right / stated if stated else None,
            "recall": right / labelled if labelled else None,
            "exact_rate": _mean((rows == rows[:, :1]).all(1)) if labelled else None,
        }

    return measured(sizes) | {"day": measured(sizes[~night]), "night": measured(sizes[night])}


def _mean(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if flags.size else None


def _commonest(captions: np.ndarray) -> str:
    distinct, counts = np.unique(captions, return_counts=True)
    return str(distinct[counts.argmax()])
