"""The terminal's progress line. It has a speed and an estimate only while the run trains."""

import sys
import threading
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from ellm.monitoring.terminal import printable

_STEPS = "{percentage:3.0f}% |{bar}| {n_fmt}/{total_fmt} steps"
_TRAINING = _STEPS + ", {rate_fmt}{postfix}, {remaining} left"
_STANDING = _STEPS + "{postfix}"


class ProgressLine:
    """A progress bar that the training thread advances and the watcher marks as held up."""

    def __init__(self, steps: int, total: int, *, shown: bool) -> None:
        terminal = sys.stderr.isatty()
        self._line_end = "" if terminal else "\n"  # a log is read by whole lines
        self._figures, self._hold_up = "", ""
        self._lock = threading.RLock()
        self._bar = tqdm(
            total=total,
            initial=steps,
            unit=" steps",
            unit_scale=True,
            bar_format=_TRAINING + self._line_end,
            smoothing=0.05 if terminal else 0.3,
            miniters=0,
            mininterval=0.5 if terminal else 15,
            maxinterval=60,
            disable=not shown,
        )

    def advance(self, steps: int, figures: str) -> None:
        with self._lock:
            self._figures = figures
            self._draw(steps)

    def follow(self, status: Mapping[str, Any]) -> None:
        with self._lock:
            before, self._hold_up = self._hold_up, ""
            if status["reason"]:
                self._hold_up = printable(f"{status['state']}: {status['reason']}")
                self._draw(self._bar.n)
            if self._hold_up and not before:
                self._bar.refresh()

    def clear(self) -> None:
        self._bar.clear()

    def close(self) -> None:
        with self._lock:
            self._set_text(_STANDING, self._figures)
            self._bar.close()

    def _draw(self, steps: int) -> None:
        self._set_text(_STANDING if self._hold_up else _TRAINING, self._hold_up or self._figures)
        self._bar.update(steps - self._bar.n)

    def _set_text(self, layout: str, postfix: str) -> None:
        self._bar.bar_format = layout + self._line_end
        self._bar.set_postfix_str(postfix, refresh=False)
