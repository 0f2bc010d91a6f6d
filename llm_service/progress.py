"""How far the LLM has got with something slow, in words."""

import time
from dataclasses import dataclass, field

TELL_EVERY_SECONDS = 8


@dataclass
class Stage:
    doing: str
    total: float = 0
    done: float = 0
    began: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        seconds = time.monotonic() - self.began
        if not 0 < self.done <= self.total:
            return f"{self.doing}, {seconds:.0f} s so far"
        left = seconds * (self.total / self.done - 1)
        return f"{self.doing}: {self.done / self.total:.0%}, about {left:.0f} s left"
