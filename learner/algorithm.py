"""Puts the trainer on RLlib: as a DQN with Ray actors, or with the same parts in one process."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from gymnasium.spaces import Box, Discrete
from ray.rllib.algorithms.dqn import DQN, DQNConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.util.debug import log_once

from actors.envs.registry import create_envs
from actors.rollout import RolloutSpec
from actors.runner import GoalRunner, Shared
from learner.learning import QLearner
from learner.module import QModule
from learner.sampling import LocalSampler, RemoteSampler
from learner.settings import LearnerSettings
from learner.trainer import Plan, Trainer


class FolderlessDQN(DQN):
    def _setup_logdir(self) -> None:
        """Tune would make a folder in the user's home."""
        self._logdir = os.getcwd()


class ELLM(FolderlessDQN):
    """RLlib's DQN, fed by goal-loop actors through a compact replay."""

    def setup(self, config: Any) -> None:
        super().setup(config)
        plan: Plan = self.config.env_config["plan"].value
        actors = plan.rollout.actors
        self._sampler = RemoteSampler(
            self.env_runner_group._worker_manager.actors(),
            self._create_runner,
            actors.envs * actors.fragment_length,
            plan.patience,
        )
        self.trainer = Trainer(plan, _only(self.learner_group), self._sampler)

    def training_step(self) -> None:
        self.trainer.step()

    def cleanup(self) -> None:
        """RLlib would ask each actor to stop, and wait for ever for one that is down."""
        self._sampler.close()
        self.env_runner_group._worker_manager.clear()
        super().cleanup()

    def _create_runner(self, number: int) -> Any:
        return self.env_runner_group._make_worker(
            env_creator=self.env_creator,
            validate_env=None,
            worker_index=number,
            num_workers=self.config.num_env_runners,
            recreated_worker=True,
            config=self.config,
        )


@contextmanager
def start_trainer(plan: Plan, *, serial: bool) -> Iterator[tuple[Trainer, Callable[[], object]]]:
    """The trainer, and the function that advances it."""
    config = _configure(plan)
    if serial:  # an RLlib `Algorithm` starts Ray even when it has no actors
        runner = GoalRunner(config=config, worker_index=0)
        learners = config.build_learner_group(spaces=runner.get_spaces())
        trainer = Trainer(plan, _only(learners), LocalSampler(runner))
        yield trainer, trainer.step
        return
    log_once("DQN_on_new_api_stack")  # uses up a notice that our users can do nothing about
    logging.getLogger("ray.tune.trainable.trainable").setLevel(logging.WARNING)  # nor about this
    algorithm = ELLM(config)
    try:
        yield algorithm.trainer, algorithm.train
    finally:
        algorithm.stop()


def _only(learner_group: Any) -> QLearner:
    [result] = learner_group.foreach_learner(lambda learner: learner)
    return result.get()


def network_arguments(spec: RolloutSpec, settings: LearnerSettings) -> dict[str, Any]:
    """Those of `QNetwork`."""
    envs = create_envs(spec.env, 1)
    space, policy = envs.observation_space, spec.conditioning.settings
    return {
        "levels": [] if isinstance(space, Box) else space.nvec.tolist(),
        "frames": [envs.history, *space.shape] if envs.history > 1 else [],
        "numbers": space.shape[0] if isinstance(space, Box) and envs.history == 1 else 0,
        "action_count": envs.action_count,
        "embedding_inputs": spec.conditioning.embedding_inputs,
        "caption_actions": list(envs.caption_actions) if policy.goal_matches else [],
        "ignored": list(envs.particulars) if policy.goal_pointer and not spec.task else [],
        "width": settings.width,
        "text_width": settings.text_width,
        "cnn_dtype": settings.cnn_dtype,
    }


def _configure(plan: Plan) -> Any:
    spec, settings = plan.rollout, plan.learner
    envs, network = create_envs(spec.env, 1), network_arguments(spec, settings)
    config = (
        DQNConfig()
        .environment(
            observation_space=envs.observation_space,
            action_space=Discrete(envs.action_count),
            env_config={"spec": Shared(spec), "plan": Shared(plan)},
        )
        .env_runners(
            env_runner_cls=GoalRunner,
            num_env_runners=spec.actors.count,
            num_cpus_per_env_runner=spec.actors.cpus,
            validate_env_runners_after_construction=False,
            create_local_env_runner=False,
            broadcast_env_runner_states=False,
            merge_env_runner_states=False,
        )
        .fault_tolerance(restart_failed_env_runners=False)
        .rl_module(rl_module_spec=RLModuleSpec(QModule, model_config={"network": network}))
        .training(
            lr=settings.lr,
            grad_clip=settings.grad_clip,
            replay_buffer_config={"type": "EpisodeReplayBuffer", "no_local_replay_buffer": True},
        )
        .learners(
            learner_class=QLearner,
            num_gpus_per_learner=int(settings.gpus > 0 and torch.cuda.is_available()),
            learner_config_dict={"target_every": settings.target_every, "gap": settings.gap},
        )
        .reporting(min_sample_timesteps_per_iteration=0)
        .debugging(seed=plan.seed, log_sys_usage=False, log_level="ERROR")
    )
    config._dont_auto_sync_env_runner_states = True
    return config
