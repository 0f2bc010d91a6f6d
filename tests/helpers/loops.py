"""Goal loops and trainers in this process, without any model."""

from contextlib import closing

import numpy as np
import torch

from actors.envs.registry import describe_env, load_environment
from actors.envs.settings import EnvSettings
from actors.rollout import Rollout
from actors.settings import ActorSettings, PolicySettings
from actors.spec import RolloutSpec
from ellm.cluster.local_ray import loopback_only
from ellm.envs.crafter.actions import PAPER_ACTIONS
from learner.plan import Plan
from learner.settings import BonusSettings, LearnerSettings
from learner.trainer import Trainer
from reward_service.settings import RewardSettings
from tests.helpers.fakes import FakeSimilarity

EVERYONE = np.arange(8)
PLAIN_DQN = {"lr": 5e-4, "gap": 0, "double": True, "blocks": 0, "grid": False, "target_every": 250}
PLAIN_DQN |= {"epsilon_final": 0.05, "epsilon_fraction": 0.2, "epsilon_goals": 0}
CRAFTER = load_environment(EnvSettings())


def paper_reward(**changes):
    return RewardSettings(**{"rarity": 0, "repeats": 0} | changes)


def spec(method, **changes):
    """With the paper's reward, and its loose success."""
    env = changes.pop("env", None) or EnvSettings(success="loose")
    fields = {"actors": ActorSettings(envs=8), "policy": PolicySettings(), "reward": paper_reward()}
    fields |= {"threshold": 0.99, "similarity": FakeSimilarity(), "llm": None} | changes
    return RolloutSpec(method=method, env=env, description=describe_env(env), **fields)


def rollout(method="everything", q=None, seed=0, unseen=False, **changes):
    seed = np.random.SeedSequence(seed)
    return Rollout(spec(method, **changes), q, 8, seed, unseen_worlds=unseen)


def always(action):
    row = torch.eye(len(PAPER_ACTIONS))[PAPER_ACTIONS.index(action)]
    return lambda inputs: row.expand(len(inputs["observations"]), -1)


def trained(steps, seed=0, rollout=None, bonus="none", initial=None, **learner):
    small = {"replay_size": 1000, "learning_starts": 100, "batch_size": 32, "width": 32}
    settings = LearnerSettings(**PLAIN_DQN | small | learner)
    bonus = BonusSettings(name=bonus)
    plan = Plan(rollout or spec("oracle"), settings, steps, seed, 60, bonus, initial)
    with loopback_only(), closing(Trainer(plan, serial=True)) as trainer:
        while not trainer.done:
            trainer._train()
    return trainer
