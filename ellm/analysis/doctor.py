"""`ellm doctor`: what a run would use on this machine, and whether that works."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from actors.envs.registry import create_envs
from actors.goals.adaptive import AdaptiveStrategy
from ellm.cluster.placement import assign_gpus
from ellm.config.parts import run_strategy
from ellm.config.settings import Settings
from ellm.run.fit import check_fit
from ellm.run.memory import check_memory, learner_bytes
from ellm.run.pinning import pinned_name
from ellm.store.goal_cache import goal_cache
from ellm_common.devices import choose_device
from ellm_common.errors import InputError, RunError
from ellm_common.event_loops import run_apart
from ellm_common.limits import core_limit, free_memory, memory_limit
from ellm_common.urls import redact
from llm_service.backends.base import choose_backend, create_backend
from llm_service.errors import LLMError
from llm_service.identity import downloaded_folder, pin_model
from llm_service.local import api_key
from llm_service.queries import Query, YesNo
from llm_service.service import ask_backend
from llm_service.settings import LLMSettings

ANY_QUESTION = YesNo("Answer each question with Yes or No.\n\n", "Question: Is ice cold?\nAnswer:")


def examine(settings: Settings) -> dict[str, Any]:
    checks: list[dict[str, Any]] = []

    def passes(name: str, check: Callable[[Settings], str]) -> bool:
        try:
            ok, detail = True, check(settings)
        except (InputError, RunError) as error:
            ok, detail = False, "; ".join(str(error).splitlines())
        checks.append({"name": name, "ok": ok, "detail": detail})
        return ok

    if passes("Environment", _environment):
        settings = _placed(check_fit(settings))
        passes("Devices", _devices)
        passes("Memory", _memory)
        if settings.embeds_text:
            passes("Encoder", _encoder)
        if settings.needs_llm:
            passes("Cache", _cache)
            passes("LLM", _llm)
    return {"ok": all(each["ok"] for each in checks), "checks": checks}


def _environment(settings: Settings) -> str:
    goals = f", {settings.goals.strategy} goals" if check_fit(settings).asks_llm else ""
    return f"{settings.env.name}, method {settings.method}{goals}"


def _placed(settings: Settings) -> Settings:
    import torch

    return settings if settings.serial else assign_gpus(settings, torch.cuda.device_count())


def _devices(settings: Settings) -> str:
    import torch

    users = {
        "learner": True,
        "reward": settings.embeds_text,
        "llm": settings.needs_llm and settings.llm.loads_model,
        "captioner": bool(settings.learned_captions),
    }
    shares = {name: getattr(settings, name).gpus for name, used in users.items() if used}
    count = torch.cuda.device_count() or int(torch.backends.mps.is_available())
    asked = ", ".join(f"{name}.gpus={share:g}" for name, share in shares.items() if share)
    if asked and (not count or (not settings.serial and round(sum(shares.values()), 4) > count)):
        raise InputError(f"{asked}, but torch sees {count} GPUs here")
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    gpus = ", ".join(f"{each.name} ({_size(each.total_memory)})" for each in cards)
    places = ", ".join(f"{name} on {choose_device(e, name).type}" for name, e in shares.items())
    return f"{core_limit()} CPUs, {gpus or ('an Apple GPU' if count else 'no GPU')}; {places}"


def _memory(settings: Settings) -> str:
    check_memory(settings)
    learner = sum(learner_bytes(settings).values())
    return (
        f"{_size(free_memory())} of {_size(memory_limit())} free; the learner and its replay "
        f"take at least {_size(learner)}"
    )


def _encoder(settings: Settings) -> str:
    name, commit = pinned_name(settings.reward.encoder, settings.reward.revision)
    return f"{name}, commit {commit[:8]}" if commit else name


def _cache(settings: Settings) -> str:
    with goal_cache(settings, served=False) as address:
        if settings.cache.url:
            return f"Redis at {redact(settings.cache.url)} answers"
        kind = (
            "a private Redis, saved in" if shutil.which("redis-server") else "no Redis; SQLite in"
        )
        return f"{kind} {address.location}"


def _llm(settings: Settings) -> str:
    llm = pin_model(settings.llm)
    backend = choose_backend(llm)
    if backend == "none":
        return "none: every answer must be in the cache"
    about = f"{llm.model} on {backend}"
    if backend in ("transformers", "vllm"):
        if backend == "vllm" and not find_spec("vllm"):
            raise InputError("vLLM is not installed; in a checkout, pip install '.[vllm]'")
        folder = downloaded_folder(llm)
        if folder is None:
            return f"{about}: not downloaded yet, so not asked; a run or `ellm cache warm` gets it"
        about += f", {_weights(llm, backend, Path(folder))}"
    return run_apart(_ask(llm, _question(settings), about))


def _weights(llm: LLMSettings, backend: str, folder: Path) -> str:
    """Describes the size of the LLM's weights, and refuses them if they cannot fit in memory."""
    import torch
    from safetensors import SafetensorError, safe_open

    from llm_service.backends.loading import with_dtype

    device = choose_device(llm.gpus, "llm")
    dtype, count = with_dtype(llm, device, backend).dtype, 0
    try:
        for file in folder.glob("model*.safetensors"):
            with safe_open(file, "pt") as weights:
                count += sum(np.prod(weights.get_slice(e).get_shape()) for e in [*weights.keys()])
    except SafetensorError as error:
        raise InputError(f"the weights in {folder} are damaged: {error}") from None
    size, on_gpu = count * getattr(torch, dtype).itemsize, device.type == "cuda"
    if device.type == "cpu":  # there, weights stay as narrow as in their files
        size = min(size, sum(each.stat().st_size for each in folder.glob("model*.safetensors")))
    free = torch.cuda.mem_get_info()[0] if on_gpu else free_memory()
    if size > free * llm.tensor_parallel:
        raise InputError(f"{llm.model} takes {_size(size)} in {dtype}, and {_size(free)} are free")
    fastest = with_dtype(llm.model_copy(update={"dtype": "auto"}), device, backend).dtype
    is_slow = getattr(torch, dtype).itemsize > getattr(torch, fastest).itemsize
    hint = " (llm.dtype=auto would be faster)" if is_slow else ""
    return f"{_size(size)} in {dtype}{hint}"


def _question(settings: Settings) -> Query:
    """Returns the first query that the run might ask the LLM, or else a stock one."""
    if not settings.asks_llm:
        return ANY_QUESTION
    strategy = run_strategy(settings)
    if isinstance(strategy, AdaptiveStrategy):
        return strategy.sample_query() or ANY_QUESTION
    with closing(create_envs(settings.env, 1)) as envs:
        envs.reset(np.arange(1), np.zeros(1, np.uint64))
        return next(iter(strategy.queries(envs.captions_for_llm(np.arange(1))[0])), ANY_QUESTION)


async def _ask(llm: LLMSettings, query: Query, about: str) -> str:
    from llm_service.backends.http.probe import describe

    backend = create_backend(
        llm.model_copy(update={"retries": min(llm.retries, 1)}), api_key(llm.url)
    )
    try:
        began = time.monotonic()
        await backend.start()
        started, before = time.monotonic(), backend.count_tokens()
        answer = (await ask_backend(backend, [query]))[query]
        seconds = time.monotonic() - started
        read, written = np.subtract(backend.count_tokens(), before)
    finally:
        await backend.close()
    question = " ".join(query.question.split())
    if isinstance(answer, LLMError):
        raise RunError(f"asked {question!r}: {answer}")
    if llm.asks_server and backend.decided:
        about = describe(backend.decided)
    said = ", ".join(answer) or "no goal"
    if isinstance(query, YesNo):
        said = "Yes" if query.margin({query: answer}) > 0 else "No"
    tokens = f", {read:,} tokens in and {written:,} out" if read else ""
    return (
        f"{about}\nReady in {started - began:.1f} s. Asked {question!r}\n"
        f"It answered {said!r} in {seconds:.1f} s{tokens}"
    )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"
