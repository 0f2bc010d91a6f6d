"""Measures the engines in CPU time, in alternating rounds so that both meet the same machine."""

import time
from collections.abc import Iterator

import crafter
import numpy as np

from actors.envs.base import CaptionedEnvs
from actors.envs.crafter.engine import create_engine
from actors.envs.registry import create_envs
from actors.settings import EnvSettings

ROUNDS = 5
WORLDS = 64

Workload = Iterator[int]
"""Plays for a while, resets included, and yields the number of steps that it took."""


def compare_engines(seconds: float) -> dict[str, float]:
    workloads = {"crafter": _play_crafter(), "fast": _play_fast()}
    steps, spent = dict.fromkeys(workloads, 0), dict.fromkeys(workloads, 0.0)
    for workload in workloads.values():
        next(workload)  # compilation is not timed
    for _ in range(ROUNDS):
        for name, workload in workloads.items():
            start = time.process_time()
            while (elapsed := time.process_time() - start) < seconds / ROUNDS:
                steps[name] += next(workload)
            spent[name] += elapsed
    rates = {name: steps[name] / spent[name] for name in workloads}
    return rates | {"ratio": rates["fast"] / rates["crafter"]}


def time_simulator(settings: EnvSettings, seconds: float) -> float:
    """Steps per CPU-second of random play as an actor has it: observed, captioned and reset."""
    workload = _play_captioned(create_envs(settings, WORLDS))
    next(workload)
    steps, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < seconds:
        steps += next(workload)
    return steps / elapsed


def _play_captioned(envs: CaptionedEnvs) -> Workload:
    rng, everyone = np.random.default_rng(0), np.arange(envs.count)
    ended = everyone
    while True:
        envs.reset(ended, rng.integers(2**63, size=len(ended)))
        envs.observe(everyone)
        envs.captions_for_llm(everyone)
        step = envs.step(everyone, rng.integers(envs.action_count, size=envs.count))
        ended = np.flatnonzero(step.terminated | step.truncated)
        yield envs.count


def _play_crafter() -> Workload:
    env, rng = crafter.Env(seed=0), np.random.default_rng(0)
    while True:
        env.reset()
        steps, done = 0, False
        while not done:
            done = env.step(rng.integers(len(env.action_names)))[2]
            steps += 1
        yield steps


def _play_fast() -> Workload:
    engine, rng = create_engine("fast", WORLDS, "stock"), np.random.default_rng(0)
    worlds = np.arange(WORLDS)
    engine.reset(worlds, rng.integers(2**63, size=WORLDS))
    while True:
        steps = 0
        while steps < 10_000:
            engine.step(worlds, rng.integers(len(engine.action_names), size=WORLDS))
            steps += WORLDS
            if len(
                ended := np.flatnonzero(engine.status["terminated"] | engine.status["truncated"])
            ):
                engine.reset(ended, rng.integers(2**63, size=len(ended)))
        yield steps
