"""How code that only looks on, such as a trace or a video, follows the goal loop."""

from typing import NamedTuple, Protocol

import numpy as np

from reward_service.reward import Payout


class Standing(NamedTuple):
    """The goals of the environments that are about to act, as rows of ids."""

    indices: np.ndarray
    suggested: np.ndarray
    goals: np.ndarray
    """Those that the novelty filter has left."""


class Observer(Protocol):
    def before_step(self, standing: Standing) -> None: ...

    def after_step(self, standing: Standing, captions: list[str], payout: Payout) -> None: ...
