"""The backend contract, on a real model, against plain one-at-a-time transformers."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from llm_service.backends.base import create_backend
from llm_service.identity import pin_model
from llm_service.queries import Choice, Completion
from llm_service.settings import LLMSettings
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.servers import VLLM_KEY, vllm_server

PREFIX = "The capital of Spain is Madrid.\nThe capital of Peru is Lima.\n"
CITIES = (" Paris.", " Rome.", " Buenos Aires.")
CHOICES = [
    Choice(PREFIX, "The capital of France is", CITIES, CITIES, 0.1),
    Choice("", "Two plus two makes", (" four", " five and a half"), ("4", "5.5"), 0.1),
    Choice(PREFIX, "The capital of Argentina is", CITIES, CITIES, 0.1),
]


pytestmark = pytest.mark.xdist_group("backends")


@pytest.fixture(
    scope="module",
    params=[
        "transformers",
        *(pytest.param(each, marks=pytest.mark.vllm) for each in ("vllm", "http")),
    ],
)
def backend(request, run):
    with vllm_server() if request.param == "http" else nullcontext() as url:
        settings = LLMSettings(
            backend=request.param, model=SMALL_MODEL, url=url, gpus=0.3, dtype="float32"
        )
        backend = create_backend(pin_model(settings), VLLM_KEY)
        run(backend.start())
        yield backend
        run(backend.close())


@pytest.fixture(scope="module")
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture(scope="module")
def plain():
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    return model.requires_grad_(False), AutoTokenizer.from_pretrained(SMALL_MODEL)


def test_scores_are_the_models_log_probabilities(backend, run, plain):
    model, tokenizer = plain

    def expected(prompt, ending):
        ids = tokenizer(prompt + ending, return_tensors="pt").input_ids
        scores = model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
        return scores[len(tokenizer(prompt).input_ids) - 1 :].sum().item()

    wanted = [[expected(c.prefix + c.question, end) for end in c.continuations] for c in CHOICES]
    for _ in range(2):  # the second time, on the cached prefix
        scores = run(backend.score(CHOICES))
        assert scores == [pytest.approx(row, abs=0.01) for row in wanted]
    backend.release()
    run(backend.start())
    assert run(backend.score(CHOICES)) == [pytest.approx(row, abs=0.01) for row in wanted]
    assert CHOICES[2].read(scores[2])[0] == " Buenos Aires."


def test_greedy_replies_are_the_models(backend, run, plain):
    model, tokenizer = plain
    completions = [Completion(each.prefix, each.question, 0, 8, stop="@@") for each in CHOICES]
    for completion, reply in zip(completions, run(backend.generate(completions)), strict=True):
        inputs = tokenizer(completion.prefix + completion.question, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=8, do_sample=False)[0]
        assert reply.text == tokenizer.decode(
            tokens[inputs.input_ids.shape[1] :], skip_special_tokens=True
        )


def test_a_reply_ends_at_the_stop_or_says_that_it_was_cut_off(backend, run):
    completion = Completion(PREFIX, "The capital of France is", 0, 20, stop="\n")
    whole, cut = run(backend.generate([completion, replace(completion, max_tokens=1)]))
    assert (whole.text, whole.cut_off) == (" Paris.", False)
    assert (cut.text, cut.cut_off) == (" Paris", True)


def test_a_sampled_reply_does_not_depend_on_its_batch(backend, run):
    first, second = (Completion(PREFIX, question, 1.0, 8) for question in ("Once", "I think"))
    assert run(backend.generate([first, second]))[1] == run(backend.generate([second]))[0]
