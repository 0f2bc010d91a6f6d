"""Tells which rows are the first of their kind in their episode."""

from collections import defaultdict

import numpy as np

from actors.fragment import Kind, Rows


class FirstVisits:
    def __init__(self, column: str) -> None:
        """`column` is what makes two rows alike: `observations` or `actions`."""
        self._column = column
        self._seen: defaultdict[int, defaultdict[int, set[int]]] = defaultdict(
            lambda: defaultdict(set)
        )
        """The hashes of what each open episode has seen, by actor and environment."""

    def __call__(self, actor: int, rows: Rows) -> np.ndarray:
        episodes, firsts = self._seen[actor], []
        ends = (rows.kinds != Kind.STEP).tolist()
        for env, value, last in zip(
            rows.envs.tolist(), getattr(rows, self._column), ends, strict=True
        ):
            key = hash(value.tobytes().rstrip(b"\0"))  # a text game's rows are filled up
            firsts.append(key not in episodes[env])
            episodes[env].add(key)
            if last:
                del episodes[env]
        return np.array(firsts)

    def end_streams(self, actor: int) -> None:
        self._seen.pop(actor, None)
