"""A running average of a network's weights, with which a trained agent acts.

Each update changes the best action in many states, so the latest weights often go round in circles
once training no longer shakes them out. Their recent average plays far better.
"""

from collections.abc import Mapping

import numpy as np
import torch

from learner.dqn.torch_state import Arrays, as_arrays

RECENCY = 10
"""The average reaches back over about one in so many of the updates so far."""


class WeightAverage:
    def __init__(self, network: torch.nn.Module) -> None:
        self._latest = dict(network.named_parameters(remove_duplicate=False))
        self._average = {name: each.detach().clone() for name, each in self._latest.items()}

    @torch.no_grad()
    def update(self, updates: int) -> None:
        """Takes in the network's weights, as they are after this many updates."""
        share = RECENCY / (RECENCY + updates - 1)
        torch._foreach_lerp_([*self._average.values()], [*self._latest.values()], share)

    def export(self, prefix: str) -> Arrays:
        return as_arrays({prefix + name: each for name, each in self._average.items()})

    @torch.no_grad()
    def restore(self, arrays: Mapping[str, np.ndarray], prefix: str) -> None:
        """Takes the averages among `arrays`. Any other starts from the network's own weight."""
        for name, average in self._average.items():
            stored = arrays.get(prefix + name)
            average.copy_(self._latest[name] if stored is None else torch.tensor(stored))
