"""The value of each action under an order: a single goal, to be achieved as soon as possible.

All orders are learned at once from every transition, whatever the agent was trying to do.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, one_hot

NO_FLAG = -1
RANK = 16
"""Actions have embeddings of this size, which all orders share."""
ADVANTAGE_SCALE = 0.3
FIRST_LOG_ODDS = -4.0
"""At first, every goal is taken to be far away."""


class OrderHeads(nn.Module):
    """A head for each goal. Its value is the discount to the power of the steps that are left.

    It gives that as log-odds, in which one step more or less shows even when the goal is far.
    """

    flags: torch.Tensor
    """The deed that each head is for, as its place in the `matches` input."""
    able: torch.Tensor

    def __init__(
        self, count: int, caption_actions: Sequence[int | None], action_count: int, width: int
    ) -> None:
        super().__init__()
        outputs = nn.Linear(width, count * (RANK + 2))
        outputs.bias.data[RANK + 1 :: RANK + 2] = FIRST_LOG_ODDS
        self.trunk = nn.Sequential(
            *(nn.LayerNorm(width), nn.ReLU(inplace=True), nn.Linear(width, width)),
            *(nn.LayerNorm(width), nn.ReLU(inplace=True)),
            outputs,
        )
        self.actions = nn.Parameter(torch.randn(RANK, action_count) * RANK**-0.5)
        self.register_buffer("flags", torch.full([count], NO_FLAG))
        able = [[float(e == action) for action in range(action_count)] for e in caption_actions]
        self.register_buffer("able", torch.tensor(able), persistent=False)

    def add(self, flags: Sequence[int]) -> list[int]:
        """Gives a head to each flag that has none. Returns those for which none is left."""
        known = [each for each in self.flags.tolist() if each != NO_FLAG]
        known += [each for each in flags if each not in known]
        self.flags[: len(known)] = torch.tensor(known[: len(self.flags)])
        return known[len(self.flags) :]

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Returns what `log_odds` needs of each state, as `[heads, batch, RANK + 2]`."""
        return self.trunk(features).unflatten(1, (len(self.flags), RANK + 2)).transpose(0, 1)

    def log_odds(self, outputs: torch.Tensor, actions: torch.Tensor | None = None) -> torch.Tensor:
        """Returns log-odds as `[heads, batch, actions]`, or as `[heads, batch]` given `actions`."""
        shared = self._embeddings
        able = self.able[self.flags]  # so that the action which does the deed is soon learned
        if actions is None:
            rows = [shared.expand(len(able), -1, -1), able[:, None], torch.ones_like(able)[:, None]]
            return outputs @ torch.cat(rows, 1)
        if shared.is_cuda:  # where a product is cheap, and the gradient of an index is not
            chosen = one_hot(actions, shared.shape[1]).float() @ shared.T
        else:
            chosen = shared.T.index_select(0, actions.flatten()).unflatten(0, actions.shape)
        advantage = (outputs[..., :RANK] * chosen).sum(2)
        gain = outputs[..., RANK] * able.gather(1, actions.expand(len(able), -1))
        return advantage + gain + outputs[..., RANK + 1]

    def values(self, inputs: Mapping[str, torch.Tensor], otherwise: torch.Tensor) -> torch.Tensor:
        """Returns the action values for each row's nearest order, or `otherwise` if it has none."""
        asked = inputs["orders"][:, self.flags] * (self.flags != NO_FLAG)
        outputs = self(inputs["for_orders"])
        nearest = torch.where(asked.T > 0, outputs[..., RANK + 1], -torch.inf).argmax(0)
        own = outputs.gather(0, nearest[None, :, None].expand(1, -1, RANK + 2))[0]
        advantage, gain, value = own.split([RANK, 1, 1], 1)
        log_odds = advantage @ self._embeddings + gain * self.able[self.flags[nearest]] + value
        if "outputs" in inputs:
            log_odds = log_odds.gather(1, inputs["outputs"])
        return torch.where(asked.amax(1, keepdim=True) > 0, log_odds.sigmoid(), otherwise)

    @property
    def _embeddings(self) -> torch.Tensor:
        return ADVANTAGE_SCALE * (self.actions - self.actions.mean(1, keepdim=True))


def _allowed(log_odds: torch.Tensor, states: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """Takes the masked actions out of log-odds, whose actions are those of the turned view."""
    if "action_mask" not in states:
        return log_odds
    mask = states["action_mask"]
    if "outputs" in states:
        mask = torch.zeros_like(mask).scatter(1, states["outputs"], mask)
    return log_odds.masked_fill(~mask, -torch.inf)


def best_actions(heads: Any, states: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """Returns the best action under each order, as `[heads, batch]`."""
    log_odds = _allowed(heads.log_odds(heads(states["for_orders"])), states)
    # On a CPU, NumPy's is several times as fast.
    return torch.from_numpy(log_odds.numpy().argmax(2)) if log_odds.is_cpu else log_odds.argmax(2)


def order_targets(
    heads: Sequence[Any],
    states: Mapping[str, torch.Tensor],
    actions: torch.Tensor | None,
    batch: Mapping[str, Any],
) -> torch.Tensor:
    """Returns targets as `[heads, batch]`, from the next states' `actions` or else their best.

    An order pays 1 when it is achieved, and ends there. Only the online heads know the newest.
    """
    online, target = heads
    log_odds = target.log_odds(target(states["for_orders"]), actions)
    later = (_allowed(log_odds, states).amax(2) if actions is None else log_odds).sigmoid()
    later *= batch["order_discounts"]
    achieved = batch["deeds"] == online.flags[:, None, None]
    return torch.maximum(later, (achieved * batch["deed_discounts"]).amax(2))


def order_losses(
    heads: Any,
    states: Mapping[str, torch.Tensor],
    actions: torch.Tensor,
    targets: torch.Tensor,
    gap: float,
) -> torch.Tensor:
    """Returns each transition's loss, summed over the orders."""
    outputs = heads(states["for_orders"])
    log_odds = heads.log_odds(outputs, actions)
    if gap:  # as a ratio, since values near 0 matter as much as those near 1
        with torch.no_grad():
            best = _allowed(heads.log_odds(outputs), states).amax(2)
            targets = targets * (gap * (logsigmoid(log_odds) - logsigmoid(best))).exp()
    losses = binary_cross_entropy_with_logits(log_odds, targets, reduction="none")
    return (losses * (heads.flags[:, None] != NO_FLAG)).sum(0)
