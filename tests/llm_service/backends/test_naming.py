"""A server's answers are cached under the name of the model that gave them, or not at all."""

from contextlib import closing

import pytest

import ellm
from ellm.run.pinning import pin_models
from ellm.run.resubmission import same_run
from ellm.store.run_folder import RunFolder
from llm_service.backends.http.naming import NO_SUCH_MODEL
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.local import LocalLLM
from tests.helpers.fakes import DictCache
from tests.llm_service.backends.test_connection import prompt, serve

CHOP = {"choices": [{"text": "\n- chop tree", "message": {"content": "- chop tree"}}]}


def cached_models(cache):
    return [each.model.partition("@")[0] for each in cache.entries.values()]


def pinned(server, **more):
    own = {"llm.url": server.url, "goals.strategy": "open"} | more
    return pin_models(ellm.load_settings(overrides=own))


def ignoring(reported):
    """It imitates a server that takes any name. An empty `reported` repeats the request's."""
    return lambda _, request: CHOP | {"model": request["model"] if reported == "" else reported}


IGNORING = [
    (["new"], None),
    (["new"], ""),
    (["new"], "new"),
    (None, "new"),
    (["old", "new"], "new"),
]


@pytest.mark.parametrize(("listed", "reported"), IGNORING)
def test_a_run_that_is_pinned_to_one_model_takes_no_answer_of_another(llm_server, listed, reported):
    llm_server.models, llm_server.answer, cache = listed, ignoring(reported), DictCache()
    with closing(LocalLLM(serve(llm_server, cache=cache, model="old"))) as llm:
        for _ in range(2):
            with pytest.raises(LLMRefusedError, match="answers with new, not old"):
                llm.submit([prompt()])
    assert not cache.entries


@pytest.mark.parametrize(("listed", "reported"), IGNORING)
def test_a_new_run_takes_the_name_of_the_model_that_answers(llm_server, listed, reported):
    llm_server.models, llm_server.answer = listed, ignoring(reported)
    assert pinned(llm_server, **{"llm.model": "old"}).llm.model == "new"


def test_an_unknown_model_among_several_is_refused(llm_server):
    llm_server.models = ["big", "tiny"]
    with pytest.raises(ellm.InputError, match=r"has no old.*big, tiny"):
        pinned(llm_server, **{"llm.model": "old"})


@pytest.mark.parametrize(
    ("name", "listed", "reported"),
    [
        ("llama3", ["llama3:latest"], "llama3"),
        ("gemini-2.5-flash", ["models/gemini-2.5-flash", "other"], "gemini-2.5-flash"),
        ("gpt-4o", ["gpt-4o", "gpt-4o-2024-08-06"], "gpt-4o-2024-08-06"),
        ("my-deployment", ["gpt-4o"], "gpt-4o"),
    ],
)
def test_an_alias_keeps_its_name(llm_server, name, listed, reported):
    llm_server.models, cache = listed, DictCache()
    llm_server.answer = lambda _, e: CHOP | {"model": reported} if e["model"] == name else 404
    with closing(LocalLLM(serve(llm_server, cache=cache, model=name))) as llm:
        llm.submit([prompt(0)])
        llm.submit([prompt(1)])
    assert cached_models(cache) == [name] * 2
    assert [each["model"] for each in llm_server.requests].count(NO_SUCH_MODEL) <= 1


@pytest.mark.parametrize("reported", [None, "new"])
def test_a_model_that_is_swapped_in_mid_run_is_noticed(llm_server, reported):
    llm_server.models, llm_server.answer, cache = ["old"], ignoring("old"), DictCache()
    with closing(LocalLLM(serve(llm_server, cache=cache, model="old"))) as llm:
        llm.submit([prompt(0)])
        llm_server.models, llm_server.answer = ["new"], ignoring(reported)
        with pytest.raises(LLMError, match="with new, not old"):
            llm.submit([prompt(1)])
    assert cached_models(cache) == ["old"]


def test_an_answer_of_a_gateways_fallback_is_asked_again(llm_server):
    other = {"model": "spare", "choices": [{"text": "\n- eat cow"}]}
    llm_server.answer, llm_server.script = ignoring("old"), [CHOP | {"model": "old"}, other]
    with closing(LocalLLM(serve(llm_server, model="old"))) as llm:
        llm.submit([prompt(0)])
        assert llm.submit([prompt(1)]).result() == [("chop tree",)]


@pytest.mark.parametrize("loading", [1, 7])
def test_a_server_that_is_loading_is_waited_for_to_learn_its_model(llm_server, loading):
    llm_server.models, llm_server.loading = ["tiny"], loading
    assert pinned(llm_server).llm.model == "tiny"


def test_a_run_is_the_same_run_while_its_server_is_down(llm_server, tmp_path):
    llm_server.models = ["tiny"]
    llm_server.answer = lambda path, _: 0.0 if "chat" in path else 404
    (folder := RunFolder(tmp_path)).create(pinned(llm_server))
    given = ellm.load_settings(overrides={"llm.url": llm_server.url, "goals.strategy": "open"})
    llm_server.down = True
    assert same_run(folder, given).llm.model == "tiny"
    llm_server.down, llm_server.models = False, ["other"]
    with pytest.raises(ellm.InputError, match=r"differs in llm\.model"):
        same_run(folder, given)
