"""The shared LLM service and an actor's client of it."""

import asyncio
import time
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace

import pytest

from ellm_common.errors import InputError
from llm_service.client import GoalClient, LLMAccess, Tier
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.identity import cached_answers, model_identity, pin_model
from llm_service.local import LocalLLM
from llm_service.progress import Stage
from llm_service.queries import Choice, Completion, YesNo, cache_key
from llm_service.service import GoalService
from llm_service.settings import GoalSettings, LLMSettings
from llm_service.strategies.templates import load_templates
from tests.helpers.fakes import SMALL_MODEL, DictCache, FakeBackend, ManualLLM, entry
from tests.helpers.loops import CRAFTER

YES_NO = YesNo("", "Is it?")


def ask(number):
    return Completion("", f"thing {number}", 0.1, 10)


def serve(backend, cache=None, **settings):
    return GoalService(lambda: backend, cache or DictCache(), LLMSettings(batch_size=4, **settings))


def client(cache, llm, max_goals=9, patience=60):
    goals, templates = GoalSettings(max_goals=max_goals), load_templates(None, CRAFTER.prompts)
    source = SimpleNamespace(open=lambda: cache)
    return GoalClient(LLMAccess(goals, templates, source, llm, LLMSettings(), patience), CRAFTER)


def test_callers_share_batches_and_identical_prompts_are_sent_once():
    backend = FakeBackend()
    service = serve(backend)

    async def scenario():
        answers = await asyncio.gather(*(service.answer([ask(n), ask(n + 1)]) for n in range(5)))
        return answers, await service.answer([ask(0)]), await service.stats()

    answers, again, stats = asyncio.run(scenario())
    assert answers[2] == [("do thing 2",), ("do thing 3",)]
    assert again == [("do thing 0",)]
    assert backend.batches == [[ask(n) for n in range(4)], [ask(4), ask(5)]]
    assert (stats.queries, stats.batches) == (6, 2)


def test_a_caller_that_gives_up_does_not_cancel_for_the_others():
    service = serve(FakeBackend())

    async def scenario():
        first, second = (asyncio.create_task(service.answer([ask(1)])) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        return await second

    assert asyncio.run(scenario()) == [("do thing 1",)]


def test_closing_ends_every_task_before_the_loop_stops():
    backend = FakeBackend()
    backend.seconds, service = 60, serve(backend)

    async def scenario():
        asked = asyncio.create_task(service.answer([ask(n) for n in range(9)]))
        while not backend.batches:
            await asyncio.sleep(0)
        await service.close()
        assert asyncio.all_tasks() <= {asked, asyncio.current_task()}
        with pytest.raises(LLMError, match="closed"):
            await asked

    asyncio.run(scenario())


def test_an_error_is_raised_and_never_cached():
    backend, cache = FakeBackend(), DictCache()
    llm = LocalLLM(serve(backend, cache))
    backend.error = OSError("out of memory")
    with pytest.raises(LLMError, match="out of memory"):
        llm.submit([ask(1)]).result()
    assert not cache.entries
    backend.error = None
    assert llm.submit([ask(1)]).result() == [("do thing 1",)]


def test_each_tier_serves_in_turn():
    cache = DictCache()
    llm = LocalLLM(serve(FakeBackend(), cache))
    first, second = client(cache, llm), client(cache, llm, max_goals=1)
    assert first.request(["You see cow and tree."]) == [(("mine cow", "mine tree"), Tier.LLM)]
    assert first.request(["You see tree."]) == [(("mine tree",), Tier.MEMO)]
    assert second.request(["You see cow and tree."]) == [(("mine cow",), Tier.CACHE)]
    assert llm.stats().result().queries == 2


def test_a_client_neither_waits_nor_asks_twice():
    llm = ManualLLM()
    waiting = client(DictCache(), llm)
    for _ in range(3):
        assert waiting.request(["You see cow.", ""]) == [(None, Tier.LLM), ((), Tier.MEMO)]
    assert len(llm.requests) == 1
    llm.answer_all()
    assert waiting.goals(["You see cow."]) == [("mine cow",)]


def test_a_failure_parks_the_caller_until_a_retry_works_or_patience_ends():
    llm = ManualLLM()
    patient, impatient = client(DictCache(), llm), client(DictCache(), llm, patience=0.1)
    for each in (patient, impatient):
        each.request(["You see cow."])
        llm.requests[-1][1].set_exception(OSError("gone"))
        assert each.request(["You see cow."]) == [(None, Tier.LLM)]
    assert len(llm.requests) == 2
    for each in (patient, impatient):
        each.wait()
        each.request(["You see cow."])
    llm.requests[-1][1].set_exception(OSError("still gone"))
    llm.answer_all()
    assert patient.goals(["You see cow."]) == [("mine cow",)]
    with pytest.raises(LLMError, match=r"has been down for \d+ s: still gone"):
        impatient.request(["You see cow."])


def test_the_cap_counts_earlier_lives_and_spares_cached_prompts():
    backend, cache = FakeBackend(), DictCache()
    llm = LocalLLM(serve(backend, cache, max_queries=5))
    llm.submit([ask(0)])
    llm.stats({"earlier": 2, llm.stats().result().incarnation: 1}).result()
    with pytest.raises(LLMRefusedError, match=r"llm\.max_queries=5"):
        llm.submit([ask(n) for n in range(4)])
    assert backend.batches == [[ask(0)], [ask(1), ask(2)]]
    assert llm.submit([ask(2)]).result() == [("do thing 2",)]


def test_a_backend_that_hangs_is_closed_and_tried_again():
    backend = FakeBackend()
    llm, backend.seconds = LocalLLM(serve(backend, timeout_seconds=0.2)), 60
    with pytest.raises(LLMError, match="no answer within"):
        llm.submit([ask(1)])
    backend.seconds = 0
    assert (backend.closed, llm.submit([ask(1)]).result()) == (1, [("do thing 1",)])


def test_answers_outlast_an_outage_of_the_cache(monkeypatch):
    monkeypatch.setattr("llm_service.cache.tolerant.REST_FACTOR", 0)
    backend, cache = FakeBackend(), DictCache()
    llm, cache.down = LocalLLM(serve(backend, cache)), True
    for _ in range(2):
        assert client(cache, llm).goals(["You see cow."]) == [("mine cow",)]
    cache.down = False
    llm.close()
    assert len(backend.batches) == 1
    assert [each.goals for each in cache.entries.values()] == [("mine cow",)]


def test_concurrent_batches_still_ask_each_prompt_once():
    backend = FakeBackend()
    backend.concurrency = 4
    llm = LocalLLM(serve(backend))
    llm.submit([ask(0)])
    assert len(llm.submit([ask(n % 20) for n in range(60)]).result()) == 60
    assert sorted(map(str, chain(*backend.batches))) == sorted(str(ask(n)) for n in range(20))


def test_whatever_changes_the_answer_changes_the_key():
    choice, pinned = Choice("p", "q", ("a",), ("A",), 0.1), LLMSettings(revision="1")
    changes = {
        "prefix": "x",
        "question": "x",
        "continuations": ("x",),
        "goals": ("x",),
        "min_probability": 0.2,
    }
    queries = [choice, *(replace(choice, **{name: value}) for name, value in changes.items())]
    queries += [
        ask(1),
        replace(ask(1), temperature=0),
        replace(ask(1), max_tokens=5),
        replace(ask(1), stop="."),
    ]
    updates = (
        {},
        {"model": "other"},
        {"revision": "2"},
        {"dtype": "bfloat16"},
        {"chat": True},
        {"revision": None, "url": "http://a"},
        {"revision": None, "url": "http://b"},
    )
    models = [pinned.model_copy(update=update) for update in updates]
    keys = [cache_key(model_identity(e, query), query) for e in models for query in queries]
    assert len(set(keys)) == len(keys)


def test_keys_are_stable_so_that_stored_caches_keep_hitting():
    assert cache_key("model", ask(1))[:16] == "82d16c942bcf1c12"
    assert cache_key("model", Choice("p", "q", ("a",), ("A",), 0.1))[:16] == "cd60118a8bbd7360"


@pytest.mark.parametrize(
    ("settings", "query", "identity"),
    [
        ({}, YES_NO, "m@1/float32"),
        ({"dtype": "auto"}, YES_NO, "m@1/float32"),
        ({"dtype": "auto"}, YES_NO, "m@1/bfloat16"),
        ({"dtype": "fastest"}, YES_NO, "m@1/float32"),
        ({"dtype": "fastest"}, YES_NO, "m@1/int8"),
        ({"url": "http://a", "scoring": "echo"}, YES_NO, "m@1/float32"),
        ({"url": "http://a", "scoring": "top_tokens"}, ask(1), "m@1/float32"),
        ({"url": "http://a", "scoring": "top_tokens"}, YES_NO, "m@1/float32/top_tokens"),
        ({"url": "http://a"}, YES_NO, "m@1/float32/top_tokens"),
        ({"url": "http://a", "scoring": "chat_tokens", "chat": True}, YES_NO, "m@1/chat"),
    ],
)
def test_answers_are_found_under_the_names_that_they_were_stored_with(settings, query, identity):
    (cache := DictCache()).put({cache_key(identity, query): entry("found")})
    pinned = LLMSettings(model="m", revision="1", **settings)
    assert cached_answers(cache, pinned, [query]) == [("found",)]
    for other in ({"dtype": "float16"}, {"url": "http://a", "scoring": "text", "chat": True}):
        assert cached_answers(cache, LLMSettings(model="m", revision="1", **other), [query]) == [
            None
        ]


@pytest.mark.parametrize(
    ("given", "decided", "finer"), [("auto", "bfloat16", "float32"), ("fastest", "int8", "auto")]
)
def test_an_answer_is_stored_under_the_precision_that_gave_it(given, decided, finer):
    backend, cache = FakeBackend(), DictCache()
    backend.decided = LLMSettings(dtype=decided)
    asyncio.run(serve(backend, cache, dtype=given).answer([ask(1)]))
    found = [cached_answers(cache, LLMSettings(dtype=e), [ask(1)]) for e in (finer, given)]
    assert found == [[None], [("do thing 1",)]]


def test_a_client_takes_an_answer_from_the_cache_while_its_fellows_are_slow(monkeypatch):
    monkeypatch.setattr("llm_service.client.RECHECK_SECONDS", 0)
    cache, llm = DictCache(), ManualLLM()
    waiting, captions = client(cache, llm), ["You see cow.", "You see tree."]
    waiting.request(captions)
    [([cow, _], _)] = llm.requests
    cache.put({cache_key(model_identity(LLMSettings(), cow), cow): entry("eat cow")})
    assert waiting.request(captions) == [(("eat cow",), Tier.LLM), (None, Tier.LLM)]
    assert len(llm.requests) == 1


def test_a_goal_is_traced_to_the_answers_that_gave_it():
    cache = DictCache()
    asking, caption = (
        client(cache, LocalLLM(serve(FakeBackend(), cache))),
        "You see cow. You have plant.",
    )
    assert asking.exchanges(caption, "mine cow") is None
    assert "mine cow" in asking.goals([caption])[0]
    [named] = asking.exchanges(caption, "mine cow")
    assert ("cow" in named.question, named.answer) == (True, "mine cow")
    [built] = (goal for goal in asking.goals([caption])[0] if "crafting table" in goal)
    assert [each.answer for each in asking.exchanges(caption, built)] == [
        "plant",
        f"{built.split()[0]} it at a workstation",
    ]


def test_waiting_is_explained_and_an_idle_model_is_released(monkeypatch):
    monkeypatch.setattr("llm_service.service.IDLE_SECONDS", 0)
    backend, released, loaded = FakeBackend(), asyncio.Event(), asyncio.Event()
    backend.release, backend.start = released.set, loaded.wait
    backend.stage = Stage("Loading it", total=4, done=1, began=time.monotonic() - 10)
    service = serve(backend)

    async def scenario():
        answer = asyncio.create_task(service.answer([ask(1)]))
        while "Loading" not in (told := (await service.stats()).activity):
            await asyncio.sleep(0)
        assert not released.is_set()
        loaded.set()
        await answer
        await asyncio.wait_for(released.wait(), 60)
        return told, (await service.stats()).activity

    told, afterwards = asyncio.run(scenario())
    assert (told.startswith("Loading it: 25%, about 3"), afterwards) == (True, "")


def test_a_model_is_pinned_to_a_commit_or_to_its_files(tmp_path):
    assert len(pin_model(LLMSettings(model=SMALL_MODEL)).revision) == 40
    local = LLMSettings(model=str(tmp_path))
    with pytest.raises(InputError, match=r"no config\.json"):
        pin_model(local)
    (tmp_path / "config.json").write_text("{}")
    before = pin_model(local).revision
    (tmp_path / "model.safetensors").write_text("new weights")
    assert pin_model(local).revision != before
