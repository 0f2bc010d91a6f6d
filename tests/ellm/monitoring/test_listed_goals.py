"""An order for something that a run lists, but has not reached, is never played as another goal."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import ellm
from actors.envs.description import DescribedEnvs
from actors.goals.core import GoalCore
from actors.goals.discover.catalogue import Catalogue, Entry
from ellm.agent.known_goals import known_goals, listed_goals
from learner.checkpoint import load_checkpoint, save_checkpoint
from learner.dqn.orders import grounding
from tests.helpers.households import discovering
from tests.helpers.loops import rollout
from tests.helpers.servers import ROOT


class Words:
    """Texts are as near as the share of words that they have in common."""

    def __init__(self):
        self._places = {}

    def embed(self, texts):
        vectors = np.zeros((len(texts), 256))
        for vector, text in zip(vectors, texts, strict=True):
            vector[[self._places.setdefault(e, len(self._places)) for e in text.split()]] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class Credulous:
    """Stands in for the client of an LLM that finds that any skill carries out any order."""

    def __init__(self, _):
        pass

    def answers(self, queries):
        return {each: each.read([0, -9]) for each in queries}


@pytest.fixture
def checkpoint():
    checkpoint = load_checkpoint(ROOT / "tests" / "stored" / "v1" / "run" / "checkpoints")
    reached = {"chop plant": 5, "place crafting table": 1, "chop tree": 0, "find a cave": 0}
    history = {goal: {"reached": [count]} for goal, count in reached.items()}
    checkpoint.state["monitor"]["goals"] = {"goals": history}
    return checkpoint


@pytest.fixture
def understand(checkpoint, monkeypatch):
    def understand(order, source=None):
        state, source = checkpoint.state, source or rollout("oracle").actor.core.source
        known, listed = known_goals(state, source), listed_goals(state, source)
        return grounding.ground(order, known, Words(), lambda: None, listed)

    monkeypatch.setattr(grounding, "QueryClient", Credulous)
    return understand


@pytest.mark.parametrize(
    ("order", "goal"),
    [
        ("chop tree", "chop tree"),
        ("Chop  tree!", "chop tree"),
        ("chop the tree", "chop tree"),
        ("find a cave", "find a cave"),
        ("chop the plant", "chop plant"),
        ("make crafting table", "place crafting table"),
        ("chop cow", None),
        ("chop that cow", None),
        ("plant", "chop plant"),
    ],
)
def test_a_listed_goal_is_played_as_itself_and_a_mere_deed_is_refused(understand, order, goal):
    assert understand(order) == goal


def test_a_discovered_caption_that_is_no_goal_is_refused(checkpoint, understand):
    good, bad = "You drink from the fountain.", "You drink from the vat."
    entries = {
        "you drink from the fountain": Entry(good, 1),
        "you drink from the vat": Entry(bad, 1),
    }
    catalogue = Catalogue(entries)
    catalogue.admit(entries["you drink from the fountain"])
    entries["you drink from the fountain"].grade = 1
    checkpoint.state["catalogue"] = catalogue.export()
    spec = replace(discovering(None), catalogue=catalogue.export())
    source = GoalCore(spec, DescribedEnvs(spec.description, 1)).source
    orders = (good, "drink from the fountain", bad, "from the vat")
    assert [understand(each, source) for each in orders] == [good, good, None, None]


def test_an_agent_plays_a_listed_goal_as_itself(checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "stored" / "v1", tmp_path / "v1"))
    monkeypatch.setattr(grounding, "QueryClient", Credulous)
    save_checkpoint(tmp_path / "v1" / "run" / "checkpoints", 700, checkpoint)
    [goal] = ellm.play_agent("run", goals="chop tree", max_steps=3)["goals"]
    assert (goal["understood_as"], goal["plan"]) == ("chop tree", ["chop tree"])
