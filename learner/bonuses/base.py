"""The interface of an exploration bonus."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import torch
from torch import nn

from ellm_common.errors import UserCodeError
from ellm_common.parts import Part
from learner.dqn.network import Inputs, NetworkSpec
from learner.settings import BonusSettings


class Trajectories(NamedTuple):
    """n steps of each of a batch of replayed episodes, and the n + 1 states round them."""

    states: Inputs
    """Each is `[n + 1, batch, ...]`."""
    actions: torch.Tensor
    firsts: torch.Tensor
    """For each of the n + 1 rows, whether it was the first of its kind: see `counts_first`."""
    real: torch.Tensor
    """Whether a step led to a state, or merely pads its path."""

    def at(self, times: slice) -> Inputs:
        return {name: tensor[times] for name, tensor in self.states.items()}


class Bonus(nn.Module, Part, ABC):
    """What `bonus.name` names. The learner scales it, trains it, and keeps it in checkpoints."""

    counts_first: ClassVar[str | None] = None
    """`observations` or `actions`, if it must know their first appearances in an episode."""

    def __init__(self, settings: BonusSettings, spec: NetworkSpec) -> None:
        super().__init__()
        self.settings = settings
        self.spec = spec

    @abstractmethod
    def forward(self, steps: Trajectories) -> torch.Tensor:
        """For each step, as `[n, batch]`. It should not be negative."""

    def loss(self, steps: Trajectories) -> torch.Tensor:
        """Of the first step of each path, for a bonus that has networks."""
        raise UserCodeError(
            "a bonus with parameters needs a loss(); freeze any that it does not train"
        )
