"""The interface of a Q-network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import torch
from torch import nn

from ellm_common.parts import Part
from learner.dqn.encoders import NatureCNN, OneHotLinear, TileEncoder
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
    colour: Sequence[int] = ()
    """If an observation is one colour frame: its shape, with the channels last."""
    tile: int = 0
    """The side of that frame's tiles, if it has any."""
    orders: int = 0
    """How many goals it can learn to follow one at a time."""
    blocks: int = 0
    instructed: Literal["orders", "goals"] | None = None
    """With `--mode instructed`: as what the pretrained network is given the goals."""
    grid: Mapping[str, Any] | None = None
    """With `learner.grid`, the fields of the environment's `GridView`."""

    @property
    def text_inputs(self) -> dict[str, int]:
        """The size of each input besides `observations`: `goals`, `caption` and `matches`."""
        matches = {"matches": len(self.caption_actions)} if self.caption_actions else {}
        return {**self.embedding_inputs, **matches}

    def encoder(self) -> nn.Module:
        """A new layer from a batch of observations to `width` features, before any activation."""
        if self.colour and self.tile:
            return TileEncoder(self.colour, self.tile, self.width)
        if self.colour:
            return NatureCNN(self.colour, self.width, self.cnn_dtype, channels_last=True)
        if self.frames:
            return NatureCNN(self.frames, self.width, self.cnn_dtype)
        if self.numbers:
            return nn.Linear(self.numbers, self.width)
        return OneHotLinear(self.levels, self.width, self.ignored)

    def build(self) -> "Network":
        if self.instructed:
            return NETWORK.create("learner.dqn.instructed:InstructedNetwork", {}, self)
        return NETWORK.create(self.name, self.options, self)


class Network(nn.Module, Part, ABC):
    """What `learner.network` names. Only the learner's online copy is in training mode."""

    static = False
    """Whether a pass changes nothing in it and, on a GPU, always runs the same kernels.

    A GPU then records an update and replays it, and a CPU works out targets in a second thread.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec

    @abstractmethod
    def forward(self, inputs: Inputs) -> torch.Tensor:
        """The value of every action, as `[batch, actions]`."""

    def start_from(self, weights: dict[str, torch.Tensor]) -> None:
        """Takes a pretrained agent's."""
        self.load_state_dict(weights)

    def clear_values(self) -> None:
        """Before it learns another reward: sets its outputs to 0, if it can, and keeps the rest."""

    def encoded(self, inputs: Inputs) -> Inputs:
        """The inputs, with whatever of their encoding several passes can share."""
        return inputs

    def value_of(self, inputs: Inputs, actions: torch.Tensor) -> torch.Tensor:
        """Of one action for each state. Override it if that can be had for less work."""
        return self(inputs).gather(1, actions[:, None]).squeeze(1)

    def side_targets(
        self, target: Self, batch: Mapping[str, Any], valued: Inputs, chosen: Inputs | None
    ) -> torch.Tensor | None:
        """Returns the targets of whatever it learns besides its values, if anything.

        `valued` is the next states as the `target` network encodes them, and with double DQN,
        `chosen` is the same by this one.
        """
        return None

    def side_losses(
        self, states: Inputs, actions: torch.Tensor, targets: torch.Tensor, gap: float
    ) -> torch.Tensor:
        """Returns each transition's loss for those targets, from its `encoded` state."""
        raise NotImplementedError


def outputs_of(encoded: Inputs, actions: torch.Tensor) -> torch.Tensor:
    """The output for each state's action. A network that turns its view turns the moves too."""
    return encoded["outputs"].gather(1, actions[:, None])[:, 0] if "outputs" in encoded else actions
