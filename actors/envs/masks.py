"""Reads which actions a state allows, and draws among those."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.envs.states import State
from ellm_common.errors import UserCodeError

KEY = "action_mask"


def mask_of(state: State) -> Any:
    """Returns the mask in a state's `info`, or in its `Dict` observation, or else None."""
    mask = state.info.get(KEY)
    if mask is None and isinstance(state.observation, dict):
        return state.observation.get(KEY)
    return mask


def read_masks(states: Sequence[State], action_count: int) -> np.ndarray | None:
    """Returns each state's allowed actions, or None if no state has a mask."""
    found = list(map(mask_of, states))
    if all(each is None for each in found):
        return None
    masks = np.ones((len(states), action_count), bool)
    for row, mask in enumerate(found):
        if mask is None:
            continue
        values = np.asarray(mask)
        if values.dtype.kind not in "biuf" or values.size != action_count or not _is_binary(values):
            raise UserCodeError(
                f"{KEY} must have a 0 or a 1 for each of the {action_count} actions, "
                f"not {mask!r:.80}"
            )
        masks[row] = values.ravel()
    return masks


def random_actions(
    rng: np.random.Generator, action_count: int, count: int, masks: np.ndarray | None
) -> np.ndarray:
    """Draws `count` actions evenly, each among those that its row of `masks` allows."""
    if masks is None:
        return rng.integers(action_count, size=count)
    ranks = (rng.random(count) * masks.sum(1)).astype(int)
    return (masks.cumsum(1) > ranks[:, None]).argmax(1)


def check_some_allowed(masks: np.ndarray | None) -> None:
    if masks is not None and not masks.any(1).all():
        raise UserCodeError(
            f"a state has no action to take, though its episode goes on: its {KEY} is all 0, or "
            "commands() gave none"
        )


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1)).all())
