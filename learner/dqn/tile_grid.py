"""The grid network's encoder for tiled colour frames. It learns what symbols would have told it."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.functional import layer_norm

from actors.envs.grid_view import STEPS, GridView, tile_size
from learner.dqn.grid import ViewEncoder, rows_of

FEATURES = 16
"""The features of one tile."""
KINDS = 24
FADING = 0.9
"""With each step of distance, a cell must be this much surer to count as the nearest of a kind."""
SHARPNESS = 3
"""The factor on a tile's scores for the kinds, so that it soon settles on one."""
MEAN_SHARE = 0.2
"""A tile's mean colour is scaled by this, or it would drown the marks that tell things apart."""
MIDDLE, SPREAD = 80, 24
"""Pixels are centred and scaled by these."""
HEADING_WEIGHT = 0.1


class TileLayer(nn.Linear):
    """One small layer for all the tiles of some frames. It gives `[frames, tiles, FEATURES]`."""

    def __init__(self, size: tuple[int, int], colours: int) -> None:
        super().__init__(size[0] * size[1] * colours, FEATURES)
        self._size = size

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        # Changing the weights does the same as changing the pixels, for much less work.
        (height, width), weight = self._size, self.weight.unflatten(1, (-1, frames.shape[3]))
        weight = (weight - (1 - MEAN_SHARE) * weight.mean(1, keepdim=True)).flatten(1) / SPREAD
        bias = self.bias - MIDDLE * weight.sum(1)
        # With a tile's rows as the channels, a CPU's convolution is twice as fast.
        strips = frames.float().flatten(2).unflatten(2, (-1, width * frames.shape[3]))
        kernel = weight.unflatten(1, (height, 1, -1)).permute(0, 3, 1, 2)
        features = torch.conv2d(strips.permute(0, 3, 1, 2), kernel, bias, (height, 1))
        return layer_norm(features.permute(0, 2, 3, 1).flatten(1, 2), [FEATURES]).relu()


class Heading(nn.Module):
    """Tells from the agent's own tile where it looks: the way that it has most likely just moved.

    If the tile does not show that, any answer will do, since the rules are the same when turned.
    """

    moves: torch.Tensor

    def __init__(self, view: GridView, colours: int) -> None:
        super().__init__()
        tile = TileLayer(tile_size(view.picture), colours)
        self.layers = nn.Sequential(tile, nn.Flatten(), nn.Linear(FEATURES, len(STEPS)))
        self.register_buffer("moves", torch.tensor(view.moves), persistent=False)

    @torch.no_grad()
    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        return self.layers(tiles).argmax(1)

    def losses(self, tiles: torch.Tensor, arrivals: torch.Tensor) -> torch.Tensor:
        """Returns the error in telling from each tile the move that led to it, if one did."""
        made = arrivals[:, None] == self.moves
        return -HEADING_WEIGHT * (self.layers(tiles).log_softmax(1) * made).sum(1)


class TileGridEncoder(ViewEncoder):
    """Sorts the view's tiles into kinds of its own. It also returns each kind's `presence`.

    The tiles outside the view, such as an inventory, are not turned, and have their own layer.
    """

    fading: torch.Tensor

    def __init__(self, view: GridView, shape: Sequence[int], actions: int, width: int) -> None:
        super().__init__(view, KINDS, actions)
        size, (rows, columns) = tile_size(view.picture), view.picture

        def area(top: int, bottom: int, left: int, right: int) -> tuple[slice, ...]:
            down, across = size
            return (
                slice(None),
                slice(top * down, bottom * down),
                slice(left * across, right * across),
            )

        row, column = view.rows // 2, view.columns // 2
        self._view = area(0, view.rows, 0, view.columns)
        self._agent = area(row, row + 1, column, column + 1)
        self._panels = [area(view.rows, rows, 0, columns)] * (rows > view.rows)
        self._panels += [area(0, view.rows, view.columns, columns)] * (columns > view.columns)
        self._keep(fading=FADING ** self.offsets.abs().sum(1)[self.places[0]])
        self.view_tiles, self.panel_tiles = TileLayer(size, shape[2]), TileLayer(size, shape[2])
        self.heading = Heading(view, shape[2])
        self.sorter = nn.Linear(FEATURES, KINDS)
        tiles = self.near.shape[1] + rows * columns - self._cells
        self.linear = nn.Linear(tiles * FEATURES + KINDS * self.bearings.shape[1], width)

    def forward(self, frames: torch.Tensor) -> dict[str, torch.Tensor]:
        cells, agent = self.view_tiles(frames[self._view]), frames[self._agent]
        turns = self._turns(self.heading(agent))
        near = cells.gather(
            1, self.near.index_select(0, turns)[:, :, None].expand(-1, -1, FEATURES)
        )
        weight, bias = SHARPNESS * self.sorter.weight, SHARPNESS * self.sorter.bias
        kinds = (weight @ cells.mT + bias[:, None]).softmax(1)
        found = (kinds.detach() * self.fading).argmax(2)
        presence = kinds.gather(2, found[:, :, None])
        nearest = self.places.index_select(0, turns).gather(1, found)
        panels = (self.panel_tiles(frames[each]) for each in self._panels)
        features = near, presence * rows_of(self.bearings, nearest), *panels
        return {
            "encoded": self.linear(torch.cat([each.flatten(1) for each in features], 1)),
            "nearest": nearest,
            "presence": presence[:, :, 0],
            "outputs": self.outputs.index_select(0, turns),
            "agent": agent,
        }
