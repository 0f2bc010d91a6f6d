"""The network of `--mode instructed`: a pretrained agent that keeps its skill while it learns."""

from dataclasses import replace

import torch

from learner.dqn.network import Inputs, Network, NetworkSpec

SMALLEST_VALUE = 1e-4
DEFERENCE = 0.3
"""What it costs to take an action that the pretrained agent finds worthless. A task pays 1."""


class InstructedNetwork(Network):
    """Acts by the task's values, less a cost for actions that the frozen agent values less.

    So it does as the pretrained agent does, until the task's reward shows that another action is
    clearly better.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        self.pretrained = replace(spec, instructed=None).build().requires_grad_(False)
        self.task = replace(spec, instructed=None, orders=0).build()
        self.static = self.task.static

    def start_from(self, weights: dict[str, torch.Tensor]) -> None:
        self.pretrained.load_state_dict(weights)
        for name, own in self.task.state_dict().items():  # without any features of the orders
            own.copy_(weights[name][tuple(map(slice, own.shape))])
        self.task.clear_values()

    def value_of(self, inputs: Inputs, actions: torch.Tensor) -> torch.Tensor:
        """Returns the task network's values, without the cost, since those are what is learned."""
        return self.task.value_of(inputs, actions)

    def forward(self, inputs: Inputs) -> torch.Tensor:
        ordered = self.spec.instructed == "orders" and self.spec.orders
        told = {**inputs, "orders": inputs["matches"]} if ordered else inputs
        values = self.pretrained.eval().allowed_values(told)
        best = values.amax(1, keepdim=True)
        lost = (best - values) / best.abs().clamp(min=SMALLEST_VALUE)
        return self.task(inputs) - DEFERENCE * lost.clamp(max=1)
