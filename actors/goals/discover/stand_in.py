"""A small model, fitted to the LLM's grades, for the captions that it has not been asked about."""

import numpy as np

LEAST_EXAMPLES = 20
RIDGE = 0.3


def guess(known: np.ndarray, grades: np.ndarray, unknown: np.ndarray) -> list[float]:
    """Grades the `unknown` embeddings by ridge regression on the `known` ones."""
    centre = known.mean(0)
    centred = known - centre
    scatter = centred.T @ centred + RIDGE * np.eye(len(centre), dtype=np.float32)
    weights = np.linalg.solve(scatter, centred.T @ (grades - grades.mean()))
    return ((unknown - centre) @ weights + grades.mean()).clip(-1, 1).tolist()
