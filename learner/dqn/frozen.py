"""A trained Q-network that only acts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from actors.policy.conditioning import NetworkInput
from ellm_common.settings import given
from learner.checkpoint import AVERAGE, ONLINE, Checkpoint
from learner.dqn.network import Network, NetworkSpec

_KEPT = ("catalogue", "env_statistics", "env_signature")
"""These fields have the same names in a checkpoint's state."""


@dataclass
class FrozenPolicy:
    """A trained policy that is plain data until called, so it can go to another process."""

    arguments: dict[str, Any]
    """The fields of its `NetworkSpec`."""
    weights: dict[str, np.ndarray]
    catalogue: dict[str, Any] | None = None
    """What its adaptive strategy has learned, as stored."""
    env_statistics: Any = None
    """What its envs had learned in training, such as the mean of their observations."""
    env_signature: dict[str, Any] | None = None
    """The spaces and deeds that it was trained on, if its checkpoint has them."""

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "FrozenPolicy":
        arrays = checkpoint.arrays["learner"]
        names = [name.removeprefix(ONLINE) for name in arrays if name.startswith(ONLINE)]
        weights = {name: arrays.get(AVERAGE + name, arrays[ONLINE + name]) for name in names}
        return cls(
            checkpoint.state["network"], weights, **{e: checkpoint.state.get(e) for e in _KEPT}
        )

    def to_checkpoint(self) -> Checkpoint:
        arrays = {ONLINE + name: array for name, array in self.weights.items()}
        state = {"network": self.arguments} | given({e: getattr(self, e) for e in _KEPT})
        return Checkpoint(state, {"learner": arrays})

    @property
    def takes_orders(self) -> bool:
        """Whether its network has learned to follow one goal at a time."""
        return bool(NetworkSpec(**self.arguments).orders)

    def state_dict(self) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(array) for name, array in self.weights.items()}

    def __call__(self, inputs: NetworkInput) -> torch.Tensor:
        return self._network.allowed_values(inputs)

    @cached_property
    def _network(self) -> Network:
        with torch.random.fork_rng(devices=[]):
            network = NetworkSpec(**self.arguments).build().eval()
        network.load_state_dict(self.state_dict())
        return network
