"""What the HTTP backend does when a server misbehaves. `test_backends` has it on a real one."""

import asyncio
import threading
from contextlib import closing, nullcontext

import pytest

import ellm
from ellm.monitoring.terminal import render
from llm_service.backends.base import create_backend
from llm_service.cache.address import CacheAddress
from llm_service.errors import LLMError
from llm_service.local import LocalLLM
from llm_service.queries import Completion
from llm_service.service import GoalService
from llm_service.settings import LLMSettings
from tests.helpers.fake_server import goals_for
from tests.helpers.fakes import DictCache
from tests.helpers.processes import free_port
from tests.helpers.runs import serial

CAPTION = "You see a tree."


@pytest.fixture
def ask(llm_server, tmp_path):
    own = llm_server.settings | {"cache.dir": tmp_path, "llm.retries": 2}
    return lambda **more: tuple(ellm.suggest_goals(CAPTION, overrides=own | more))


def test_passing_failures_are_retried(llm_server, ask):
    llm_server.script = [429, 30.0]
    assert ask(**{"llm.timeout_seconds": 2}) == goals_for(CAPTION)
    assert len(llm_server.requests) == 3


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([500, 502, 503], "answered 503"),
        ([401], "answered 401.*ELLM_API_KEY"),
        ([404], "answered 404"),
        ([(429, {"error": {"code": "insufficient_quota"}})], "429.*insufficient_quota"),
        ([b"<html>"], "other than a completion"),
        ([{"choices": []}], "other than a completion"),
        ([{"choices": [{"text": None}]}], "other than a completion"),
        ([{"choices": [{"text": "", "finish_reason": "abort"}]}], "abort"),
        ([{"choices": [{"text": "", "finish_reason": "content_filter"}]}], "content filter"),
    ],
)
def test_retries_are_bounded_and_a_failure_is_never_cached(
    llm_server, ask, monkeypatch, script, message
):
    monkeypatch.setenv("ELLM_API_KEY", "hunter2")
    llm_server.script = list(script)
    with pytest.raises(ellm.RunError, match=message) as caught:
        ask()
    assert "hunter2" not in str(caught.value)
    assert len(llm_server.requests) == len(script)
    assert ask() == goals_for(CAPTION)


def test_one_failure_does_not_waste_the_rest_of_its_batch(llm_server, tmp_path):
    settings = LLMSettings(url=llm_server.url, retries=0)
    prompts = [Completion("", f"Player: You see {each}.", 0, 9) for each in ("cow", "ore", "ice")]
    llm_server.script = [500]
    with closing(LocalLLM.create(settings, CacheAddress(str(tmp_path / "goals.sqlite")))) as llm:
        with pytest.raises(LLMError, match="500"):
            llm.submit(prompts)
        assert llm.submit(prompts).result() == [goals_for(each.question) for each in prompts]
        assert (len(llm_server.requests), llm.stats().result().queries) == (4, 3)


def test_a_dead_server_is_named(ask):
    url = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(ellm.RunError, match=url):
        ask(**{"llm.url": url, "llm.retries": 0})


def test_a_chat_endpoint_gives_open_goals(llm_server, ask):
    assert ask(**{"llm.chat": True}) == goals_for(CAPTION)
    assert "messages" in llm_server.requests[0]


@pytest.mark.parametrize("scoring", ["echo", "top_tokens"])
def test_a_way_of_scoring_that_the_server_lacks_is_explained(ask, scoring):
    with pytest.raises(ellm.RunError, match=r"llm\.scoring=auto"):
        ask(**{"goals.strategy": "factored", "llm.scoring": scoring})


def test_the_only_model_is_taken_and_several_are_listed(llm_server, tmp_path):
    own = {"llm.url": llm_server.url.removesuffix("/v1"), "goals.strategy": "open"}
    own["cache.dir"], llm_server.models = tmp_path, ["tiny"]
    assert tuple(ellm.suggest_goals(CAPTION, overrides=own)) == goals_for(CAPTION)
    assert llm_server.requests[0]["model"] == "tiny"
    llm_server.models = ["tiny", "big"]
    with pytest.raises(ellm.InputError, match=r"llm\.model.*big, tiny"):
        ellm.suggest_goals(CAPTION, overrides=own)
    llm_server.answer = lambda *_: 404
    with pytest.raises(ellm.InputError, match=r"(?s)404.*big, tiny"):
        ellm.suggest_goals(CAPTION, overrides=own | {"llm.model": "tyni"})


@pytest.mark.parametrize("keyed", [False, True])
def test_a_url_without_a_path_needs_no_list_of_models(llm_server, ask, keyed):
    llm_server.answer = lambda path, _: 404 if "/v1/" not in path else 401 if keyed else 0.0
    with pytest.raises(ellm.RunError, match="ELLM_API_KEY") if keyed else nullcontext():
        assert ask(**{"llm.url": llm_server.url.removesuffix("/v1")}) == goals_for(CAPTION)


@pytest.mark.parametrize(
    ("reply", "goals"),
    [
        ("**1. Chop tree**\n   - This gives wood\n**2. Eat cow**", ("chop tree", "eat cow")),
        ('```json\n["chop tree", "eat cow"]\n```', ("chop tree", "eat cow")),
        ("### Goals\nchop tree", ("chop tree",)),
        ("There are no goals.", ()),
        ("Unfortunately, I can't help with that.", None),
        ("As an AI language model, I cannot play games.", None),
        ("Internal Server Error", None),
    ],
)
def test_a_chat_models_habits_give_no_false_goal(reply, goals):
    found = Completion("", "Coach:").understand(reply)
    assert (None if isinstance(found, LLMError) else found) == goals


def test_the_room_for_thought_shrinks_to_fit_the_context(llm_server, ask):
    thought = {"choices": [{"message": {"content": None}, "finish_reason": "length"}]}
    too_long = 400, {"error": "maximum context length is 4096"}
    llm_server.answer = lambda _, e: (
        thought if e["max_tokens"] < 1000 else too_long if e["max_tokens"] > 4000 else 0.0
    )
    assert ask(**{"llm.chat": True}) == goals_for(CAPTION)


def test_cached_answers_need_no_server(llm_server, ask):
    ask()
    llm_server.down = True
    assert ask() == goals_for(CAPTION)


def test_a_slow_query_holds_up_no_other(llm_server):
    service = GoalService(
        lambda: create_backend(settings), DictCache(), settings := LLMSettings(url=llm_server.url)
    )
    slow, quick = (Completion("", f"Player: You see {each}.") for each in ("cow", "ore"))
    released = threading.Event()
    llm_server.answer = lambda _, request: 0.0 * ("cow" in str(request) and released.wait(60))

    async def scenario():
        first, second = (asyncio.create_task(service.answer([each])) for each in (slow, quick))
        await second
        held = not first.done()
        released.set()
        await first
        await service.close()
        return held

    assert asyncio.run(scenario())


def test_thoughts_on_a_completions_endpoint_are_waited_out(llm_server, ask):
    texts = "<think>\n- eat grass", "<think>\n- eat grass\n\nno\n</think>\n\n- chop tree\n\n- x"
    llm_server.script = [{"choices": [{"text": each, "finish_reason": "stop"}]} for each in texts]
    assert ask() == ("chop tree",)
    assert "stop" not in llm_server.requests[1]


def test_a_reply_that_makes_no_sense_is_asked_again_as_a_chat(llm_server, ask):
    llm_server.script = [{"choices": [{"text": "???", "finish_reason": "stop"}]}]
    assert ask() == goals_for(CAPTION)
    assert "messages" in llm_server.requests[1]


def test_replies_that_make_no_sense_are_counted_and_not_cached_and_tokens_add_up(
    llm_server, tmp_path, caplog
):
    sorry = {"choices": [{"message": {"content": "I'm sorry, I can't help with that."}}]}
    llm_server.script = [sorry] * 3
    run = serial(tmp_path, "run", **llm_server.settings, **{"llm.chat": True, "steps": 500})
    summary = ellm.resume(run, steps=1000, progress=False).summary
    understood = summary["llm_queries"] - 3
    counts = [summary[f"llm_{each}"] for each in ("unreadable", "prompt_tokens", "reply_tokens")]
    assert counts == [3, 100 * understood, 7 * understood]
    assert "I'm sorry" in caplog.text
    assert "3 replies made no sense" in render(ellm.status(run.path))
    cached = ellm.cache_stats(overrides={"cache.dir": tmp_path / "cache"})["models"]
    assert sum(cached.values()) == len(llm_server.requests) - 3


def test_a_run_ends_if_hardly_any_reply_makes_sense(llm_server, tmp_path):
    llm_server.answer = lambda *_: {"choices": [{"message": {"content": "?"}}]}
    with pytest.raises(ellm.RunError, match=r"replies made no sense; last, it replied '\?'"):
        serial(tmp_path, "run", **llm_server.settings)


@pytest.mark.parametrize("name", ["temperature", "seed", "stop"])
def test_a_parameter_that_the_server_refuses_is_left_out(llm_server, ask, name):
    refusal = 400, {"error": {"message": f"Unsupported parameter: '{name}'"}}
    llm_server.answer = lambda _, request: refusal if name in request else 0.0
    assert ask() == goals_for(CAPTION)
    assert name not in llm_server.requests[-1]


@pytest.mark.parametrize("content", [None, "", "<think>\n- eat grass"])
def test_a_model_that_spends_its_tokens_on_thought_gets_more(llm_server, ask, content):
    thought = {"choices": [{"message": {"content": content}, "finish_reason": "length"}]}
    llm_server.script = [thought] * 3
    with pytest.raises(ellm.RunError, match="thought for 4,296 tokens"):
        ask(**{"llm.chat": True})
    assert ask(**{"llm.chat": True}) == goals_for(CAPTION)
    assert [each["max_tokens"] for each in llm_server.requests] == [200, 4296] * 2


def test_a_server_that_wants_the_newer_name_for_the_limit_gets_it(llm_server, ask):
    llm_server.script = [(400, {"error": {"message": "Use 'max_completion_tokens' instead."}})]
    assert ask(**{"llm.chat": True}) == goals_for(CAPTION)
    assert llm_server.requests[1].keys() - llm_server.requests[0].keys() == {
        "max_completion_tokens"
    }
    assert "max_tokens" not in llm_server.requests[1]


def test_a_first_token_that_is_no_answer_is_not_cached_as_one(llm_server, ask, tmp_path):
    top = [{"token": "<think>", "logprob": 0.0}]
    told = {"content": [{"token": "<think>", "top_logprobs": top}]}
    llm_server.script = [{"choices": [{"text": "<think>", "logprobs": told}]}] * 5
    with pytest.raises(ellm.RunError, match="began with '<think>'"):
        ask(**{"llm.scoring": "top_tokens", "goals.strategy": "closed"})
    assert not ellm.cache_stats(overrides={"cache.dir": tmp_path})["models"]


def test_another_services_key_is_not_sent(llm_server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    ask()
    assert llm_server.keys == {"Bearer none"}


def test_the_cap_holds_across_a_resume_and_the_key_is_never_stored(
    llm_server, tmp_path, monkeypatch
):
    monkeypatch.setenv("ELLM_API_KEY", "hunter2\n")
    with pytest.raises(ellm.RunError, match=r"(?s)llm\.max_queries=30.*is saved"):
        serial(tmp_path, "run", **llm_server.settings, **{"llm.max_queries": 30})
    assert len(llm_server.requests) == 30
    with pytest.raises(ellm.RunError, match=r"llm\.max_queries=40"):
        ellm.resume(tmp_path / "run", overrides={"llm.max_queries": 40}, progress=False)
    assert (len(llm_server.requests), llm_server.keys) == (40, {"Bearer hunter2"})
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []
