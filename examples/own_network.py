"""A Q-network: residual blocks on the built-in observation encoder.

From this folder: ellm pretrain --set learner.network=own_network:Residual
"""

from collections.abc import Mapping

import torch
from torch import nn

import ellm


class Residual(ellm.Network):
    class Options(ellm.Options):
        blocks: int = 2

    def __init__(self, spec: ellm.NetworkSpec) -> None:
        super().__init__(spec)
        width = spec.width
        self.encoder = spec.encoder()
        self.texts = nn.ModuleDict(
            {k: nn.Linear(size, width) for k, size in spec.text_inputs.items()}
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(self.options.blocks)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, spec.action_count))

    def forward(self, inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        features = self.encoder(inputs["observations"])
        for name, layer in self.texts.items():
            features = features + layer(inputs[name])
        for block in self.blocks:
            features = features + block(features)
        return self.head(features)
