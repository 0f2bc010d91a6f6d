"""All that the learner remembers of the actors' experience: the replay and its texts."""

import numpy as np
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from actors.fragment import Fragment, NewTexts
from actors.policy import network_input
from learner.replay import Replay
from learner.settings import LearnerSettings
from reward_service.tables import NO_TEXT, EmbeddingTable, TextTable


class Memory:
    """Each actor numbers texts in its own way; here they get one numbering."""

    def __init__(self, settings: LearnerSettings, embedding_width: int) -> None:
        self.replay = Replay(settings.replay_size, settings.n_step, settings.gamma)
        self.texts = TextTable()
        self.embeddings = EmbeddingTable(embedding_width)
        self._own_ids: dict[int, np.ndarray] = {}

    def add(self, actor: int, fragment: Fragment) -> None:
        if fragment.first:
            self.replay.end_streams(actor)
            self._own_ids[actor] = np.array([NO_TEXT], np.int32)
        ids = self._own_ids[actor]
        if fragment.texts.start != len(ids):
            raise RuntimeError(f"a fragment of actor {actor} was lost or repeated")
        if fragment.texts.texts:
            ids = self._own_ids[actor] = np.concatenate([ids, self.learn_texts(fragment.texts)])
        if rows := fragment.rows:
            self.replay.add(
                actor, rows._replace(goals=ids[rows.goals], captions=ids[rows.captions])
            )

    def learn_texts(self, new: NewTexts) -> np.ndarray:
        ids = self.texts.intern(new.texts)
        self.embeddings.extend(new.vectors[ids >= len(self.embeddings)])
        return ids

    def batch(self, size: int, rng: np.random.Generator) -> MultiAgentBatch | None:
        if (sample := self.replay.sample(size, rng)) is None:
            return None
        columns = {
            Columns.OBS: network_input(sample.states, self.embeddings),
            Columns.NEXT_OBS: network_input(sample.next_states, self.embeddings),
            Columns.ACTIONS: sample.actions,
            Columns.REWARDS: sample.returns,
            "discounts": sample.discounts,
        }
        return MultiAgentBatch({DEFAULT_MODULE_ID: SampleBatch(columns)}, size)
