import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.goals.episode import EpisodeGoals
from actors.goals.rewards import GoalReward
from reward_service.embeddings import EmbeddingTable
from reward_service.service import SimilarityService
from reward_service.settings import RewardSettings
from reward_service.similarity import NearestGoals
from tests.helpers.fakes import FakeSimilarity

texts = st.sampled_from(["a", "b", "c", "d", "e"])
steps = st.lists(st.tuples(texts, st.lists(texts, max_size=3).map(tuple)), min_size=1, max_size=6)


def pay(caption, goals, nearest, threshold):
    reward = GoalReward(RewardSettings(), threshold, {}, novelty_filter=True)
    return reward.pay(EpisodeGoals(0), caption, goals, nearest)


@given(st.lists(steps, min_size=1, max_size=4), st.sampled_from([0.0, 0.1, 0.99]))
def test_the_reward_is_the_best_similarity_above_the_threshold(batches, threshold):
    nearest = NearestGoals(service := FakeSimilarity())
    for batch in batches:
        nearest.prepare(batch)
        for caption, goals in batch:
            paid = pay(caption, goals, nearest, threshold)
            pairs = [(service.scores([caption], [goal]).item(), goal) for goal in goals]
            best, goal = max((pair for pair in pairs if pair[0] > threshold), default=(0, ""))
            assert paid[:2] == (pytest.approx(best, abs=1e-6), goal)
    assert len(service.encoded) == len(set(service.encoded))


class Constant:
    calls = 0

    def scores(self, captions, goals):
        self.calls += 1
        return np.full((len(captions), len(goals)), 0.5)


def test_the_threshold_is_strict_and_known_pairs_cost_no_call():
    nearest, goals = NearestGoals(service := Constant()), ("x", "y")
    for _ in range(3):
        nearest.prepare([("a", goals), ("b", goals)])
        assert [pay(each, goals, nearest, 0.5).achieved for each in "ab"] == ["", ""]
    assert service.calls == 1


def test_embeddings_are_summed_and_empty_slots_add_nothing():
    table = EmbeddingTable(2)
    for vector in ([1, 0], [0, 2], [4, 4]):
        table.extend(np.array([vector]))
    assert table.sum(np.array([[1, 2, 0], [0, 0, 0], [3, 0, 1]])).tolist() == [
        [1, 2],
        [0, 0],
        [5, 4],
    ]


def test_the_real_encoder_ranks_paraphrases_as_measured():
    captions = ["chop tree", "chop the tree", "cut down the tree", "chop grass"]
    similarities = SimilarityService(RewardSettings()).scores(captions, ["chop tree"])
    assert similarities[:, 0] == pytest.approx([1, 0.909, 0.674, 0.638], abs=0.005)
