"""Steps per second of training with a slow simulator, against the numbers of actors and envs."""

import time
from contextlib import closing
from dataclasses import replace

from ellm.benchmarks.meters import Workload, rates
from ellm.benchmarks.system import ENDLESS
from ellm.config.parts import load_settings
from ellm.run.pinning import pin_models
from ellm.run.services import rollout_services
from learner.plan import Plan
from learner.trainer import Trainer

LAYOUTS = ((1, 1), (1, 16), (1, 64), (1, 128), (2, 64), (8, 16))
"""Each has a number of actors, and that of each actor's envs."""
SETTINGS = {
    "env.name": "ellm.benchmarks.waiting:Waiting",
    "method": "game",
    "learner.learning_starts": 0,
}


def measure_simulators(seconds: float) -> dict[str, float]:
    """Trains on Ray in each layout in turn, with the default learner and the game's reward."""
    settings = pin_models(load_settings(overrides=SETTINGS | {"actors.count": max(LAYOUTS)[0]}))
    patience = settings.cluster.patience_seconds
    speeds: dict[str, float] = {}
    with rollout_services(settings) as services:
        for count, envs in LAYOUTS:
            actors = settings.actors.model_copy(update={"count": count, "envs": envs})
            spec = replace(services.spec, actors=actors)
            plan = Plan(spec, settings.learner, ENDLESS, settings.seed, patience)
            with closing(Trainer(plan, serial=False)) as trainer:
                workload = {f"{count} x {envs} envs": _steps(trainer, count)}
                speeds |= rates(workload, seconds, time.perf_counter)
    return speeds


def _steps(trainer: Trainer, actors: int) -> Workload:
    """Yields the steps of each round, from when every actor has started."""
    started: set[int] = set()
    while len(started) < actors:
        started.update(trainer.advance().activity.actor_steps)
    while True:
        yield trainer.advance().activity.actor_steps.total()
