"""What the fast and the reference engine have in common."""

import pkgutil
from abc import ABC, abstractmethod

import numpy as np
from PIL import Image

from ellm.envs.crafter.actions import action_names
from ellm.envs.crafter.names import ACHIEVEMENTS
from ellm.envs.crafter.observation import OBSERVATION_SIZE
from ellm.envs.crafter.rules import RULE_SETS

_ENGINES = {"fast": "fast:FastEngine", "reference": "reference:ReferenceEngine"}
STATUS = np.dtype(
    [
        ("reward", "f8"),  # the game's own, for the last step
        ("outcome", "u1"),
        ("terminated", "?"),
        ("truncated", "?"),
        ("length", "i4"),
        ("achievements", "i4", len(ACHIEVEMENTS)),
    ],
    align=True,
)


class Engine(ABC):
    """A batch of Crafter worlds. `observations` and `status` are overwritten in place."""

    def __init__(self, count: int, rules: str) -> None:
        if rules not in RULE_SETS:
            raise ValueError(f"rules must be one of {', '.join(RULE_SETS)}, not {rules!r}")
        if count < 1:
            raise ValueError(f"the number of worlds must be at least 1, not {count}")
        self.count = count
        self.rules = RULE_SETS[rules]
        self.action_names = action_names(rules)
        self.observations = np.zeros((count, OBSERVATION_SIZE), np.uint8)
        self.status = np.zeros(count, STATUS)
        self._started = np.zeros(count, bool)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        """Starts an episode in each of these worlds. Its seed and actions determine it fully."""
        self.status[indices] = 0
        self._started[indices] = True
        self._reset(np.asarray(indices, np.int64), np.asarray(seeds, np.uint64))

    def step(self, indices: np.ndarray, actions: np.ndarray) -> None:
        """Advances these worlds, each by its action; the others stand still."""
        actions, count = np.asarray(actions), len(self.action_names)
        if actions.shape != np.shape(indices) or actions.dtype.kind not in "iu":
            raise ValueError(f"expected {len(indices)} integer action(s), got {actions!r}")
        invalid = actions[(actions < 0) | (actions >= count)]
        if invalid.size:
            raise ValueError(f"action {invalid[0]} is not between 0 and {count - 1}")
        if not self._started[indices].all():
            raise RuntimeError("reset a world before stepping it")
        self._step(np.asarray(indices, np.int64), actions.astype(np.int64))

    @abstractmethod
    def render(self, index: int, size: int = 64) -> np.ndarray:
        """Draws one world as RGB bytes, without changing its state."""

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        pictures = [self.render(index, size) for index in indices]
        return np.array(pictures, np.uint8).reshape(-1, size, size, 3)

    def frames(self, indices: np.ndarray, size: int) -> np.ndarray:
        """Draws each of these worlds in greyscale."""
        grey = [Image.fromarray(self.render(index, size)).convert("L") for index in indices]
        return np.array(grey, np.uint8).reshape(-1, size, size)

    @abstractmethod
    def _reset(self, indices: np.ndarray, seeds: np.ndarray) -> None: ...

    @abstractmethod
    def _step(self, indices: np.ndarray, actions: np.ndarray) -> None: ...


def create_engine(name: str, count: int, rules: str) -> Engine:
    if name not in _ENGINES:
        raise ValueError(f"engine must be fast or reference, not {name!r}")
    return pkgutil.resolve_name(f"{__package__}.{_ENGINES[name]}")(count, rules)
