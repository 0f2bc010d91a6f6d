"""The base class of the learned captioners, and the records that their training uses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn


class Label(NamedTuple):
    caption: str
    """The target caption, or "" if there is nothing of note."""
    event: str = ""
    """The goal that a transition achieves. Its captions may put that in other words."""


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    lr: float


class Stage(NamedTuple):
    """One stage of a captioner's training, with its parameters, loss and schedule."""

    parameters: list[nn.Parameter]
    loss: Callable[[torch.Tensor, Sequence[Label]], torch.Tensor]
    schedule: Schedule


class Captioner(nn.Module, ABC):
    """A model that captions clips, which are RGB bytes as `[clip, frame, row, column, channel]`.

    A state's clip has one frame, and a transition's two.
    """

    schedule: Schedule
    arguments: dict[str, Any]
    """The constructor's arguments, from which the same model can be built again."""

    @abstractmethod
    def prepare(self, clips: np.ndarray) -> torch.Tensor:
        """Turns clips into model inputs. This has no trained weights, so it is done only once."""

    @abstractmethod
    def loss(self, inputs: torch.Tensor, labels: Sequence[Label]) -> torch.Tensor: ...

    @abstractmethod
    def decode(self, inputs: torch.Tensor) -> list[str]: ...

    def warm_up(self, labels: Sequence[Label]) -> Stage | None:
        """Returns a cheaper stage to train first, if any. `loss` leaves its parameters alone."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def move_to(self, device: torch.device) -> None:
        """Moves the captioner to a device, along with any frozen models that it uses."""
        self.to(device)

    @torch.inference_mode()
    def caption(self, clips: np.ndarray) -> list[str]:
        size = 2 * self.schedule.batch_size
        batches = (clips[start : start + size] for start in range(0, len(clips), size))
        return [
            text for each in batches for text in self.decode(self.prepare(each).to(self.device))
        ]
