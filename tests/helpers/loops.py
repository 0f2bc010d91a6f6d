"""Goal loops and trainers in this process, without any model."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import torch

from actors.envs.crafter.actions import PAPER_ACTIONS
from actors.envs.registry import AllEnvSettings, load_environment
from actors.rollout import Rollout, RolloutSpec
from actors.settings import ActorSettings, PolicySettings
from ellm.cluster.local_ray import loopback_only
from learner.plan import Plan
from learner.settings import BonusSettings, LearnerSettings
from learner.trainer import Trainer
from tests.helpers.fakes import FakeSimilarity

EVERYONE = np.arange(8)
CRAFTER = load_environment(AllEnvSettings())


def spec(method, **changes):
    parts = AllEnvSettings(), ActorSettings(envs=8), PolicySettings(), 0.99, FakeSimilarity(), None
    return replace(RolloutSpec(method, *parts), **changes)


def rollout(method="everything", q=None, seed=0, unseen=False, **changes):
    seed = np.random.SeedSequence(seed)
    return Rollout(spec(method, **changes), q, 8, seed, unseen_worlds=unseen)


def always(action):
    row = torch.eye(len(PAPER_ACTIONS))[PAPER_ACTIONS.index(action)]
    return lambda inputs: row.expand(len(inputs["observations"]), -1)


def trained(steps, seed=0, rollout=None, bonus="none", initial=None, **learner):
    small = {"replay_size": 1000, "learning_starts": 100, "batch_size": 32, "width": 32}
    settings = LearnerSettings(**small | {"samples_per_insert": 4} | learner)
    bonus = BonusSettings(name=bonus)
    plan = Plan(rollout or spec("oracle"), settings, steps, seed, 60, bonus, initial)
    with loopback_only(), closing(Trainer(plan, serial=True)) as trainer:
        while not trainer.done:
            trainer._train()
    return trainer
