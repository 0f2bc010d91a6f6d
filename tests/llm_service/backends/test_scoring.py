"""Each way of scoring, on imitations of servers that can do more or less."""

import asyncio
import math
import re
from dataclasses import dataclass
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llm_service.backends.base import create_backend
from llm_service.parsing import chosen
from llm_service.queries import Choice, YesNo
from llm_service.settings import LLMSettings

ENDS = (" eat it.", " chop it.", " chop them down.", " sing.")
TREE = Choice("Of a tree, ", "you should", ENDS, ENDS)
WET = YesNo("", "Is ice dry? Answer:")
# What follows each word, in a model that looks no further back.
NEXT = {
    "should": {" chop": 0.7, " eat": 0.2, " cho": 0.05, " go": 0.05},
    "chop": {" it": 0.9, " them": 0.1},
    "a": {" work": 0.9, " works": 0.001, " tree": 0.099},
    "work": {"station": 1.0},
    "them": {" down": 1.0},
    "Answer:": {" No": 0.8, " Yes": 0.2},
}


def following(text):
    return {
        token: math.log(p)
        for token, p in NEXT.get(text.split()[-1], {" it": 0.5, ".": 0.5}).items()
    }


@dataclass
class Server:
    echo: bool = False
    lists: bool = True
    completions: bool = True
    chat: bool = True
    top: int = 20
    thinks: bool = False
    rambles: bool = False
    """Whether it takes `max_tokens: 0` for no limit."""
    ends: bool = False
    """Whether the likeliest token after "Answer:" ends the text."""

    def __call__(self, path, request):
        if not (self.chat if "chat" in path else self.completions):
            return 404
        if self.top and max(request.get("logprobs", 0), request.get("top_logprobs", 0)) > self.top:
            return 400, {"error": {"message": f"logprobs must be at most {self.top}"}}
        if "chat" in path:
            return {"choices": [self._talk(request)]}
        if isinstance(prompts := request["prompt"], list) and not self.lists:
            return 400
        prompts = prompts if isinstance(prompts, list) else [prompts]
        return {
            "choices": [self._complete(e, request) | {"index": n} for n, e in enumerate(prompts)]
        }

    def _complete(self, prompt, request):
        if self.echo and request.get("echo"):
            tokens = re.findall(r"\s*[^\s.]+|\.", prompt)
            scores = [following(a).get(b, -9) for a, b in pairwise(tokens)]
            return {
                "text": prompt,
                "logprobs": {"tokens": tokens, "token_logprobs": [None, *scores]},
            }
        if self.rambles and not request["max_tokens"]:
            return {
                "text": " so on",
                "logprobs": {"tokens": [" so", " on"], "token_logprobs": [-1, -1]},
            }
        if self.ends and prompt.endswith("Answer:") and not request["temperature"]:
            return {"text": "", "finish_reason": "stop"}
        [word, *_] = top = following(prompt)
        told = {"tokens": [word], "top_logprobs": [top]} if self.top else None
        return {
            "text": word + " it." * (word == " chop" and request["max_tokens"] > 1),
            "logprobs": told,
        }

    def _talk(self, request):
        best, other = "BA" if "letter" in request["messages"][0]["content"] else ("No", "Yes")
        thought = ["<think>", other, "?", "</think>", "\n"] * self.thinks
        if self.thinks and request["max_tokens"] < 1000:
            return {"message": {"content": None}, "finish_reason": "length"}
        tops = [{each: 0} for each in [*thought, "**"]] + [{best: -0.25, other: -1.5}, {"**": 0}]
        told = [
            {
                "token": next(iter(top)),
                "top_logprobs": [{"token": t, "logprob": p} for t, p in top.items()],
            }
            for top in tops
        ]
        message = {"content": "".join(each["token"] for each in told)}
        return {"message": message, "logprobs": {"content": told} if self.top else None}


@pytest.mark.parametrize(
    ("server", "chat", "scoring", "margin"),
    [
        (Server(echo=True), False, "echo", math.log(1 / 4)),
        (Server(echo=True, lists=False), False, "echo", math.log(1 / 4)),
        (Server(rambles=True), False, "top_tokens", math.log(1 / 4)),
        (Server(), False, "top_tokens", math.log(1 / 4)),
        (Server(top=5, lists=False, ends=True), False, "top_tokens", math.log(1 / 4)),
        (Server(completions=False), True, "chat_tokens", -1.25),
        (Server(completions=False, thinks=True, top=5), True, "chat_tokens", -1.25),
        (Server(completions=False, thinks=True, top=0), True, "text", -4),
        (Server(chat=False, top=0), False, "text", -4),
    ],
)
def test_the_best_way_is_found_and_gives_the_models_answers(
    llm_server, server, chat, scoring, margin
):
    llm_server.answer = server
    backend = create_backend(LLMSettings(url=llm_server.url))
    with asyncio.Runner() as runner:
        runner.run(backend.start())
        tree, wet = runner.run(backend.score([TREE, WET]))
        runner.run(backend.close())
    assert (backend.decided.chat, backend.decided.scoring) == (chat, scoring)
    assert TREE.read(tree) == (" chop it.",)
    assert wet[0] - wet[1] == pytest.approx(margin)
    if scoring in ("echo", "top_tokens"):
        assert tree[:3] == pytest.approx([math.log(each) for each in (0.05, 0.315, 0.035)])
        assert tree[3] < -8


def test_top_tokens_follow_the_likeliest_split_and_go_on_past_an_unlisted_token(llm_server):
    llm_server.answer = Server()
    asked = {"you should": (" chop it now", " sing it now"), "at a": (" workstation", " tree")}
    backend = create_backend(LLMSettings(url=llm_server.url))
    with asyncio.Runner() as runner:
        runner.run(backend.start())
        choices = [Choice("", question, ends, ends) for question, ends in asked.items()]
        (chop, sing), places = runner.run(backend.score(choices))
        runner.run(backend.close())
    assert chop > sing
    assert places == pytest.approx([math.log(0.9), math.log(0.099)])


@pytest.mark.parametrize(
    ("reply", "options", "expected"),
    [
        ("<think>Yes? Hm.</think>\n\nNo.", ("Yes", "No"), 1),
        ("[THINK]no[/THINK]**YES**, since no harm is done", ("Yes", "No"), 0),
        ("Yes and no. The answer is: no", ("Yes", "No"), 1),
        ("No it is not", ("Yes", "No"), 1),
        ("I would say yes.", ("Yes", "No"), 0),
        ("I have no idea", ("Yes", "No"), None),
        ("It could be yes, or else no.", ("Yes", "No"), None),
        ("<think>Yes", ("Yes", "No"), None),
        ("A tree is for chopping, so B.", "ABC", 1),
        ("I cannot answer yes or no.", ("Yes", "No"), None),
        ("c.", "ABC", 2),
        ("(C) chop", "ABC", 2),
        ("12", ("1", "12"), 1),
        ("you chop them down", ("chop", "chop them down"), 1),
    ],
)
def test_a_choice_is_read_from_words(reply, options, expected):
    assert chosen(reply, options) == expected


@given(
    st.text("abYesNo \n.*"),
    st.sampled_from(["Yes", "No"]),
    st.sampled_from(["{}", "**{}**.", " {}!"]),
)
def test_no_thought_changes_the_choice(thought, answer, form):
    assert chosen(f"<think>{thought}</think>{form.format(answer)}", ("No", "Yes")) == (
        answer == "Yes"
    )
