"""Stable-Baselines3's DQN and PPO on our environment, with the game's reward and no goals."""

from typing import Any

from actors.envs.registry import load_environment
from ellm.benchmarks.meters import Workload
from learner.plan import Plan

PPO_ENVS, PPO_STEPS = 16, 128
"""Their product is the default rollout of Stable-Baselines3's PPO, 2,048 steps."""


def dqn(plan: Plan) -> Workload:
    """Trains Stable-Baselines3's DQN with our width, batch, replay ratio and number of envs."""
    from stable_baselines3 import DQN

    learner, envs = plan.learner, plan.rollout.actors.envs
    turns = plan.rollout.actors.fragment_length
    model = DQN(
        "MlpPolicy",
        _envs(plan, envs),
        buffer_size=learner.replay_size,
        learning_starts=0,
        batch_size=learner.batch_size,
        train_freq=turns,
        gradient_steps=round(envs * turns * learner.samples_per_insert / learner.batch_size),
        exploration_initial_eps=learner.epsilon_final,
        exploration_final_eps=learner.epsilon_final,
        policy_kwargs={"net_arch": [learner.width] * 2},
        device="cpu",
    )
    return _learning(model, envs * turns)


def ppo(plan: Plan) -> Workload:
    """Trains Stable-Baselines3's PPO with its own defaults, whose network is smaller than ours."""
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", _envs(plan, PPO_ENVS), n_steps=PPO_STEPS, device="cpu")
    return _learning(model, PPO_ENVS * PPO_STEPS)


def _envs(plan: Plan, count: int) -> Any:
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([load_environment(plan.rollout.env).make] * count)


def _learning(model: Any, steps: int) -> Workload:
    from stable_baselines3.common.logger import Logger

    model.set_logger(Logger(None, []))  # or each call would make a folder
    while True:
        before = model.num_timesteps
        model.learn(steps, reset_num_timesteps=False)
        yield model.num_timesteps - before
