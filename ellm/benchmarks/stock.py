"""RLlib's DQN as it comes, with our environment, network, batch and replay ratio."""

from typing import Any

import gymnasium
import torch
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.dqn.dqn_learner import QF_PREDS
from ray.rllib.algorithms.dqn.torch.default_dqn_torch_rl_module import DefaultDQNTorchRLModule
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils.schedules.scheduler import Scheduler

from actors.envs.registry import load_environment
from actors.envs.settings import EnvSettings
from learner.dqn.network import Network
from learner.plan import Plan, network_spec
from learner.rllib.module import OnlineAndTarget
from learner.settings import IMPORTANCE_EXPONENT


class StockEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(load_environment(EnvSettings(**config)).make())


class StockModule(OnlineAndTarget, DefaultDQNTorchRLModule):
    """Our Q-network as an RLlib module. There are no goals, so its text inputs are zeros."""

    def setup(self) -> None:
        self.uses_double_q, self.num_atoms = True, 1
        self.epsilon_schedule = Scheduler(
            fixed_value_or_schedule=self.model_config["epsilon"], framework="torch"
        )
        self.online = self.model_config["network"].build()

    def get_initial_state(self) -> dict[str, Any]:
        return {}

    def compute_q_values(self, batch: dict[str, Any]) -> dict[str, Any]:
        return self._values(self.online, batch[Columns.OBS])

    def forward_target(self, batch: dict[str, Any]) -> dict[str, Any]:
        return self._values(self.target, batch[Columns.OBS])

    def _values(self, network: Network, seen: torch.Tensor) -> dict[str, Any]:
        texts = {
            name: torch.zeros(len(seen), size) for name, size in network.spec.text_inputs.items()
        }
        return {QF_PREDS: network({"observations": seen, **texts})}


def stock_config(plan: Plan) -> Any:
    spec, learner, actors = plan.rollout, plan.learner, plan.rollout.actors
    return (
        DQNConfig()
        .environment(StockEnv, env_config=spec.env.model_dump())
        .env_runners(
            num_env_runners=actors.count,
            num_cpus_per_env_runner=0,
            num_envs_per_env_runner=actors.envs,
            rollout_fragment_length=actors.fragment_length,
        )
        .fault_tolerance(restart_failed_env_runners=False)
        .rl_module(
            rl_module_spec=RLModuleSpec(StockModule),
            model_config={"network": network_spec(spec, learner)},
        )
        .training(
            lr=learner.lr,
            gamma=learner.gamma,
            n_step=learner.n_step,
            epsilon=learner.epsilon_final,
            train_batch_size_per_learner=learner.batch_size,
            # RLlib counts a runner in the driver, which takes no steps.
            training_intensity=learner.samples_per_insert * actors.count / (actors.count + 1),
            num_steps_sampled_before_learning_starts=learner.learning_starts,
            target_network_update_freq=round(
                learner.target_every * learner.batch_size / learner.samples_per_insert
            ),
            replay_buffer_config={
                "type": "PrioritizedEpisodeReplayBuffer",
                "capacity": learner.replay_size,
                "alpha": learner.priority_exponent,
                "beta": IMPORTANCE_EXPONENT,
            },
        )
        .reporting(min_time_s_per_iteration=0, min_sample_timesteps_per_iteration=0)
        .debugging(seed=plan.seed, log_sys_usage=False, log_level="ERROR")
    )
