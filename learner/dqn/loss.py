"""The loss: double DQN on n-step returns, with importance weights and advantage learning."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import huber_loss

from learner.dqn.network import Network
from learner.dqn.orders import order_losses, order_targets


@torch.no_grad()
def dqn_targets(
    online: Network, target: Network, batch: Mapping[str, Any], gap: float
) -> dict[str, torch.Tensor]:
    """What the batch's `values` should be, and those of its `orders`. `gap` is `learner.gap`."""
    choosing, valuing = online.encoded(batch["new_obs"]), target.encoded(batch["new_obs"])
    best_next = online(choosing).max(1).indices
    values = batch["rewards"] + batch["discounts"] * target.value_of(valuing, best_next)
    if gap:
        now = target(batch["obs"])
        values -= gap * (now.amax(1) - now.gather(1, batch["actions"].long()[:, None])[:, 0])
    if "deeds" not in batch:
        return {"values": values}
    features = choosing["encoded"], valuing["encoded"]
    heads = online.get_submodule("orders"), target.get_submodule("orders")
    return {"values": values, "orders": order_targets(heads, features, batch)}


def dqn_loss(
    online: Network, target: Network, batch: Mapping[str, Any], gap: float
) -> dict[str, torch.Tensor]:
    """The `loss`, with the batch's `td_errors` and its `q_mean`. A batch may bring `targets`."""
    targets = batch.get("targets") or dqn_targets(online, target, batch, gap)
    states, actions = online.encoded(batch["obs"]), batch["actions"].long()
    q = online.value_of(states, actions)
    losses = huber_loss(q, targets["values"], reduction="none")
    if "orders" in targets:
        heads = online.get_submodule("orders")
        losses = losses + order_losses(heads, states["encoded"], actions, targets["orders"], gap)
    loss = (batch["weights"] * losses).mean()
    return {"loss": loss, "td_errors": targets["values"] - q.detach(), "q_mean": q.detach().mean()}
