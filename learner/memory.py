"""All that the learner remembers of the actors' experience: the replay and its texts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from actors.fragment import Fragment, NewTexts
from actors.policy.conditioning import Conditioning
from learner.bonuses.scaled import ScaledBonus
from learner.replay.buffer import Replay, Sample
from learner.replay.events import Events
from learner.replay.first_visits import FirstVisits
from learner.settings import IMPORTANCE_EXPONENT, LearnerSettings
from reward_service.embeddings import EmbeddingTable
from reward_service.tables import NO_TEXT, SPARE_TEXTS, TextTable

ExtraColumns = Callable[[Replay, Sample], dict[str, np.ndarray]]
"""Gives further columns of a batch, for what a network learns besides its values."""


class Memory:
    """Stores the actors' fragments, and maps each actor's text ids to one common numbering."""

    def __init__(
        self,
        settings: LearnerSettings,
        conditioning: Conditioning,
        history: int = 1,
        bonus: ScaledBonus | None = None,
        extra_columns: Sequence[ExtraColumns] = (),
    ) -> None:
        self.replay = Replay(
            settings.replay_size,
            settings.n_step,
            settings.gamma,
            settings.priority_exponent,
            history,
        )
        self.bonus = bonus
        counted = bonus.bonus.counts_first if bonus else None
        self._first_visits = FirstVisits(counted) if counted else None
        self._extra_columns = extra_columns
        self.texts = TextTable()
        self.embeddings = EmbeddingTable(conditioning.size)
        self._conditioning = conditioning
        self._own_ids: dict[int, np.ndarray] = {}
        self._most_texts = SPARE_TEXTS
        self.events = Events(self.replay)

    def add(self, actor: int, fragment: Fragment) -> None:
        if fragment.first:
            self.replay.end_streams(actor)
            if self._first_visits:
                self._first_visits.end_streams(actor)
        if fragment.texts.start == 1:  # the actor is new, or has numbered its texts anew
            self._own_ids[actor] = np.array([NO_TEXT], np.int32)
        ids = self._own_ids[actor]
        if fragment.texts.start != len(ids):
            raise RuntimeError(f"a fragment of actor {actor} was lost or repeated")
        if fragment.texts.texts:
            ids = self._own_ids[actor] = np.concatenate([ids, self.add_texts(fragment.texts)])
        rows = fragment.rows
        if rows:
            rows = rows._replace(goals=ids[rows.goals], captions=ids[rows.captions])
            firsts = self._first_visits(actor, rows) if self._first_visits else None
            rows, events = self.events.take_out(rows)
            self.replay.add(actor, rows, firsts=firsts, **events)
        if len(self.texts) > self._most_texts:
            self._forget_unused_texts()

    def _forget_unused_texts(self) -> None:
        """Drops the texts that the replay does not hold and that no actor may yet refer to."""
        used = np.zeros(len(self.texts), bool)
        for ids in (*self.replay.text_columns(), *self._own_ids.values()):
            used[ids] = True
        kept = np.flatnonzero(used)
        new_ids = (used.cumsum() - 1).astype(np.int32)
        self.texts.keep(kept)
        self.embeddings.keep(kept)
        for ids in (*self.replay.text_columns(), *self._own_ids.values()):
            ids[...] = new_ids[ids]
        self._most_texts = len(kept) + max(SPARE_TEXTS, len(kept) // 2)

    def add_texts(self, new: NewTexts) -> np.ndarray:
        ids = self.texts.intern(new.texts)
        self.embeddings.extend(new.vectors[ids >= len(self.embeddings)])
        return ids

    def batch(
        self, size: int, rng: np.random.Generator
    ) -> tuple[dict[str, Any], np.ndarray] | None:
        """Returns a batch and the replay slots that it came from, or None if none is ready."""
        sample = self.replay.sample(size, rng, self.events.price)
        if sample is None:
            return None
        weights = sample.probabilities**-IMPORTANCE_EXPONENT
        returns = sample.returns
        if self.bonus:
            paths = self.replay.paths(sample.slots)
            inputs = self._conditioning.inputs(paths.states, self.embeddings)
            returns = returns + self.bonus.returns(paths, inputs)
        columns = {
            "obs": self._conditioning.inputs(sample.states, self.embeddings),
            "new_obs": self._conditioning.inputs(sample.next_states, self.embeddings),
            "actions": sample.actions,
            "rewards": returns,
            "discounts": sample.discounts,
            "weights": (weights / weights.mean()).astype(np.float32),
        }
        for more in self._extra_columns:
            columns |= more(self.replay, sample)
        return columns, sample.slots
