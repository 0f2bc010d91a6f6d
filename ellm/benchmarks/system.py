"""Steps per second of the whole system, of other libraries, and of torch's updates alone."""

import copy
import time
from contextlib import closing
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.core import ALL_MODULES

from ellm.benchmarks import stable_baselines
from ellm.benchmarks.experience import RECORDED_STEPS, full_memory, record
from ellm.benchmarks.meters import Workload, rates
from ellm.benchmarks.stock import stock_config
from ellm.config.loading import merge_settings
from ellm.config.settings import Settings
from ellm.run.services import rollout_services
from learner.dqn.loss import dqn_loss
from learner.plan import Plan, network_spec
from learner.rllib.algorithm import FolderlessDQN
from learner.settings import GRAD_CLIP
from learner.trainer import Trainer

ENDLESS = 10**12


def compare_systems(settings: Settings, seconds: float) -> dict[str, float]:
    """Measures the steps per second of each system on the CPU, as late in a run.

    Steps are derived from updates, by the replay ratio. Stable-Baselines3 takes part if it is
    installed.
    """
    late = {"learner.epsilon_initial": settings.learner.epsilon_final}
    settings = merge_settings(settings, overrides=late | {"learner.gpus": 0, "serial": False})
    with rollout_services(settings) as services:
        patience = settings.cluster.patience_seconds
        plan = Plan(services.spec, settings.learner, ENDLESS, settings.seed, patience)
        with closing(Trainer(plan, serial=False)) as ours:
            stock = FolderlessDQN(stock_config(plan))
            try:
                systems = {"ellm": _ours(ours, plan), "rllib": _stock(stock), "torch": _bare(plan)}
                per_step = settings.learner.samples_per_insert
                systems = {name: (e / per_step for e in each) for name, each in systems.items()}
                if find_spec("stable_baselines3"):
                    systems["sb3_dqn"] = stable_baselines.dqn(plan)
                    systems["sb3_ppo"] = stable_baselines.ppo(plan)
                speeds = rates(systems, seconds, time.perf_counter)
            finally:
                stock.stop()
    return speeds | {
        "share_of_torch" if name == "torch" else f"ratio_to_{name}": speeds["ellm"] / speeds[name]
        for name in speeds
        if name != "ellm"
    }


def _ours(learner: Trainer, plan: Plan) -> Workload:
    done = 0
    while True:
        updates = learner.advance().progress.updates - done
        if updates:
            done += updates
            yield updates * plan.learner.batch_size


def _stock(algorithm: Any) -> Workload:
    done = 0
    while True:
        totals = algorithm.train().get("learners", {}).get(ALL_MODULES, {})
        samples = totals.get("num_module_steps_trained_lifetime", 0) - done
        if samples:
            done += samples
            yield samples


def _bare(plan: Plan) -> Workload:
    """Repeats the learner's update on one fixed batch, with no actors and no replay."""
    spec, settings = plan.rollout, plan.learner
    memory = full_memory(spec, settings, record(spec, settings), RECORDED_STEPS)
    drawn = memory.batch(settings.batch_size, np.random.default_rng(0))
    assert drawn is not None
    batch = tree.map_structure(torch.as_tensor, drawn[0])
    online = network_spec(spec, settings).build()
    target, parameters = copy.deepcopy(online), list(online.parameters())
    adam = torch.optim.Adam(parameters, lr=settings.lr, fused=True)
    while True:
        adam.zero_grad()
        dqn_loss(online, target, batch, settings.gap, settings.double)["loss"].backward()
        torch.nn.utils.clip_grad_norm_(parameters, GRAD_CLIP, foreach=True)
        adam.step()
        yield settings.batch_size
