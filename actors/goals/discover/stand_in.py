"""A small model, fitted to the LLM's grades, for the captions that it has not been asked about."""

from collections.abc import Callable, Sequence

import numpy as np

from actors.goals.discover.catalogue import Entry
from actors.goals.discover.grading import below_goal

LEAST_EXAMPLES = 20
RIDGE = 0.3
WIDEST_GRADE = 2.0
"""A grade beyond this would sway the guesses for every other caption."""


def guess(
    graded: Sequence[Entry], others: Sequence[Entry], embed: Callable[[list[str]], np.ndarray]
) -> None:
    """Grades `others` by ridge regression on embeddings. A guess may cost, but it never pays."""
    if len(graded) < LEAST_EXAMPLES or not others:
        return
    known, unknown = (embed([each.text for each in side]) for side in (graded, others))
    grades = np.array([each.grade for each in graded], np.float32)
    grades = grades.clip(-WIDEST_GRADE, WIDEST_GRADE)
    centre = known.mean(0)
    centred = known - centre
    scatter = centred.T @ centred + RIDGE * np.eye(len(centre), dtype=np.float32)
    weights = np.linalg.solve(scatter, centred.T @ (grades - grades.mean()))
    guesses = (unknown - centre) @ weights + grades.mean()
    for entry, value in zip(others, guesses.tolist(), strict=True):
        entry.grade, entry.verdict = value, "unknown" if value > 0 else below_goal(value)
