"""A real llama-server and a real Ollama, from their URLs alone, with the small model's weights."""

import asyncio
from dataclasses import replace

import pytest
from scipy.special import softmax

import ellm
from llm_service.backends.base import create_backend
from llm_service.queries import Completion
from llm_service.settings import LLMSettings
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.gguf_files import write_gguf
from tests.helpers.runs import serial
from tests.helpers.servers import llama_server, ollama_server
from tests.llm_service.backends.test_backends import CHOICES, PREFIX

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("servers")]

STORY = Completion(PREFIX, "The capital of France is", 0, 20, stop="\n")


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    return write_gguf(SMALL_MODEL, tmp_path_factory.mktemp("gguf") / "small.gguf")


@pytest.fixture(scope="module", params=[llama_server, ollama_server])
def url(request, gguf):
    with request.param(gguf) as url:
        yield url


def answers(**settings):
    backend = create_backend(LLMSettings(**settings))
    with asyncio.Runner() as runner:
        runner.run(backend.start())
        scores = runner.run(backend.score(CHOICES))
        replies = runner.run(backend.generate([STORY, replace(STORY, max_tokens=1)]))
        runner.run(backend.close())
    return [softmax(each) for each in scores], replies


def test_its_answers_are_those_of_the_model_in_process(url):
    (found, written), (wanted, replies) = answers(url=url), answers(model=SMALL_MODEL)
    assert found == [pytest.approx(each, abs=0.02) for each in wanted]
    assert written == replies


@pytest.mark.parametrize("strategy", ["factored", "closed", "open", "discover"])
def test_a_run_needs_the_url_alone(url, tmp_path, strategy):
    own = {"llm.url": url, "llm.model": LLMSettings().model, "goals.strategy": strategy}
    own |= {"steps": 100, "actors.envs": 2, "eval.episodes": 1}
    if strategy == "discover":  # it plays for a while before it asks
        own |= {"steps": 1500, "goals.budget": 100}
    if strategy == "open":
        own["goals.max_tokens"] = 16
    run = serial(tmp_path, "run", **own)
    found = ellm.load_settings(tmp_path / "run" / "config.json").llm
    assert (found.scoring, found.chat) == ("top_tokens", False)
    assert found.model in ("small.gguf", "model:latest")
    assert run.summary["llm_prompt_tokens"] > run.summary["llm_queries"] > 0
    assert run.summary["llm_unreadable"] <= run.summary["llm_queries"] / 5
    assert run.summary["lookups_llm"] or strategy == "discover"


def test_its_chat_endpoint_answers_too(url, tmp_path):
    own = {"llm.url": url, "llm.chat": True, "cache.dir": tmp_path, "goals.strategy": "discover"}
    *_, llm = (result := ellm.doctor(overrides=own))["checks"]
    assert result["ok"], llm
    assert "llm.scoring=chat_tokens" in llm["detail"]
