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
    """A batch of replayed paths, each with n steps and n + 1 states."""

    states: Inputs
    """The `observations` and, with `bonus.captions`, the `caption`, as `[n + 1, batch, ...]`."""
    actions: torch.Tensor
    """The actions taken, as `[n, batch]`."""
    firsts: torch.Tensor
    """Whether each was its episode's first of its kind, by `counts_first`, as `[n + 1, batch]`."""
    real: torch.Tensor
    """False where a step only pads a path that ended early, as `[n, batch]`."""

    def at(self, times: slice) -> Inputs:
        """Returns the states at some of the n + 1 times.

        Args:
            times: The times; `slice(1, None)` gives the states reached.
        """
        return {name: tensor[times] for name, tensor in self.states.items()}


class Bonus(nn.Module, Part, ABC):
    """An exploration bonus, for `bonus.name`. The learner scales, trains and checkpoints it."""

    counts_first: ClassVar[str | None] = None
    """`observations` or `actions`, if it must know their first appearances in an episode."""

    def __init__(self, settings: BonusSettings, spec: NetworkSpec) -> None:
        super().__init__()
        self.settings = settings
        """The run's `bonus` settings."""
        self.spec = spec
        """The shape of the inputs; `spec.encoder()` makes a layer for the observations."""

    @abstractmethod
    def forward(self, steps: Trajectories) -> torch.Tensor:
        """Returns each step's bonus as `[n, batch]`: finite, and best not negative.

        It runs without gradients, but in training mode.

        Args:
            steps: A batch of replayed paths.
        """

    def loss(self, steps: Trajectories) -> torch.Tensor:
        """Returns a scalar for Adam to lower. It is needed if any parameter requires gradients.

        Args:
            steps: A batch of replayed paths.
        """
        raise UserCodeError(
            "a bonus with parameters needs a loss(); freeze any that it does not train"
        )
