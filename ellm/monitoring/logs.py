"""Shows the run's notices, such as where its folder and its live page are."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm


class _AboveBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError, ValueError):  # stderr is closed
            tqdm.write(self.format(record), sys.stderr)


@contextmanager
def notices_on_stderr(*, unless_handled: bool = False) -> Iterator[None]:
    """Prints notices to stderr. With `unless_handled`, it defers to any logging already set up."""
    logger = logging.getLogger("ellm")
    handler = _AboveBars() if sys.stderr.isatty() else logging.StreamHandler()
    if unless_handled and logger.hasHandlers():
        yield
        return
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]
