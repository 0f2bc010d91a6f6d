"""What a request to a server gives away, what it may cost, and how its failure is told."""

import asyncio
import socket
import threading
from contextlib import closing

import pytest

import ellm
from llm_service.allowance import PAID_QUERIES, query_limit
from llm_service.backends.base import create_backend
from llm_service.backends.http.connection import _is_on_this_machine
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.local import LocalLLM
from llm_service.queries import Completion
from llm_service.service import GoalService
from llm_service.settings import LLMSettings
from tests.helpers.fake_server import FakeServer, goals_for
from tests.helpers.fakes import DictCache
from tests.helpers.runs import serial

KEY = "hunter2"


def prompt(number=0):
    return Completion("", f"Player: You see thing{number}.")


def serve(server, key=KEY, cache=None, **more):
    settings = LLMSettings(**{"url": server.url, "model": "fake", "scoring": "text"} | more)
    return GoalService(lambda: create_backend(settings, key), cache or DictCache(), settings)


def ask(server, **more):
    with closing(LocalLLM(serve(server, **more))) as llm:
        return llm.submit([prompt()]).result()[0]


def test_nothing_from_the_environment_is_sent(llm_server, monkeypatch, tmp_path):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private")
    (tmp_path / ".netrc").write_text("default login private password private\n")
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    assert ask(llm_server) == goals_for(prompt().question)
    assert "private" not in str(llm_server.headers)
    assert llm_server.keys == {f"Bearer {KEY}"}


def test_the_key_does_not_follow_a_redirect_to_another_server(llm_server):
    with FakeServer() as other:
        llm_server.moved_to = other.url
        assert ask(llm_server) == goals_for(prompt().question)
        assert other.keys == {None}


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_no_proxy_sees_a_request_to_this_machine(llm_server, monkeypatch, variable, host):
    for name in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with FakeServer() as proxy:
        monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        ask(llm_server, url=llm_server.url.replace("127.0.0.1", host))
        assert (len(proxy.headers), len(llm_server.requests)) == (0, 1)


def test_each_spelling_of_this_machine_is_known():
    own = ["127.0.0.2", "127.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "LOCALHOST."]
    own += ["llm.localhost", socket.gethostname()]
    others = ["192.0.2.1", "localhost.example", "127.0.0.1.example", "a..example"]
    assert [each for each in own + others if _is_on_this_machine(f"http://{each}:80/v1")] == own


@pytest.mark.parametrize(
    ("settings", "key", "limit"),
    [
        ({"url": "https://llm.example/v1"}, None, PAID_QUERIES),
        ({"url": "http://localhost:4000"}, KEY, PAID_QUERIES),
        ({"backend": "own:Hosted"}, KEY, PAID_QUERIES),
        ({"url": "http://localhost:11434"}, None, None),
        ({}, KEY, None),
        ({"url": "https://llm.example/v1", "max_queries": 50_000}, KEY, 50_000),
    ],
)
def test_only_a_paid_service_has_a_bound_by_default(settings, key, limit):
    assert query_limit(LLMSettings(**settings), key) == limit


def test_a_command_that_does_not_train_has_the_default_bound(llm_server, monkeypatch, tmp_path):
    monkeypatch.setattr("llm_service.allowance.PAID_QUERIES", 5)
    monkeypatch.setenv("ELLM_API_KEY", KEY)
    own = llm_server.settings | {"cache.dir": tmp_path, "llm.max_queries": None}
    with pytest.raises(ellm.RunError, match=r"max_queries=5 .*--set llm\.max_queries=100"):
        ellm.warm_cache(overrides=own, steps=200, progress=False)
    assert len(llm_server.requests) == 5


@pytest.mark.parametrize("reply", [503, {"choices": [{"text": "?", "message": {"content": "?"}}]}])
def test_retries_and_second_tries_count_towards_the_bound(llm_server, reply):
    llm_server.answer = lambda *_: reply
    with closing(LocalLLM(serve(llm_server, max_queries=7, retries=20))) as llm:
        llm.stats({"earlier": 2}).result()
        with pytest.raises(LLMRefusedError, match="max_queries=7"):
            [llm.submit([prompt(each)]) for each in range(9)]
        assert len(llm_server.requests) == llm.stats().result().requests == 5


@pytest.mark.parametrize(
    "fault",
    [
        {"error": {"code": 429}},
        {"error": {"code": "503", "message": "No capacity"}},
        {"error": {"type": "overloaded_error"}},
        [{"error": {"status": "RESOURCE_EXHAUSTED"}}],
        {"choices": [{"text": "\n- chop", "error": {"code": 502}}]},
    ],
)
def test_an_error_inside_a_200_is_retried(llm_server, fault):
    llm_server.script = [fault] * 2
    assert ask(llm_server) == goals_for(prompt().question)


def test_a_refusal_inside_a_200_is_final(llm_server):
    llm_server.script = [{"error": {"code": 401, "message": f"Bad key {KEY}"}}]
    with pytest.raises(LLMRefusedError, match=r"401.*Bad key \[key\]"):
        ask(llm_server)


@pytest.mark.parametrize("fault", [b"", b"<html>", {"choices": []}, {"error": "Oops"}])
def test_a_garbled_answer_from_a_sound_server_is_retried(llm_server, fault):
    llm_server.script = [0.0, fault]
    with closing(LocalLLM(serve(llm_server))) as llm:
        llm.submit([prompt(0)])
        assert llm.submit([prompt(1)]).result() == [goals_for(prompt(1).question)]


@pytest.mark.parametrize("scoring", ["auto", "text"])
def test_a_failure_is_told_while_it_is_retried_and_forgotten_after(llm_server, scoring):
    retried, released, acts = threading.Event(), threading.Event(), [503]

    def answer(*_):
        if acts:
            return acts.pop()
        retried.set()
        return 0.0 * released.wait(60)

    llm_server.answer, service = answer, serve(llm_server, scoring=scoring)

    async def scenario():
        asked = asyncio.create_task(service.answer([prompt()]))
        await asyncio.to_thread(retried.wait, 60)
        during = await service.stats()
        released.set()
        await asked
        await service.close()
        return during, await service.stats()

    during, after = asyncio.run(scenario())
    assert "answered 503" in during.failure
    assert during.failure in during.activity
    assert KEY not in during.failure
    assert after.failure == ""


def test_an_outage_leaves_no_task_to_print_a_traceback_at_the_end(llm_server):
    llm_server.answer = lambda _, request: 503 if "thing0." in request["prompt"] else 20.0
    service = serve(llm_server, retries=0)

    async def scenario():
        with pytest.raises(LLMError, match="503"):
            await service.answer([prompt(each) for each in range(40)])
        await service.close()
        return asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(scenario()) == set()


def test_thoughts_that_only_the_total_counts_are_counted(llm_server):
    usage = {"prompt_tokens": 21, "completion_tokens": 4, "total_tokens": 85}
    llm_server.script = [{"choices": [{"text": "\n- chop tree"}], "usage": usage}]
    with closing(LocalLLM(serve(llm_server))) as llm:
        llm.submit([prompt()])
        stats = llm.stats().result()
    assert (stats.prompt_tokens, stats.reply_tokens) == (21, 64)


def test_failed_requests_before_any_checkpoint_count_after_a_resume(llm_server, tmp_path):
    llm_server.script = [503] * 99
    own = {"llm.max_queries": 7, "llm.retries": 20}
    with pytest.raises(ellm.RunError, match="max_queries=7"):
        serial(tmp_path, "run", **llm_server.settings, **own)
    with pytest.raises(ellm.RunError, match="max_queries=9"):
        ellm.resume(tmp_path / "run", overrides={"llm.max_queries": 9}, progress=False)
    assert len(llm_server.requests) == 9
