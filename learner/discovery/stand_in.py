"""A small model, fitted to the LLM's grades, for the captions that it has not been asked about."""

from collections.abc import Callable, Sequence

import numpy as np

from learner.discovery.catalogue import Entry
from learner.discovery.grading import below_goal

LEAST_EXAMPLES = 20
RIDGE = 0.3


def guess(
    graded: Sequence[Entry], others: Sequence[Entry], embed: Callable[[list[str]], np.ndarray]
) -> None:
    """By ridge regression on embeddings. A guess makes no new goal, but may achieve an old one."""
    if len(graded) < LEAST_EXAMPLES or not others:
        return
    known, unknown = (embed([each.text for each in side]) for side in (graded, others))
    grades = np.array([each.grade for each in graded], np.float32)
    centred = known - (centre := known.mean(0))
    scatter = centred.T @ centred + RIDGE * np.eye(len(centre), dtype=np.float32)
    weights = np.linalg.solve(scatter, centred.T @ (grades - grades.mean()))
    guesses = (unknown - centre) @ weights + grades.mean()
    for entry, value, nearest in zip(
        others, guesses.tolist(), (unknown @ known.T).argmax(1), strict=True
    ):
        pays = value > 0 and graded[nearest].verdict == "goal"
        entry.grade, entry.verdict = value, "goal" if pays else below_goal(value)
        entry.pays_as = (graded[nearest].pays_as or graded[nearest].text) if pays else None
