"""A single-file PPO in CleanRL's style, on a Gymnasium `VectorEnv`. From this folder:

python wrap_cleanrl_ppo.py
"""

import torch
from chores import Chores, Flat
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from torch import nn
from torch.distributions import Categorical

import ellm

ENVS, LENGTH, EPOCHS, GAMMA, LAMBDA, CLIP = 16, 32, 4, 0.99, 0.95, 0.2


def train(steps: int = 30_000, seed: int = 0, overrides: dict | None = None) -> float:
    torch.manual_seed(seed)
    envs = SyncVectorEnv([Flat] * ENVS, autoreset_mode=AutoresetMode.SAME_STEP)
    envs = ellm.wrap(envs, environment=Chores, overrides=overrides)  # the only line that is ELLM's
    places, choices = envs.single_observation_space.n, envs.single_action_space.n
    network = nn.Sequential(nn.Embedding(places, 64), nn.Tanh(), nn.Linear(64, choices + 1))
    adam = torch.optim.Adam(network.parameters(), 3e-3)

    def act(observations: torch.Tensor) -> tuple[Categorical, torch.Tensor]:
        output = network(observations)
        return Categorical(logits=output[..., 1:]), output[..., 0]

    observation = torch.as_tensor(envs.reset(seed=seed)[0])
    for _ in range(steps // (ENVS * LENGTH)):
        rollout, game_reward = [], 0.0
        with torch.no_grad():
            for _ in range(LENGTH):
                policy, value = act(observation)
                action = policy.sample()
                following, reward, terminated, truncated, info = envs.step(action.numpy())
                step = observation, action, policy.log_prob(action), value
                rollout.append((*step, torch.tensor(reward), torch.tensor(terminated | truncated)))
                observation = torch.as_tensor(following)
                game_reward += info["ellm"]["game_reward"].sum()  # only to report it
            columns = map(torch.stack, zip(*rollout, strict=True))
            seen, actions, log_probs, values, rewards, dones = columns
            advantages, advantage, later = torch.zeros_like(values), 0, act(observation)[1]
            for t in reversed(range(LENGTH)):
                error = rewards[t] + GAMMA * later * ~dones[t] - values[t]
                advantage = advantages[t] = error + GAMMA * LAMBDA * advantage * ~dones[t]
                later = values[t]

        for _ in range(EPOCHS):
            policy, new_values = act(seen)
            ratio = (policy.log_prob(actions) - log_probs).exp()
            gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
            value_error = (new_values - (values + advantages)) ** 2
            adam.zero_grad()
            (0.5 * value_error - gain - 0.01 * policy.entropy()).mean().backward()
            adam.step()
    envs.close()
    return game_reward / dones.sum().item()


if __name__ == "__main__":
    print(f"The game's own score, which it never saw, is {train():.2f} of 3.")
