"""Steps per CPU-second of random play, resets included."""

from importlib.util import find_spec

import crafter
import numpy as np

from actors.envs.batched import world_seeds
from ellm.benchmarks.meters import Workload, rates
from ellm.envs.crafter.engine import create_engine

RATIOS = {"ratio": "fast / crafter", "ratio_to_craftax": "fast / craftax"}
WORLDS = 64
CRAFTAX_WORLDS = 256
CRAFTAX_STEPS = 4
"""Steps per burst. JAX may recompile at the second, which the untimed burst must include."""


def compare_engines(seconds: float) -> dict[str, float]:
    """Times the fast engine against `crafter`, and against Craftax-Classic if it is installed."""
    workloads = {"crafter": _play_crafter(), "fast": _play_fast()}
    if find_spec("craftax"):
        workloads["craftax"] = _play_craftax()
    found = rates(workloads, seconds)
    if "craftax" in found:
        found["ratio_to_craftax"] = found["fast"] / found["craftax"]
    return found | {"ratio": found["fast"] / found["crafter"]}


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
    worlds = ended = np.arange(WORLDS)
    while True:
        steps = 10_000 // WORLDS
        for _ in range(steps):
            if len(ended):
                engine.reset(ended, world_seeds(rng, len(ended)))
            engine.step(worlds, rng.integers(len(engine.action_names), size=WORLDS))
            ended = np.flatnonzero(engine.status["terminated"] | engine.status["truncated"])
        yield steps * WORLDS


def _play_craftax() -> Workload:
    """Plays Craftax on the CPU without auto-reset, which would make a world at every step."""
    import jax

    jax.config.update("jax_platforms", "cpu")
    from craftax.craftax_env import make_craftax_env_from_name

    env = make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)
    rng, actions = np.random.default_rng(0), env.action_space(env.default_params).n

    def keys() -> object:
        return rng.integers(2**32, size=(CRAFTAX_WORLDS, 2), dtype=np.uint32)

    step = jax.jit(jax.vmap(env.step))
    _, states = jax.jit(jax.vmap(env.reset))(keys())
    while True:
        for _ in range(CRAFTAX_STEPS):
            outcome = step(keys(), states, rng.integers(actions, size=CRAFTAX_WORLDS))
            states = jax.block_until_ready(outcome)[1]
        yield CRAFTAX_STEPS * CRAFTAX_WORLDS
