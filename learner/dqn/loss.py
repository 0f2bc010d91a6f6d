"""The loss: DQN on n-step returns, with importance weights and advantage learning.

`gap` is `learner.gap`, and `double` is `learner.double`.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import huber_loss

from learner.dqn.network import Network


@torch.no_grad()
def dqn_targets(
    online: Network, target: Network, batch: Mapping[str, Any], gap: float, double: bool = True
) -> dict[str, torch.Tensor]:
    """Returns what the batch's `values` should be, and any `side` targets of the network's.

    Unless `double`, it makes a single pass, and leaves the gap to `dqn_loss`.
    """
    valuing = target.encoded(batch["new_obs"])
    chooser, choosing = (online, online.encoded(batch["new_obs"])) if double else (target, valuing)
    best = chooser.allowed_values(choosing).max(1)
    later = target.value_of(valuing, best.indices) if double else best.values
    values = batch["rewards"] + batch["discounts"] * later
    if gap and double:
        values -= gap * _regret(target.allowed_values(batch["obs"]), batch["actions"].long())
    side = online.side_targets(target, batch, valuing, choosing if double else None)
    return {"values": values} if side is None else {"values": values, "side": side}


def dqn_loss(
    online: Network, target: Network, batch: Mapping[str, Any], gap: float, double: bool = True
) -> dict[str, torch.Tensor]:
    """Returns the `loss`, `td_errors` and `q_mean` of a batch, which may bring its `targets`."""
    targets = batch.get("targets") or dqn_targets(online, target, batch, gap, double)
    states, actions = online.encoded(batch["obs"]), batch["actions"].long()
    if gap and not double:
        every = online.allowed_values(states)
        q = every.gather(1, actions[:, None])[:, 0]
        wanted = targets["values"] - gap * _regret(every.detach(), actions)
    else:
        q, wanted = online.value_of(states, actions), targets["values"]
    losses = huber_loss(q, wanted, reduction="none")
    if "side" in targets:
        losses = losses + online.side_losses(states, actions, targets["side"], gap)
    loss = (batch["weights"] * losses).mean()
    return {"loss": loss, "td_errors": wanted - q.detach(), "q_mean": q.detach().mean()}


def _regret(values: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    return values.amax(1) - values.gather(1, actions[:, None])[:, 0]
