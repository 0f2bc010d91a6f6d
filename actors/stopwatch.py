"""Says where the time goes."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

Seconds = dict[str, float]


class Stopwatch:
    """Splits all time among named parts. What no part claims goes to `rest`."""

    def __init__(self, rest: str) -> None:
        self._part = rest
        self._since = time.perf_counter()
        self._seconds: Counter[str] = Counter()

    @contextmanager
    def __call__(self, part: str) -> Iterator[None]:
        outer = self._switch(part)
        try:
            yield
        finally:
            self._switch(outer)

    def take(self) -> Seconds:
        """Returns the seconds that each part has taken since the last call."""
        self._switch(self._part)
        seconds, self._seconds = self._seconds, Counter()
        return dict(seconds)

    def _switch(self, part: str) -> str:
        now, before = time.perf_counter(), self._part
        self._seconds.update({before: now - self._since})
        self._part, self._since = part, now
        return before
