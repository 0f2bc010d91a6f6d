"""A dueling Q-network for NetHack's symbols."""

from collections.abc import Mapping

import torch
from pydantic import Field
from torch import nn

import ellm
from ellm.envs.nethack.layout import BEARINGS, CELLS, LANDMARK_COUNT, MOVES, OFFSETS, RADIUS

ADVANTAGE_SCALE = 0.2
"""Keeps the noise in the values of rarely taken actions small."""


class GlyphNetwork(ellm.Network):
    """A Q-network that shares one embedding of each kind of glyph among all cells."""

    static = True
    routes: torch.Tensor

    class Options(ellm.Options):
        glyph_width: int = 8
        """Features in the embedding of a glyph."""
        first_move: int = Field(default=0, ge=0)
        """The action that moves north, which the other seven directions follow."""

    def __init__(self, spec: ellm.NetworkSpec) -> None:
        super().__init__(spec)
        width, actions = spec.width, spec.action_count
        self.encoder = _Glyphs(spec, self.options.glyph_width) if spec.levels else spec.encoder()
        self.texts = nn.ModuleDict(
            {
                name: nn.Linear(size, width, bias=False)
                if name == "matches"
                else nn.Sequential(
                    nn.Linear(size, spec.text_width), nn.Linear(spec.text_width, width)
                )
                for name, size in spec.text_inputs.items()
            }
        )
        self.trunk = nn.Sequential(
            *(nn.LayerNorm(width), nn.ReLU(inplace=True), nn.Linear(width, width)),
            *(nn.LayerNorm(width), nn.ReLU(inplace=True)),
        )
        self.head = _small_linear(width, 1 + actions)
        self.moves = _Moves(spec, self.options) if spec.levels else None
        routes = [[float(e == action) for action in range(actions)] for e in spec.caption_actions]
        self.register_buffer("routes", torch.tensor(routes), persistent=False)
        self.goal_head = _small_linear(width, 1 + actions) if self.routes.any() else None

    def forward(self, inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        features = self.encoder(inputs["observations"])
        for name, layer in self.texts.items():
            features = features + layer(inputs[name])
        features = self.trunk(features)
        value, advantage = self.head(features).tensor_split([1], dim=1)
        values = value + ADVANTAGE_SCALE * (advantage - advantage.mean(1, keepdim=True))
        if self.moves:
            values = values + self.moves(features, inputs["observations"])
        if self.goal_head is None:
            return values
        # What an action gains from being able to achieve a current goal.
        common, own = self.goal_head(features).tensor_split([1], dim=1)
        able = (inputs["matches"] @ self.routes).clamp(max=1)
        return values + able * (own + ADVANTAGE_SCALE * common)


def _small_linear(inputs: int, outputs: int) -> nn.Linear:
    """Makes a layer whose outputs start near 0, lest their noise drown rewards of 0.01."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=1e-3)
    nn.init.zeros_(layer.bias)
    return layer


class _Glyphs(nn.Module):
    """A linear layer on the cells' embeddings, plus the built-in encoder on the other symbols."""

    def __init__(self, spec: ellm.NetworkSpec, glyph_width: int) -> None:
        super().__init__()
        if len(spec.levels) <= CELLS or len(set(spec.levels[:CELLS])) > 1:
            raise ellm.InputError("GlyphNetwork is for env.name=nethack or minihack")
        self.glyphs = nn.Parameter(0.3 * torch.randn(spec.levels[0], glyph_width))
        self.cells = nn.Linear(CELLS * glyph_width, spec.width)
        rest = ellm.NetworkSpec(spec.action_count, spec.levels[CELLS:], width=spec.width)
        self.rest = rest.encoder()

    def forward(self, symbols: torch.Tensor) -> torch.Tensor:
        # On a CPU, the backward pass of `embedding` takes over ten times as long as this one's.
        cells = self.glyphs.index_select(0, symbols[:, :CELLS].flatten().long())
        return self.cells(cells.view(-1, self.cells.in_features)) + self.rest(symbols[:, CELLS:])


class _Moves(nn.Module):
    """Values the eight moves by one shared rule.

    The rule weighs the glyph that the step leads onto, and how much nearer it brings each landmark.
    """

    neighbours: torch.Tensor
    progress: torch.Tensor

    def __init__(self, spec: ellm.NetworkSpec, options: GlyphNetwork.Options) -> None:
        super().__init__()
        moves = torch.tensor(MOVES)
        cells = CELLS // 2 + moves[:, 0] * (2 * RADIUS + 1) + moves[:, 1]
        self.register_buffer("neighbours", cells, persistent=False)
        self.register_buffer("progress", _progress(moves), persistent=False)
        self.glyphs = nn.Parameter(0.3 * torch.randn(spec.levels[0], options.glyph_width))
        self.weights = _small_linear(spec.width, options.glyph_width + LANDMARK_COUNT)
        actions = options.first_move + torch.arange(len(MOVES))
        # Learned, since a game may have other actions with a direction, such as running.
        self.actions = nn.Parameter((actions[:, None] == torch.arange(spec.action_count)).float())

    def forward(self, features: torch.Tensor, symbols: torch.Tensor) -> torch.Tensor:
        ahead = self.glyphs.index_select(0, symbols[:, self.neighbours].flatten().long())
        down, right = symbols[:, BEARINGS].long().unflatten(1, (-1, 2)).unbind(2)
        steps = ahead.unflatten(0, (-1, len(MOVES))), self.progress[down, right].transpose(1, 2)
        gains = (torch.cat(steps, 2) * self.weights(features)[:, None]).sum(2)
        return ADVANTAGE_SCALE * gains @ self.actions


def _progress(moves: torch.Tensor) -> torch.Tensor:
    """Tabulates how much nearer each move brings a landmark, by the landmark's two bearings."""
    offsets = torch.tensor(OFFSETS).float()
    places = torch.stack(torch.meshgrid(offsets, offsets, indexing="ij"), 2)[:, :, None]
    nearer = places.norm(dim=3) - (places - moves).norm(dim=3)
    return nn.functional.pad(nearer, (0, 0, 1, 0, 1, 0))
