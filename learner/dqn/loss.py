"""The loss: double DQN on n-step returns, with importance weights and advantage learning."""

import os
from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, huber_loss, logsigmoid

from learner.dqn.network import Network
from learner.dqn.orders import NO_FLAG

W = float(os.environ.get("X_W", 1))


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
    states = online.encoded(states)
    q = online.value_of(states, actions)
    losses = huber_loss(q, wanted, reduction="none")
    if "orders" in batch:
        losses = losses + W * order_losses(online, target, states, actions, batch["orders"], gap)
    loss = (batch["weights"] * losses).mean()
    return {"loss": loss, "td_errors": wanted - q.detach(), "q_mean": q.detach().mean()}


def order_losses(
    online: Any,
    target: Any,
    states: Mapping[str, torch.Tensor],
    actions: torch.Tensor,
    after: Mapping[str, torch.Tensor],
    gap: float,
) -> torch.Tensor:
    """For each transition, summed over the orders. One pays 1 when it is achieved, and ends."""
    heads, flags = online.orders, online.orders.flags[:, None]
    outputs = heads(states["encoded"])
    log_odds = heads.log_odds(outputs, actions)
    with torch.no_grad():
        ahead = heads.log_odds(heads(online.encoded(after)["encoded"]))
        if os.environ.get("X_NOTARGET"):
            values = ahead.amax(2)
        else:
            outputs_ahead = target.orders(target.encoded(after)["encoded"])
            values = target.orders.log_odds(outputs_ahead, ahead.max(2).indices)
        wanted = after["discounts"] * values.sigmoid()
        for k in reversed(range(after["deeds"].shape[1])):
            wanted = torch.where(after["deeds"][:, k] == flags, 0.97**k, wanted)
        gap = float(os.environ.get("X_GAP", gap))
        if gap:  # as a ratio, since values near 0 matter as much as those near 1
            best = heads.log_odds(outputs).amax(2)
            wanted = wanted * (gap * (logsigmoid(log_odds) - logsigmoid(best))).exp()
    losses = binary_cross_entropy_with_logits(log_odds, wanted, reduction="none")
    return (losses * (flags != NO_FLAG)).sum(0)
