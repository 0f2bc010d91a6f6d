"""The loss: double DQN on n-step returns, with importance weights and advantage learning."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import huber_loss

from learner.dqn.network import Network


def dqn_loss(
    online: Network, target: Network, batch: Mapping[str, Any], gap: float
) -> dict[str, torch.Tensor]:
    """The `loss`, with the batch's `td_errors` and its `q_mean`. `gap` is `learner.gap`."""
    states, actions, next_states = batch["obs"], batch["actions"].long(), batch["new_obs"]
    with torch.no_grad():
        best_next = online(next_states).max(1).indices
        wanted = batch["rewards"] + batch["discounts"] * target.value_of(next_states, best_next)
        if gap:
            values = target(states)
            wanted = wanted - gap * (values.amax(1) - values.gather(1, actions[:, None])[:, 0])
    q = online.value_of(states, actions)
    loss = (batch["weights"] * huber_loss(q, wanted, reduction="none")).mean()
    return {"loss": loss, "td_errors": wanted - q.detach(), "q_mean": q.detach().mean()}
