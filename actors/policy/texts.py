"""Numbers an actor's goals and captions, and keeps the vectors that its policy sees for them."""

from collections.abc import Callable, Sequence

import numpy as np

from actors.fragment import NewTexts, States
from actors.policy.conditioning import Conditioning, NetworkInput
from llm_service.queries import Goals
from reward_service.embeddings import EmbeddingTable
from reward_service.similarity import Similarity
from reward_service.tables import SPARE_TEXTS, TextTable


class ActorTexts:
    """Gives an actor's texts ids and vectors, asking the reward service about new ones."""

    def __init__(
        self,
        conditioning: Conditioning,
        similarity: Similarity | None,
        flags: Callable[[Sequence[str]], np.ndarray],
    ) -> None:
        """`flags` gives each goal the second part of its vector."""
        self._conditioning = conditioning
        self._similarity = similarity
        self._flags = flags
        self._taken = 1
        self._start_afresh()

    def goal_ids(self, goals: Sequence[Goals], width: int) -> np.ndarray:
        """Returns a row of ids for each group of goals, filled up with `NO_TEXT`."""
        if len(self._rows) > SPARE_TEXTS:
            self._rows.clear()
        rows = []
        for each in goals:
            row = self._rows.get(each)
            if row is None or len(row) != width:
                row = self._rows[each] = self.table.intern([*each, *[""] * (width - len(each))])
            rows.append(row)
        return np.array(rows, np.int32).reshape(len(goals), width)

    def inputs(self, states: States) -> NetworkInput:
        """Returns what the network is given for these states."""
        self._catch_up()
        return self._conditioning.inputs(states, self._vectors)

    def take_new(self) -> NewTexts:
        """Returns the texts since the last call. No earlier id may be used after it."""
        self._catch_up()
        start, self._taken = self._taken, len(self.table)
        new = NewTexts(start, self.table.texts[start:], self._vectors.vectors[start:].copy())
        self.trim()
        return new

    def trim(self) -> None:
        """Forgets all texts once there are too many, so that endless texts fill no memory."""
        if len(self.table) > SPARE_TEXTS:
            self._start_afresh()

    def _start_afresh(self) -> None:
        self.table = TextTable()
        self._vectors = EmbeddingTable(self._conditioning.size)
        self._rows: dict[Goals, np.ndarray] = {}
        self._taken = 1

    def _catch_up(self) -> None:
        new = self.table.texts[len(self._vectors) :]
        if not new:
            return
        parts: list[np.ndarray] = [np.zeros((len(new), 0), np.float32)]
        if self._similarity and self._conditioning.embedding_size:
            parts.append(self._similarity.embed(new))
        if self._conditioning.match_size:
            parts.append(self._flags(new))
        self._vectors.extend(np.concatenate(parts, axis=1))
