"""Small captioners that classify among their labels, and are fast enough for RL training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from actors.captioners.base import Captioner, Label, Schedule
from llm_service.strategies.scene import Scene

GRID = 9
"""Patches along a side. In a game with a view of nine tiles, each is one tile."""
PATCH_WIDTH, CONTEXT_WIDTH, PLACE_WIDTH, WIDTH = 48, 48, 12, 192


class PatchNetwork(nn.Module):
    """Reads each patch, then each beside its neighbours and its other frame, then the whole."""

    def __init__(self, frames: int, side: int, outputs: int) -> None:
        super().__init__()
        self._patch, self._border = side // GRID, side % GRID // 2
        self.patches = _layer(3 * self._patch**2, PATCH_WIDTH)
        self.joined = _layer(frames * PATCH_WIDTH, PATCH_WIDTH)
        self.positions = nn.Parameter(0.1 * torch.randn(GRID, GRID, PATCH_WIDTH))
        self.neighbours = nn.Conv2d(PATCH_WIDTH, CONTEXT_WIDTH, 3, padding=1, bias=False)
        self.neighbours_norm = nn.BatchNorm2d(CONTEXT_WIDTH)
        self.places = nn.Linear(CONTEXT_WIDTH, PLACE_WIDTH)
        self.whole = _layer(GRID**2 * PLACE_WIDTH + PATCH_WIDTH + CONTEXT_WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, outputs)

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        count, frames = clips.shape[:2]
        inner = slice(self._border, self._border + GRID * self._patch)
        tiled = clips[:, :, inner, inner].reshape(count, frames, GRID, self._patch, GRID, -1)
        pixels = tiled.permute(0, 2, 4, 1, 3, 5).reshape(count * GRID**2 * frames, -1)
        patches = self.patches(pixels.float()).view(count * GRID**2, -1)
        cells = self.joined(patches).view(count, GRID, GRID, -1) + self.positions
        context = self.neighbours_norm(self.neighbours(cells.permute(0, 3, 1, 2)))
        context = context.relu().permute(0, 2, 3, 1)
        anywhere = cells.amax((1, 2)), context.amax((1, 2))
        return self.head(self.whole(torch.cat([self.places(context).flatten(1), *anywhere], 1)))


class _Compact(Captioner):
    schedule = Schedule(epochs=10, batch_size=64, lr=4e-3)

    def prepare(self, clips: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.require(clips, requirements=["C", "W"]))


class CompactTransitions(_Compact):
    """Classifies a transition's event, and gives that event's commonest caption."""

    def __init__(self, side: int, captions: dict[str, str]) -> None:
        super().__init__()
        self.arguments = {"side": side, "captions": captions}
        self._events = {event: index for index, event in enumerate(captions)}
        self._captions = list(captions.values())
        self.network = PatchNetwork(2, side, len(captions))

    @classmethod
    def for_labels(cls, side: int, labels: Sequence[Label]) -> "CompactTransitions":
        """Builds a captioner for the labels' events, each of which must have one wording."""
        return cls(side, dict(sorted({each.event: each.caption for each in labels}.items())))

    def loss(self, inputs: torch.Tensor, labels: Sequence[Label]) -> torch.Tensor:
        events = torch.tensor([self._events[each.event] for each in labels], device=self.device)
        return functional.cross_entropy(self.network(inputs), events)

    def decode(self, inputs: torch.Tensor) -> list[str]:
        return [self._captions[each] for each in self.network(inputs).argmax(1).tolist()]


class CompactStates(_Compact):
    """Tells which facts hold, such as that a cow is in view, and words them as a `Scene`."""

    def __init__(self, side: int, facts: Sequence[Sequence[str]]) -> None:
        super().__init__()
        self.arguments = {"side": side, "facts": facts}
        self._facts = [(part, word) for part, word in facts]
        self._targets: dict[str, list[bool]] = {}
        self.network = PatchNetwork(1, side, len(facts))

    @classmethod
    def for_labels(cls, side: int, labels: Sequence[Label]) -> "CompactStates":
        return cls(side, sorted({fact for each in labels for fact in facts_in(each.caption)}))

    def loss(self, inputs: torch.Tensor, labels: Sequence[Label]) -> torch.Tensor:
        for caption in {each.caption for each in labels} - self._targets.keys():
            self._targets[caption] = list(map(facts_in(caption).__contains__, self._facts))
        targets = torch.tensor([self._targets[each.caption] for each in labels], device=self.device)
        return functional.binary_cross_entropy_with_logits(self.network(inputs), targets.float())

    def decode(self, inputs: torch.Tensor) -> list[str]:
        return list(map(self._caption, (self.network(inputs) > 0).cpu().numpy()))

    def _caption(self, holds: np.ndarray) -> str:
        parts: dict[str, tuple[str, ...]] = defaultdict(tuple)
        for index in np.flatnonzero(holds):
            part, word = self._facts[index]
            parts[part] += (word,)
        return Scene(**parts).caption()


def facts_in(caption: str) -> set[tuple[str, str]]:
    return {(part, word) for part, words in asdict(Scene.parse(caption)).items() for word in words}


def _layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU())
