"""The interface of a Q-network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from ellm_common.parts import Part
from learner.dqn.encoders import NatureCNN, OneHotLinear
from learner.settings import NETWORK

Inputs = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class NetworkSpec:
    """What a network takes and gives. Checkpoints store these fields by name."""

    action_count: int
    levels: Sequence[int] = ()
    """If an observation is symbols: how many values each can have."""
    frames: Sequence[int] = ()
    """If it is a stack of grey frames: its shape."""
    numbers: int = 0
    """If it is a vector: its length."""
    embedding_inputs: Mapping[str, int] = field(default_factory=dict)
    caption_actions: Sequence[int | None] = ()
    """The action behind each flag of the `matches` input, if there is one."""
    ignored: Sequence[int] = ()
    width: int = 256
    text_width: int = 64
    cnn_dtype: str = "float32"
    name: str = "dueling"
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def text_inputs(self) -> dict[str, int]:
        """The size of each input besides `observations`: `goals`, `caption` and `matches`."""
        matches = {"matches": len(self.caption_actions)} if self.caption_actions else {}
        return {**self.embedding_inputs, **matches}

    def encoder(self) -> nn.Module:
        """A new layer from a batch of observations to `width` features, before any activation."""
        if self.frames:
            return NatureCNN(self.frames, self.width, self.cnn_dtype)
        if self.numbers:
            return nn.Linear(self.numbers, self.width)
        return OneHotLinear(self.levels, self.width, self.ignored)

    def build(self) -> "Network":
        return NETWORK.create(self.name, self.options, self)


class Network(nn.Module, Part, ABC):
    """What `learner.network` names. Only the learner's online copy is in training mode."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec

    @abstractmethod
    def forward(self, inputs: Inputs) -> torch.Tensor:
        """The value of every action, as `[batch, actions]`."""

    def value_of(self, inputs: Inputs, actions: torch.Tensor) -> torch.Tensor:
        """Of one action for each state. Override it if that can be had for less work."""
        return self(inputs).gather(1, actions[:, None]).squeeze(1)
