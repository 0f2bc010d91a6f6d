"""RLlib as the trainer uses it: as a DQN with Ray actors, or with the same parts in one process."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from gymnasium.spaces import Discrete
from ray.rllib.algorithms.dqn import DQN, DQNConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.util.debug import log_once

from learner.dqn.orders.learning import with_practice
from learner.plan import Plan, network_spec
from learner.rllib.learner import QLearner
from learner.rllib.module import QModule
from learner.rllib.runner import GoalRunner, Shared
from learner.rllib.sampling import LocalSampler, RemoteSampler
from learner.settings import GRAD_CLIP


class FolderlessDQN(DQN):
    def _setup_logdir(self) -> None:
        """Uses the working folder, since Tune would make one in the user's home."""
        self._logdir = os.getcwd()


class ELLM(FolderlessDQN):
    """RLlib's DQN, fed by goal-loop actors through a compact replay."""

    step_trainer: Callable[[], None]

    def setup(self, config: Any) -> None:
        super().setup(config)
        plan: Plan = self.config.env_config["plan"].value
        actors = plan.rollout.actors
        self.sampler = RemoteSampler(
            self.env_runner_group._worker_manager.actors(),
            self._create_runner,
            actors.envs * actors.fragment_length,
            plan.patience,
        )

    def training_step(self) -> None:
        self.step_trainer()

    def cleanup(self) -> None:
        """Ends the actors itself, since RLlib would wait for ever for one that is down."""
        self.sampler.close()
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
def start_dqn(
    plan: Plan, step: Callable[[], None], serial: bool
) -> Iterator[tuple[QLearner, LocalSampler | RemoteSampler, Callable[[], object]]]:
    """Yields the learner, the sampler, and a function that makes one training step with `step`."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(plan.learner.threads)
        # RLlib's seeding turns this on, for the whole of what may be the user's process.
        stack.callback(
            torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled()
        )
        config = _configure(plan)
        if serial:  # an RLlib `Algorithm` starts Ray even when it has no actors
            runner = GoalRunner(config=config, worker_index=0)
            stack.callback(runner.stop)
            learners = config.build_learner_group(spaces=runner.get_spaces())
            yield _only(learners), LocalSampler(runner), step
            return
        log_once("DQN_on_new_api_stack")  # uses up a notice that our users can do nothing about
        logging.getLogger("ray.tune.trainable.trainable").setLevel(logging.WARNING)  # and another
        algorithm = ELLM(config)
        stack.callback(algorithm.stop)
        algorithm.step_trainer = step
        yield _only(algorithm.learner_group), algorithm.sampler, algorithm.train


def _only(learner_group: Any) -> QLearner:
    [result] = learner_group.foreach_learner(lambda learner: learner)
    return result.get()


def _configure(plan: Plan) -> Any:
    settings = plan.learner
    spec = with_practice(plan.rollout, settings)
    envs = spec.description
    network = network_spec(spec, settings)
    # An instructed network does not act by the values that it learns, so one pass cannot do both.
    loss = {"gap": settings.gap, "double": settings.double or bool(network.instructed)}
    model = {"network": network, "loss": loss}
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
        .rl_module(rl_module_spec=RLModuleSpec(QModule, model_config=model))
        .training(
            lr=settings.lr,
            grad_clip=GRAD_CLIP,
            replay_buffer_config={"type": "EpisodeReplayBuffer", "no_local_replay_buffer": True},
        )
        .learners(
            learner_class=QLearner,
            num_gpus_per_learner=0,  # RLlib would ask Ray for the device, and so start it
            learner_config_dict={"target_every": settings.target_every, "gpus": settings.gpus},
        )
        .reporting(min_sample_timesteps_per_iteration=0)
        .debugging(seed=plan.seed, log_sys_usage=False, log_level="ERROR")
    )
    config._dont_auto_sync_env_runner_states = True
    return config
