"""Time per step and memory, at one size and at ten times that."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import cycle

import numpy as np
import redis

from actors.fragment import Fragment
from actors.spec import RolloutSpec
from ellm.benchmarks.experience import full_memory, record, untrained_rollout
from ellm.benchmarks.meters import Workload, rates, with_bytes
from ellm.config.loading import merge_settings
from ellm.config.settings import Settings
from ellm.run.services import rollout_services
from learner.memory import Memory
from learner.settings import LearnerSettings
from llm_service.cache.base import Entry, GoalCache
from llm_service.cache.server import cache_file, provide_cache
from llm_service.cache.sqlite import SqliteCache
from llm_service.settings import CacheSettings

FACTOR = 10
STEPS, PROMPTS = 50_000, 10_000
ENTRY = Entry(("chop tree", "drink water", "attack cow"), "a model", "You see a tree. " * 8)

Sized = Callable[[int], tuple[Workload, int]]
"""Builds a workload of a given size, and returns it with the bytes that it holds."""


def measure_scaling(settings: Settings, seconds: float) -> dict[str, list[dict[str, float]]]:
    settings = merge_settings(settings, overrides={"serial": True})
    with rollout_services(settings) as services, ExitStack() as caches:
        spec, learner = services.spec, settings.learner
        fragments = record(spec, learner)
        cases: dict[str, tuple[Sized, int]] = {
            "steps": (partial(_replay, spec, learner, fragments), STEPS),
            "environments": (partial(_actor, spec, learner), spec.actors.envs),
            "prompts": (partial(_cache, caches, spec.actors.envs), PROMPTS),
        }
        return {name: _grown(sized, size, seconds) for name, (sized, size) in cases.items()}


def _grown(sized: Sized, base: int, seconds: float) -> list[dict[str, float]]:
    next(sized(base)[0])  # what is loaded once is no part of either
    made = {size: sized(size) for size in (base, FACTOR * base)}
    speeds = rates({size: made[size][0] for size in made}, seconds / 2, time.perf_counter)
    return [
        {"size": size, "microseconds": 1e6 / speeds[size], "bytes": made[size][1]} for size in made
    ]


def _replay(
    spec: RolloutSpec, learner: LearnerSettings, fragments: Sequence[Fragment], size: int
) -> tuple[Workload, int]:
    memory, held = with_bytes(lambda: full_memory(spec, learner, fragments, size))
    return _add_and_draw(memory, learner, fragments), held


def _add_and_draw(
    memory: Memory, learner: LearnerSettings, fragments: Sequence[Fragment]
) -> Workload:
    rng, owed = np.random.default_rng(0), 0.0
    for fragment in cycle(fragments):
        memory.add(0, fragment)
        owed += fragment.steps * learner.samples_per_insert
        while owed > 0:
            drawn = memory.batch(learner.batch_size, rng)
            if not drawn:
                break
            memory.replay.reprioritise(drawn[1], rng.random(learner.batch_size))
            owed -= learner.batch_size
        yield fragment.steps


def _actor(spec: RolloutSpec, learner: LearnerSettings, envs: int) -> tuple[Workload, int]:
    rollout, held = with_bytes(lambda: untrained_rollout(spec, learner, envs))
    fragments = iter(lambda: rollout.fragment(0.5, envs * spec.actors.fragment_length), None)
    return (each.steps for each in fragments), held


def _cache(stack: ExitStack, batch: int, size: int) -> tuple[Workload, int]:
    """Fills a private cache, and returns a look-up workload and Redis's or the file's size."""
    settings = CacheSettings(dir=stack.enter_context(tempfile.TemporaryDirectory()))
    keys = [hashlib.sha256(str(number).encode()).hexdigest() for number in range(size)]
    path = cache_file(settings)
    SqliteCache(str(path)).put(dict.fromkeys(keys, ENTRY))
    address = stack.enter_context(provide_cache(settings))
    held = path.stat().st_size
    if address.location != str(path):
        with redis.Redis.from_url(address.location) as server:
            held = server.info("memory")["used_memory"]
    return _look_up(address.open(), keys, batch), held


def _look_up(cache: GoalCache, keys: Sequence[str], batch: int) -> Workload:
    rng = np.random.default_rng(0)
    while True:
        yield len(cache.get([keys[each] for each in rng.integers(len(keys), size=batch)]))
