import pytest
import torch

from ellm import load_settings
from ellm.run.local_services import local_llm
from llm_service.judge import LLMJudge
from reward_service import service
from reward_service.service import SimilarityService
from reward_service.settings import RewardSettings
from reward_service.similarity import NearestGoals
from tests.helpers.fakes import FakeSimilarity
from tests.helpers.households import WordyLLM

JUDGE = RewardSettings(matcher="judge")


def by_door(texts):
    return torch.tensor([[1.0, 0.0] if "door" in each else [0.0, 1.0] for each in texts])


def test_only_shortlisted_pairs_are_judged_and_each_once():
    llm = WordyLLM()
    similarity = SimilarityService(JUDGE, by_door, verdicts=LLMJudge(llm.access()))
    captions = ["You wash the door.", "This door is locked.", "You wash a cup.", "scrub door"]
    for _ in range(2):
        assert similarity.scores(captions, ["scrub door"])[:, 0].tolist() == [1, 0, 0, 1]
    assert len(llm.asked) == 2


def test_endless_captions_are_paid_rightly_from_bounded_tables(monkeypatch):
    monkeypatch.setattr("reward_service.similarity.MAX_SCORES", 20)
    monkeypatch.setattr(service, "MAX_VECTORS", 3)
    nearest = NearestGoals(similarity := FakeSimilarity())
    for number in range(100):
        captions = ["sleep", *(f"{verb} {number}" for verb in ("hum", "sing", "say"))]
        assert [nearest(each, ("sleep",)).score > 0.99 for each in captions] == [1, 0, 0, 0]
    assert len(nearest._scores) + len(nearest._matches) < 100
    assert len(similarity._vectors) == 3


@pytest.mark.extended
def test_the_default_model_tells_trying_from_succeeding(tmp_path):
    captions = ["The door opens.", "This door is locked.", "The door resists!"]
    with local_llm(load_settings({"cache.dir": str(tmp_path)})) as access:
        scores = SimilarityService(JUDGE, verdicts=LLMJudge(access)).scores(captions, ["open door"])
    assert scores[:, 0].tolist() == [1, 0, 0]
