"""Interned text, so that small integers travel and are stored in place of strings and vectors."""

from collections.abc import Iterable, Sequence

import numpy as np

NO_TEXT = 0
"""The id of the empty string: no caption, or an empty slot among the goals."""
SPARE_TEXTS = 8192
"""A table forgets the texts that it no longer needs once it has grown by so many, at least."""


class TextTable:
    """Numbers strings in order of first appearance."""

    def __init__(self) -> None:
        self.texts = [""]
        self._ids = {"": NO_TEXT}

    def __len__(self) -> int:
        return len(self.texts)

    def intern(self, texts: Iterable[str]) -> np.ndarray:
        ids = []
        for text in texts:
            ids.append(self._ids.setdefault(text, len(self.texts)))
            if ids[-1] == len(self.texts):
                self.texts.append(text)
        return np.array(ids, np.int32)

    def keep(self, ids: np.ndarray) -> None:
        """Forgets all other texts, and numbers these anew. `ids` are sorted, and start with 0."""
        self.texts = [self.texts[each] for each in ids]
        self._ids = {text: number for number, text in enumerate(self.texts)}

    def names(self, ids: np.ndarray) -> list[str]:
        """Returns the texts of some ids, without the empty slots."""
        return [self.texts[each] for each in ids if each != NO_TEXT]


def grown(array: np.ndarray, shape: Sequence[int], fill: float) -> np.ndarray:
    """Returns `array` if it is at least `shape`, or else a padded copy with room to spare."""
    extra = [
        0 if has >= needs else 2 * needs - has
        for has, needs in zip(array.shape, shape, strict=True)
    ]
    if not any(extra):
        return array
    return np.pad(array, [(0, amount) for amount in extra], constant_values=fill)
