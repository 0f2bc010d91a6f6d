"""An exploration bonus: count hashed states, and pay for the rare ones.

From this folder: ellm pretrain --set bonus.name=own_bonus:HashedCounts --set bonus.weight=0.3
"""

from typing import Any

import torch

import ellm


class HashedCounts(ellm.Bonus):
    class Options(ellm.Options):
        bits: int = 12

    def __init__(self, settings: Any, spec: ellm.NetworkSpec) -> None:
        super().__init__(settings, spec)
        layers = spec.encoder(), torch.nn.Linear(spec.width, self.options.bits)
        self.projection = torch.nn.Sequential(*layers).requires_grad_(False)
        self.register_buffer("powers", 2 ** torch.arange(self.options.bits))
        self.register_buffer("counts", torch.ones(2**self.options.bits))  # checkpoints keep these

    def forward(self, steps: ellm.Trajectories) -> torch.Tensor:
        reached = steps.states["observations"][1:]  # [n, batch, ...]
        codes = ((self.projection(reached.flatten(0, 1)) > 0) * self.powers).sum(1)
        self.counts += torch.bincount(codes, minlength=len(self.counts))
        return self.counts[codes].rsqrt().view(steps.actions.shape)
