"""The dueling Q-network."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import nn
from torch.nn.functional import linear

from actors.envs.grid_view import GridView
from learner.dqn.encoders import FlagLinear, flags_in_use
from learner.dqn.grid import GridEncoder, MoveHead
from learner.dqn.network import Inputs, Network, NetworkSpec, outputs_of
from learner.dqn.orders.heads import OrderHeads, best_actions, order_losses, order_targets
from learner.dqn.tile_grid import TileGridEncoder

ADVANTAGE_SCALE = 0.2
"""Adam moves a rarely taken action's weights as fast as any other's. Unscaled, the noise in over
a hundred useless actions' values drowns the small advantage of a step in the right direction."""


class DuelingNetwork(Network):
    static = True

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        width, action_count, caption_actions = spec.width, spec.action_count, spec.caption_actions
        pixels = spec.frames or spec.colour
        self._encoder_name = "pixels" if pixels else "numbers" if spec.numbers else "symbols"
        self.move_head = None
        if spec.grid:
            view = GridView(**spec.grid)
            towers = 2 if spec.orders else 1
            encoder = TileGridEncoder if spec.colour else GridEncoder
            self.grid = encoder(view, spec.colour or spec.levels, action_count, towers * width)
            self.move_head = MoveHead(view, self.grid, width)
        else:
            self.add_module(self._encoder_name, spec.encoder())
        self.texts = nn.ModuleDict(
            {
                name: nn.Sequential(
                    nn.Linear(size, spec.text_width), nn.Linear(spec.text_width, width)
                )
                for name, size in spec.embedding_inputs.items()
            }
        )
        self.first_norm = nn.LayerNorm(width)
        self.hidden = nn.Linear(width, width)
        self.second_norm = nn.LayerNorm(width)
        self.blocks = nn.Sequential(*(ResidualBlock(width) for _ in range(spec.blocks)))
        self.value = nn.Linear(width, 1)
        self.advantage = nn.Linear(width, action_count)
        self.goal_head = GoalHead(caption_actions, action_count, width) if caption_actions else None
        if caption_actions:
            self.texts["matches"] = FlagLinear(len(caption_actions), width)
        if spec.orders:
            self.orders = OrderHeads(spec.orders, caption_actions, action_count, width)

    def clear_values(self) -> None:
        pulls = self.move_head and self.move_head.pulls
        for layer in filter(None, (self.value, self.advantage, self.goal_head, pulls)):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def encoded(self, inputs: Inputs) -> Inputs:
        if "encoded" in inputs:
            return inputs
        if self.spec.grid:
            found = self.grid(inputs["observations"])
            own, other = found["encoded"].tensor_split([self.spec.width], 1)
            # Features shared with the orders would slow its learning of the goals' values.
            return {**inputs, **found, "encoded": self.blocks(own), "for_orders": other}
        features = self.blocks(getattr(self, self._encoder_name)(inputs["observations"]))
        return {**inputs, "encoded": features, "for_orders": features}

    def value_of(self, inputs: Inputs, actions: torch.Tensor) -> torch.Tensor:
        return self(inputs, actions).squeeze(1)

    def side_targets(
        self, target: Self, batch: Mapping[str, Any], valued: Inputs, chosen: Inputs | None
    ) -> dict[str, torch.Tensor] | None:
        targets = {}
        if "deeds" in batch:
            actions = None if chosen is None else best_actions(self.orders, chosen)
            targets["orders"] = order_targets((self.orders, target.orders), valued, actions, batch)
        if "arrivals" in batch:
            targets |= {"agent": valued["agent"], "arrivals": batch["arrivals"]}
        return targets or None

    def side_losses(
        self, states: Inputs, actions: torch.Tensor, targets: Inputs, gap: float
    ) -> torch.Tensor:
        losses = []
        if "orders" in targets:
            taken = outputs_of(states, actions)
            losses.append(order_losses(self.orders, states, taken, targets["orders"], gap))
        if "arrivals" in targets and isinstance(self.grid, TileGridEncoder):
            losses.append(self.grid.heading.losses(targets["agent"], targets["arrivals"]))
        return torch.stack(losses).sum(0)

    def forward(self, inputs: Inputs, actions: torch.Tensor | None = None) -> torch.Tensor:
        inputs = self.encoded(inputs)
        features = inputs["encoded"]
        for name, layer in self.texts.items():
            features = features + layer(inputs[name])
        features = self.second_norm(self.hidden(self.first_norm(features).relu_())).relu_()

        # Value and advantages are both linear in the features, so one layer gives their sum.
        weight, bias = (
            value + ADVANTAGE_SCALE * (advantage - advantage.mean(0))
            for value, advantage in zip(
                self.value.parameters(), self.advantage.parameters(), strict=True
            )
        )
        if self.move_head:
            chosen = inputs["outputs"] if actions is None else outputs_of(inputs, actions)[:, None]
            values = self.move_head(features, inputs, linear(features, weight, bias))
            values = values.gather(1, chosen)
        else:
            values = _outputs(features, weight, bias, actions)
        if self.goal_head:
            values = self.goal_head(features, inputs["matches"], actions, values)
        if "orders" in inputs and self.spec.orders:
            return self.orders.values(inputs, values)
        return values


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.LayerNorm(width), nn.ReLU(inplace=True), nn.Linear(width, width)),
            *(nn.LayerNorm(width), nn.ReLU(inplace=True), nn.Linear(width, width)),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.layers(features)


class GoalHead(nn.Module):
    """Adds what an action gains from being able to achieve a current goal.

    Part of that is learned per action. Part is common to all, and so carries over to goals
    that the agent has never achieved.
    """

    routes: torch.Tensor | None

    def __init__(
        self, caption_actions: Sequence[int | None], action_count: int, width: int
    ) -> None:
        super().__init__()
        self.own = nn.Linear(width, action_count)
        self.common = nn.Linear(width, 1)
        actions = range(action_count)
        routes = torch.tensor(
            [[float(each == action) for action in actions] for each in caption_actions]
        )
        one_to_one = list(caption_actions) == list(actions)
        self.register_buffer("routes", None if one_to_one else routes, persistent=False)

    def forward(
        self,
        features: torch.Tensor,
        matches: torch.Tensor,
        actions: torch.Tensor | None,
        values: torch.Tensor,
    ) -> torch.Tensor:
        """Returns `values` plus the gain of each action that could achieve a goal."""
        able = matches if self.routes is None else (matches @ self.routes).clamp(max=1)
        weight = self.own.weight + ADVANTAGE_SCALE * self.common.weight
        bias = self.own.bias + ADVANTAGE_SCALE * self.common.bias
        used = flags_in_use(able) if actions is None else None
        if used is not None:
            gains = able.index_select(1, used) * linear(features, weight[used], bias[used])
            return values.index_add(1, used, gains)
        if actions is not None:
            able = able.gather(1, actions[:, None])
        return values + able * _outputs(features, weight, bias, actions)


def _outputs(
    features: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, chosen: torch.Tensor | None
) -> torch.Tensor:
    """Applies a linear layer, and returns all its outputs or only each row's `chosen` one."""
    if chosen is None:
        return linear(features, weight, bias)
    products = torch.linalg.vecdot(features, weight.index_select(0, chosen))
    return (products + bias.index_select(0, chosen))[:, None]
