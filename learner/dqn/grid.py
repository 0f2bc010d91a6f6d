"""The parts of the dueling network that know a view of a grid: `learner.grid`."""

from collections.abc import Mapping, Sequence

import torch
from torch import nn
from torch.nn.functional import pad

from actors.envs.grid_view import STEPS, GridView
from learner.dqn.encoders import OneHotLinear

NEAR = 3
"""Within this many steps, each cell has weights of its own."""
CLOSENESS = 0.75
"""The factor by which a thing's closeness falls with each step of distance."""
PULL_SCALE = 0.05
UP = STEPS.index((0, -1))


class ViewEncoder(nn.Module):
    """Turns the view so that the agent looks up, and finds the nearest cell of each kind.

    In an update, it also mirrors every other state. So what is learned on one side holds on all.
    A *place* is where a cell is in the turned view. Places are numbered from the nearest.

    It returns the `encoded` features, the `nearest` place of each kind, and each action's output.
    """

    places: torch.Tensor
    near: torch.Tensor
    outputs: torch.Tensor
    bearings: torch.Tensor

    def __init__(self, view: GridView, kinds: int, actions: int) -> None:
        super().__init__()
        self.kinds, self._cells = kinds, view.rows * view.columns
        self.offsets, places = _places(view)
        near_count = int((self.offsets.abs().sum(1) <= _reach(view)).sum())
        outputs = torch.arange(actions).repeat(len(places), 1)
        moves = (_turned(torch.tensor(STEPS))[:, :, None] == torch.tensor(STEPS)).all(3)
        outputs[:, list(view.moves)] = torch.tensor(view.moves)[moves.int().argmax(2)]
        near = places.argsort(1)[:, :near_count]
        self._keep(places=places, near=near, outputs=outputs, bearings=_bearings(self.offsets))

    def _keep(self, **tables: torch.Tensor) -> None:
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def _turns(self, facing: torch.Tensor) -> torch.Tensor:
        """Returns the row of the tables for each state."""
        if self.training and torch.is_grad_enabled():
            return facing + len(STEPS) * (torch.arange(len(facing), device=facing.device) % 2)
        return facing


class GridEncoder(ViewEncoder):
    """Encodes a view of symbols."""

    plain: torch.Tensor
    counted: torch.Tensor
    thresholds: torch.Tensor

    def __init__(self, view: GridView, levels: Sequence[int], actions: int, width: int) -> None:
        super().__init__(view, levels[0], actions)
        self._facing = view.facing
        plain = [e for e in range(self._cells, len(levels)) if e not in {*view.counts, view.facing}]
        steps = [(symbol, level) for symbol in view.counts for level in range(1, levels[symbol])]
        self._keep(
            plain=torch.tensor(plain, dtype=torch.long),
            counted=torch.tensor([symbol for symbol, _ in steps], dtype=torch.long),
            thresholds=torch.tensor([level for _, level in steps]),
        )
        self._axes = 1 if view.rows == view.columns else 2
        """In an oblong view, how far the agent sees ahead depends on the axis it looks along."""
        sparse = [*[self.kinds] * self.near.shape[1], *(levels[e] for e in plain), self._axes]
        self.symbols = OneHotLinear(sparse, width)
        self.numbers = nn.Linear(self.kinds * self.bearings.shape[1] + len(steps), width, False)
        bound = sum(sparse) ** -0.5
        nn.init.uniform_(self.numbers.weight, -bound, bound)

    def forward(self, observations: torch.Tensor) -> dict[str, torch.Tensor]:
        symbols, count = observations.long(), observations.shape[0]
        cells = symbols[:, : self._cells]
        facing = symbols.new_full([count], UP) if self._facing is None else symbols[:, self._facing]
        turns = self._turns(facing)
        unseen = symbols.new_full([count, self.kinds], len(self.offsets))
        nearest = unseen.scatter_reduce(1, cells, self.places.index_select(0, turns), "amin")
        near = cells.gather(1, self.near.index_select(0, turns))
        sparse = [near, symbols.index_select(1, self.plain), facing[:, None] // 2 % self._axes]
        dense = [
            rows_of(self.bearings, nearest).flatten(1),
            (symbols.index_select(1, self.counted) >= self.thresholds).float(),
        ]
        return {
            "encoded": self.symbols(torch.cat(sparse, 1)) + self.numbers(torch.cat(dense, 1)),
            "nearest": nearest,
            "outputs": self.outputs.index_select(0, turns),
        }


class MoveHead(nn.Module):
    """Adds what a move gains by nearing the nearest cell of each kind.

    The state decides which kinds are wanted. The way to a place is the same for every kind, so it
    carries over to things that the agent has seldom seen.
    """

    moves: torch.Tensor

    def __init__(self, view: GridView, encoder: ViewEncoder, width: int) -> None:
        super().__init__()
        self.pulls = nn.Linear(width, encoder.kinds)
        self.pulls.weight.data *= 0.1
        offsets = encoder.offsets[:, None]
        nearer = offsets.abs().sum(2) - (offsets - torch.tensor(STEPS)).abs().sum(2)
        self.progress = nn.Parameter(pad(nearer.float(), (0, 0, 0, 1)))
        self.register_buffer("moves", torch.tensor(view.moves), persistent=False)

    def forward(
        self, features: torch.Tensor, found: Mapping[str, torch.Tensor], values: torch.Tensor
    ) -> torch.Tensor:
        """Returns `values` plus each move's gain, given what the encoder has `found`."""
        pulls = self.pulls(features)
        if "presence" in found:
            pulls = pulls * found["presence"]
        gains = (pulls[:, :, None] * rows_of(self.progress, found["nearest"])).sum(1)
        if torch.compiler.is_exporting():  # its optimiser takes `index_add` on all for a copy
            return values + PULL_SCALE * gains @ torch.eye(values.shape[1])[self.moves]
        return values.index_add(1, self.moves, PULL_SCALE * gains)


def rows_of(table: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """Returns `table[indices]`, several times as fast on a CPU."""
    return table.index_select(0, indices.flatten()).unflatten(0, (-1, indices.shape[1]))


def _turned(offsets: torch.Tensor) -> torch.Tensor:
    """Returns offsets as `[8, offsets, 2]`: turned for each heading, and then also mirrored."""
    turns = torch.tensor([[[-y, -x], [x, -y]] for x, y in STEPS])
    return offsets @ torch.cat([turns, turns * torch.tensor([-1, 1])])


def _places(view: GridView) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns each place's offset from the agent, and the place of each cell under each turn."""
    rows, columns = (torch.arange(side) - side // 2 for side in (view.rows, view.columns))
    offsets, places = (
        _turned(torch.cartesian_prod(rows, columns).flip(1))
        .flatten(0, 1)
        .unique(dim=0, return_inverse=True)
    )
    order = offsets.abs().sum(1).argsort(stable=True)
    return offsets[order], order.argsort()[places].view(2 * len(STEPS), -1)


def _reach(view: GridView) -> int:
    """Returns the distance, up to `NEAR`, within which all places are in view at any heading."""
    return min(NEAR, view.rows // 2, view.columns // 2)


def _bearings(offsets: torch.Tensor) -> torch.Tensor:
    """Returns a row of features for each place, and a last row of zeros for a kind not in view.

    The features are 1, the place's closeness, its direction, whether it touches the agent's side,
    and whether it touches its side or corner.
    """
    distance = offsets.abs().sum(1, keepdim=True)
    columns = [
        torch.ones_like(distance),
        CLOSENESS ** (distance - 1),
        offsets / distance.clamp(min=1),
        distance <= 1,
        offsets.abs().amax(1, keepdim=True) <= 1,
    ]
    return pad(torch.cat(columns, 1), (0, 0, 0, 1))
