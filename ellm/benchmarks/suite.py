"""`ellm bench`: which parts an environment has, and measuring each."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from actors.envs.random_play import random_play
from actors.envs.registry import create_envs, envs_at_once
from ellm.benchmarks.llm import measure_llm
from ellm.benchmarks.meters import rates
from ellm.benchmarks.replay import replay_bytes
from ellm.benchmarks.scaling import measure_scaling
from ellm.benchmarks.simulators import measure_simulators
from ellm.benchmarks.system import compare_systems
from ellm.benchmarks.wrapper import measure_wrapper
from ellm.config.settings import Settings
from ellm.extensions import extension
from ellm.run.fit import check_fit
from ellm.run.pinning import pin_models
from ellm_common.errors import InputError

WORLDS = 64


def measure(
    settings: Settings, chosen: list[str] | None, seconds: float, servers: Sequence[str] = ()
) -> Iterator[tuple[str, Any]]:
    own = extension(settings.env.name, "bench:compare_engines")
    parts: dict[str, Callable[[Settings], Any]] = {
        "engine": lambda each: own(seconds) if own else _time_environment(each, seconds)
    }
    if own and settings.env.observation == "symbols":
        parts["system"] = partial(compare_systems, seconds=seconds)
        parts["replay"] = replay_bytes
        parts["scaling"] = partial(measure_scaling, seconds=seconds)
    parts["wrapper"] = partial(measure_wrapper, seconds=seconds)
    names = [*parts]
    parts["llm"] = partial(measure_llm, servers=servers, seconds=seconds)
    parts["simulators"] = lambda _: measure_simulators(seconds)
    if servers and "llm" not in (chosen or ()):
        raise InputError("--server goes with --only llm")
    refused = [part for part in chosen or [] if part not in parts]
    if refused:
        raise InputError(f"--only {refused[0]} needs the default env.name and env.observation")
    names = [part for part in parts if part in (chosen or names)]
    needs_models = not {"system", "replay", "scaling"}.isdisjoint(names)
    settings = pin_models(settings) if needs_models else check_fit(settings)
    return ((name, parts[name](settings)) for name in names)


def _time_environment(settings: Settings, seconds: float) -> dict[str, float]:
    """Times random play as an actor has it, with observations and captions."""
    count = envs_at_once(settings.env, WORLDS, settings.actors.envs)
    with closing(create_envs(settings.env, count)) as envs:
        play = random_play(envs, lambda each: (envs.observe(each), envs.captions_for_llm(each)))
        return rates({settings.env.name: (len(step.captions) for step in play)}, seconds)
