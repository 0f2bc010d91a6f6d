"""Servers whose habits could mislead the probe, or get a broken answer into the cache."""

import asyncio
import math
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llm_service.backends.base import create_backend
from llm_service.backends.http.replies import read_completion
from llm_service.errors import LLMError, UnreadableError
from llm_service.local import LocalLLM
from llm_service.parsing import Reply
from llm_service.queries import Completion
from llm_service.service import ask_backend
from llm_service.settings import LLMSettings
from tests.helpers.fakes import DictCache, FakeBackend
from tests.llm_service.backends.test_connection import serve
from tests.llm_service.backends.test_scoring import WET, Server

STEP = Completion("", "You see a tree. Next:", max_tokens=10, stop="\n")


def ask(server, *queries, **settings):
    """Returns the way that was found, and the answers. The queries are asked in turn."""
    backend = create_backend(LLMSettings(url=server.url, **settings))
    with asyncio.Runner() as runner:
        runner.run(backend.start())
        answers = [runner.run(ask_backend(backend, [each]))[each] for each in queries]
        runner.run(backend.close())
    return (backend.decided.chat, backend.decided.scoring), answers


def said(text, reason="stop", usage=None, **message):
    choice = {"text": text, "message": {"content": text} | message, "finish_reason": reason}
    return {"choices": [choice], "usage": usage}


@pytest.mark.parametrize("fault", [{"error": {"code": 429}}, b"<html>", 500])
@pytest.mark.parametrize("turn", range(3))
@pytest.mark.parametrize(
    ("server", "way"),
    [
        (Server(echo=True), (False, "echo")),
        (Server(), (False, "top_tokens")),
        (Server(completions=False), (True, "chat_tokens")),
    ],
)
def test_a_passing_fault_does_not_change_the_way_found(llm_server, server, way, turn, fault):
    acts = [None] * turn + [fault] * (5 if fault == 500 else 1)
    llm_server.answer = lambda *request: (acts and acts.pop(0)) or server(*request)
    assert ask(llm_server)[0] == way


def test_a_probe_that_is_rate_limited_throughout_decides_nothing(llm_server):
    llm_server.answer = lambda *_: {"error": {"code": 429}}
    with pytest.raises(LLMError, match="429"):
        ask(llm_server)


@pytest.mark.parametrize("tells", [False, True])
@pytest.mark.parametrize(
    ("written", "counts", "chat"),
    [
        ("Friday", (30, 30), True),
        ("Friday", (None, None), True),
        ("Friday", (9, 9), True),
        (" Friday", (30, 30), True),
        ("Friday", (9, 30), False),
        (" Friday", (None, None), False),
    ],
)
def test_a_gateway_that_makes_a_chat_of_a_completion_is_asked_as_a_chat(
    llm_server, written, counts, chat, tells
):
    def answer(path, _):
        reply = said(written, usage={"prompt_tokens": counts["chat" in path]})
        told = [{"token": written, "top_logprobs": [{"token": written, "logprob": -0.1}]}]
        reply["choices"][0]["logprobs"] = {"content": told} if tells else None
        return reply

    llm_server.answer = answer
    scoring = ("chat_tokens" if chat else "top_tokens") if tells else "text"
    assert ask(llm_server)[0] == (chat, scoring)


@pytest.mark.parametrize("status", [400, 403, None])
@pytest.mark.parametrize("settings", [{}, {"chat": True, "scoring": "chat_tokens"}])
def test_a_reasoning_model_gives_probabilities_once_told_not_to_reason(
    llm_server, status, settings
):
    def answer(path, request):
        if "chat_template_kwargs" in request:
            return 400, {"error": "Unknown parameter: 'chat_template_kwargs'."}
        if "chat" in path and request.get("reasoning_effort") != "none":
            if "temperature" in request:
                return 400, {"error": "Unsupported value: 'temperature'"}
            refusal = status, {"error": "'logprobs' is not supported with this model."}
            return refusal if status and "logprobs" in request else said("No")
        return Server(completions=False)(path, request)

    llm_server.answer = answer
    assert ask(llm_server, WET, **settings) == ((True, "chat_tokens"), [("-1.25",)])
    assert llm_server.requests[-1]["temperature"] == 0


@pytest.mark.parametrize("complaint", ["The maximum context length is 4096", "Bad request"])
def test_a_complaint_about_something_else_leaves_thinking_off(llm_server, complaint):
    def answer(_, request):
        if request["max_tokens"] > 4000:
            return 400, {"error": complaint}
        return said("Chop tree") if "reasoning_effort" in request else said("", "length")

    llm_server.answer = answer
    ask(llm_server, STEP, STEP, chat=True, scoring="text")
    assert llm_server.requests[-1]["reasoning_effort"] == "none"


CUT_OFF = [
    said("Chop the", "length"),
    said("<think>Hm.</think>Chop the", "length"),
    said("Chop the tree that stands beside the", "length", reasoning_content="Hm."),
    said(
        "Chop the tree that stands beside the",
        "length",
        {"prompt_tokens": 9, "completion_tokens": 7, "total_tokens": 41},
    ),
]


@pytest.mark.parametrize(
    ("cut_off", "chat"),
    [(each, chat) for chat in (True, False) for each in CUT_OFF if chat or each is not CUT_OFF[2]],
)
def test_a_reply_that_thought_cut_off_gets_more_room_and_is_never_cached(llm_server, cut_off, chat):
    cache, llm_server.answer = DictCache(), lambda *_: cut_off
    with closing(LocalLLM(serve(llm_server, cache=cache, chat=chat))) as llm:
        llm.submit([STEP])
        assert (llm.stats().result().unreadable, cache.entries) == (1, {})
    llm_server.answer = lambda _, e: cut_off if e["max_tokens"] < 100 else said("Chop the tree")
    assert ask(llm_server, STEP, chat=chat, scoring="text")[1] == [("chop the tree",)]


def test_a_long_reply_that_reaches_its_limit_is_asked_once(llm_server):
    llm_server.answer = lambda *_: said("\n- chop tree\n- eat cow\n- drink wa", "length")
    _, answers = ask(llm_server, Completion("", "Goals:", max_tokens=12), scoring="text")
    assert (answers, len(llm_server.requests)) == ([("chop tree", "eat cow")], 1)


def test_any_backends_reply_that_thought_cut_off_is_no_answer():
    class Thinker(FakeBackend):
        async def generate(self, completions):
            return [Reply("<think>Hm.</think>Chop the", cut_off=True)]

    assert isinstance(asyncio.run(ask_backend(Thinker(), [STEP]))[STEP], UnreadableError)


def scored(scoring, request, yes, no):
    top = {" Yes": yes, " No": no}
    if scoring == "echo":
        told = [
            {"tokens": ["Answer:", *end], "token_logprobs": [-1, *map(top.get, end)]}
            for end in ([], [" Yes"], [" No"])
        ]
        pairs = zip(request["prompt"], told, strict=True)
        return {"choices": [{"text": text, "logprobs": each} for text, each in pairs]}
    listed = [{"token": token, "logprob": score} for token, score in top.items()]
    reply = said(" No")
    reply["choices"][0]["logprobs"] = {"content": [{"token": " No", "top_logprobs": listed}]}
    return reply


@pytest.mark.parametrize("null", [None, -math.inf, math.nan])
@pytest.mark.parametrize("scoring", ["echo", "top_tokens", "chat_tokens"])
def test_a_null_log_probability_neither_ends_a_run_nor_turns_an_answer(llm_server, scoring, null):
    def margin(yes, no):
        llm_server.answer = lambda _, request: scored(scoring, request, yes, no)
        [answer] = ask(llm_server, WET, scoring=scoring)[1]
        return None if isinstance(answer, UnreadableError) else float(answer[0])

    assert margin(null, -0.01) < -4
    assert margin(-5, null) == (-4 if scoring == "chat_tokens" else None)


def test_a_reply_that_lacks_its_log_probabilities_is_asked_again(llm_server):
    llm_server.answer, llm_server.script = Server(), [said(" No")]
    [[margin]] = ask(llm_server, WET)[1]
    assert float(margin) == pytest.approx(math.log(1 / 4))


@given(st.dictionaries(st.text(max_size=3), st.none() | st.floats(), max_size=5))
def test_only_finite_log_probabilities_are_read(top):
    choice = {"text": "a", "logprobs": {"tokens": ["a"], "top_logprobs": [top]}}
    [token] = read_completion({"choices": [choice]}).tokens
    assert all(math.isfinite(score) and top[text] == score for text, score in token.top)
