import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ellm
from llm_service.settings import GoalSettings
from llm_service.strategies.base import create_strategy
from llm_service.strategies.closed import Candidate
from llm_service.strategies.templates import load_templates
from tests.helpers.fakes import SMALL_MODEL

margins = st.lists(st.integers(-40, 40).map(lambda each: each / 4), min_size=2, max_size=8)


def goals(margins, calibration=None, answer=True):
    """Returns the indices of the goals, for these margins. None stands for a refusal."""
    among = Candidate.among({str(index): f"{index}?" for index in range(len(margins))})
    among = [each._replace(answer=answer) for each in among]
    environment = SimpleNamespace(candidates=lambda _: among)
    settings = GoalSettings(strategy="closed", calibration=calibration)
    closed = create_strategy(settings, load_templates(None), environment)
    queries = closed.queries("")
    answers = {
        query: query.undecided if each is None else query.read([each - 50, -50])
        for query, each in zip(queries, margins, strict=True)
    }
    return list(map(int, closed.goals("", answers)))


@given(margins)
def test_a_goal_is_a_yes_that_is_likelier_than_no_unless_a_no_is_wanted(values):
    assert goals(values) == [index for index, each in enumerate(values) if each > 0]
    assert goals(values, answer=False) == [index for index, each in enumerate(values) if each <= 0]


@given(margins.filter(lambda values: len(set(values)) > 1), st.integers(-20, 20))
def test_calibration_cancels_any_bias_towards_one_answer(values, bias):
    assert goals([each + bias for each in values], calibration=1) == goals(values, calibration=1)
    assert values.index(max(values)) in goals(values, calibration=0)


def test_calibration_keeps_those_that_stand_out():
    assert goals([5, 5, 5, 9, 6], calibration=1) == [3]
    assert goals([-3, -2], calibration=1) == [1]
    assert goals([-3, -3], calibration=1) == []


@pytest.mark.parametrize("calibration", [None, 0, 1])
@pytest.mark.parametrize("answer", [True, False])
@given(margins)
def test_a_reply_that_is_neither_yes_nor_no_gives_no_goal(calibration, answer, values):
    assert 0 not in goals([None, *values], calibration, answer)


def test_a_no_does_not_win_because_its_best_rival_has_no_answer():
    assert goals([None, -3, -3.5, -4], calibration=0) == []
    assert goals([None, 3, -3.5, -4], calibration=0) == [1]


@pytest.mark.parametrize("extreme", [100, 9999])
@pytest.mark.parametrize("calibration", [0, 0.5])
def test_an_extreme_answer_does_not_decide_for_its_rivals(extreme, calibration):
    assert goals([3, -3, -3, -extreme], calibration) == [0]
    assert goals([3, -3, -3, extreme], calibration) == [0, 3]


def test_an_impossible_yes_is_a_no():
    assert goals([3, -3, -math.inf], calibration=0) == [0]


def test_a_real_model_is_asked_each_pair_once_whatever_the_calibration(tmp_path):
    given = {"goals.strategy": "closed", "llm.model": SMALL_MODEL, "cache.dir": tmp_path}
    captions = ["You see lemonade.", "You see lemonade and cow."]
    assert ellm.warm_cache(overrides=given, captions=captions, progress=False)["llm_queries"] == 10
    given |= {"goals.calibration": 0.5, "llm.max_queries": 0}
    suggested = ellm.suggest_goals(captions[1], overrides=given)
    assert {goal.split()[1] for goal in suggested} == {"lemonade", "cow"}
    assert len(suggested) < 10


def test_a_chat_endpoint_answers_by_its_likeliest_first_tokens(llm_server, tmp_path):
    def reply(**tokens):
        top = [{"token": token, "logprob": value} for token, value in tokens.items()]
        told = {"content": [{"token": "No", "top_logprobs": top}]}
        return {"choices": [{"message": {"content": "No"}, "logprobs": told}]}

    given = llm_server.settings | {"goals.strategy": "closed", "cache.dir": tmp_path}
    given |= {"llm.chat": True, "llm.batch_size": 1, "llm.scoring": "chat_tokens"}
    llm_server.script = [reply(No=-1.0, Yes=-1.5, yes=-1.5), reply(No=-0.1, Maybe=-9.0)]
    assert ellm.suggest_goals("You feel sleepy.", overrides=given) == ["sleep"]
    assert "Should you sleep?" in llm_server.requests[0]["messages"][0]["content"]
    with pytest.raises(ellm.RunError, match=r"no reply of .* made sense"):
        ellm.suggest_goals("You feel bored.", overrides=given)
