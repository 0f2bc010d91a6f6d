"""What an actor delivers to the learner."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from actors.envs.episodes import Episode
from actors.observers.recorder import Record
from actors.stopwatch import Seconds

NO_DEED = -1


class Kind(IntEnum):
    """What followed the state in a row of experience."""

    STEP = 0
    """An action led to the environment's next row."""
    TERMINAL = 1
    """An action ended the episode, and nothing follows to bootstrap from."""
    FINAL = 2
    """The time limit came first. The row has no action; it is there to bootstrap from."""


class States(NamedTuple):
    """A batch of policy inputs. Texts are ids in the actor's table; unused ones have no columns."""

    observations: np.ndarray
    goals: np.ndarray
    captions: np.ndarray
    blocked: np.ndarray | None = None
    """The actions that each state's mask rules out, or None if there are no masks."""


class Rows(NamedTuple):
    """States and what followed each, as columns. Each environment's rows are in order.

    Of a stack of frames, a row has the newest alone.
    """

    envs: np.ndarray
    observations: np.ndarray
    goals: np.ndarray
    captions: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    kinds: np.ndarray
    deeds: np.ndarray | None = None
    """An explorer's label for what each step did, or `NO_DEED`."""
    blocked: np.ndarray | None = None
    payments: np.ndarray | None = None
    """The `Payment` of each step that the learner is to price anew, and 0 for any other."""

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        counts = [len(each.envs) for each in parts]
        columns: Any = (_joined(each, counts) for each in zip(*parts, strict=True))
        return cls(*columns)

    @property
    def steps(self) -> int:
        return int((self.kinds != Kind.FINAL).sum())


def _joined(parts: Sequence[np.ndarray | None], counts: list[int]) -> np.ndarray | None:
    """Joins the parts of a column. Zeros stand for a part that is missing, or is narrower."""
    given = [each for each in parts if each is not None]
    if not given:
        return None
    widest = max(given, key=lambda each: each.shape[1:])
    empty = (np.zeros((count, *widest.shape[1:]), widest.dtype) for count in counts)
    if len(given) < len(parts):
        given = [zeros if e is None else e for e, zeros in zip(parts, empty, strict=True)]
    return np.concatenate([widened(each, widest.shape[1:]) for each in given])


def widened(column: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Fills a column's rows up with zeros, if they are narrower than `shape`."""
    if column.shape[1:] >= shape:
        return column
    return np.pad(column, [(0, 0), (0, shape[0] - column.shape[1])])


class NewTexts(NamedTuple):
    """The end of an actor's text table, from id `start` on, which the learner has not seen."""

    start: int
    texts: list[str]
    vectors: np.ndarray


@dataclass
class Fragment:
    first: bool
    """Whether the actor has just started, so that these rows continue no earlier ones."""
    rows: Rows | None
    """The experience, or None if every environment was waiting for the LLM."""
    texts: NewTexts
    episodes: list[Episode]
    record: Record
    seconds: Seconds = field(default_factory=dict)
    """Where the actor's time has gone since its last fragment."""
    env_statistics: Any = None
    """The actor's latest `BatchedEnv.statistics`."""

    @property
    def steps(self) -> int:
        return self.rows.steps if self.rows else 0
