"""The interface of a Q-network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import torch
from torch import nn

from actors.policy.conditioning import masked
from ellm_common.parts import Part
from learner.dqn.encoders import NatureCNN, OneHotLinear, TileEncoder, WordEncoder
from learner.settings import NETWORK

Inputs = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class NetworkSpec:
    """The inputs, outputs and sizes of a Q-network. Checkpoints store these fields by name."""

    action_count: int
    """The number of actions."""
    levels: Sequence[int] = ()
    """The number of values of each symbol, if observations are symbols."""
    frames: Sequence[int] = ()
    """The shape of an observation, if it is a stack of grey frames."""
    numbers: int = 0
    """The length of an observation, if it is a vector."""
    embedding_inputs: Mapping[str, int] = field(default_factory=dict)
    """The size of each embedding input, by name."""
    caption_actions: Sequence[int | None] = ()
    """The action behind each flag of the `matches` input, if there is one."""
    ignored: Sequence[int] = ()
    """The symbols that the encoder leaves out."""
    width: int = 256
    """The value of `learner.width`."""
    text_width: int = 64
    """The value of `learner.text_width`."""
    cnn_dtype: str = "float32"
    """The value of `learner.cnn_dtype`."""
    name: str = "dueling"
    """The value of `learner.network`."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The value of `learner.options`."""
    colour: Sequence[int] = ()
    """The shape of an observation, channels last, if it is one colour frame."""
    tile: int = 0
    """The side of a colour frame's tiles, or 0 for a CNN."""
    orders: int = 0
    """How many goals the network can learn to follow one at a time."""
    blocks: int = 0
    """The value of `learner.blocks`."""
    instructed: Literal["orders", "goals"] | None = None
    """With `--mode instructed`, whether the pretrained network gets orders or goals."""
    grid: Mapping[str, Any] | None = None
    """With `learner.grid`, the fields of the environment's `GridView`."""
    commands: bool = False
    """Whether it plays a text game, and so gives a value for each of the input `commands`."""

    @property
    def text_inputs(self) -> dict[str, int]:
        """The size of each input besides `observations`, by name.

        `matches` flags the deeds that would achieve an active goal, `goals` is the sum of the
        active goals' embeddings, and `caption` is the state caption's embedding.
        """
        matches = {"matches": len(self.caption_actions)} if self.caption_actions else {}
        return {**self.embedding_inputs, **matches}

    def encoder(self) -> nn.Module:
        """Returns a new layer from observations to `width` features, before any activation."""
        if self.commands:
            return WordEncoder(self.width)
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
        """Returns a new network of the class that `name` stands for."""
        if self.instructed:
            return NETWORK.create("learner.dqn.instructed:InstructedNetwork", {}, self)
        if self.commands and self.name == "dueling":
            return NETWORK.create("learner.dqn.commands:CommandNetwork", {}, self)
        return NETWORK.create(self.name, self.options, self)


class Network(nn.Module, Part, ABC):
    """A Q-network, for `learner.network`. Only the learner's online copy is in training mode."""

    static = False
    """Set it for faster updates if a pass changes no state, and no shape or branch varies."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        """The network's inputs, outputs and sizes."""

    @abstractmethod
    def forward(self, inputs: Inputs) -> torch.Tensor:
        """Returns the value of every action, as `[batch, actions]`.

        Args:
            inputs: The `observations`, and those of `spec.text_inputs`.
        """

    def allowed_values(self, inputs: Inputs) -> torch.Tensor:
        """Returns the values of `forward`, with minus infinity for each masked action.

        Args:
            inputs: A batch, as for `forward`, which may have an `action_mask`.
        """
        return masked(self(inputs), inputs)

    def start_from(self, weights: dict[str, torch.Tensor]) -> None:
        """Loads a pretrained agent's weights.

        Args:
            weights: The pretrained network's `state_dict`.
        """
        self.load_state_dict(weights)

    def clear_values(self) -> None:
        """Sets the outputs to 0, if it can, before the network learns another reward."""

    def encoded(self, inputs: Inputs) -> Inputs:
        """Returns the inputs, with any encoding added that several passes can share.

        Args:
            inputs: A batch, as for `forward`.
        """
        return inputs

    def value_of(self, inputs: Inputs, actions: torch.Tensor) -> torch.Tensor:
        """Returns the value of one action in each state. Override it if that saves work.

        Args:
            inputs: A batch, as for `forward`.
            actions: One action for each state.
        """
        return self(inputs).gather(1, actions[:, None]).squeeze(1)

    def side_targets(
        self, target: Self, batch: Mapping[str, Any], valued: Inputs, chosen: Inputs | None
    ) -> Any:
        """Returns the targets of an auxiliary loss, as a tensor or a dict of them, or None.

        Args:
            target: The target network.
            batch: The replayed transitions.
            valued: The next states, `encoded` by `target`.
            chosen: Those `encoded` by this network, with double DQN.
        """
        return None

    def side_losses(
        self, states: Inputs, actions: torch.Tensor, targets: Any, gap: float
    ) -> torch.Tensor:
        """Returns each transition's auxiliary loss.

        Args:
            states: The `encoded` states.
            actions: The actions taken.
            targets: The result of `side_targets`.
            gap: The value of `learner.gap`.
        """
        raise NotImplementedError


def outputs_of(encoded: Inputs, actions: torch.Tensor) -> torch.Tensor:
    """Returns the output index of each state's action, which differs if the view was turned."""
    return encoded["outputs"].gather(1, actions[:, None])[:, 0] if "outputs" in encoded else actions
