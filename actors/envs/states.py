"""Takes in what a Gymnasium env returns, which is not always what its spaces promise."""

import copy
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from ellm_common.errors import UserCodeError

OLD_GYM = (
    "that is the old Gym API; wrap the env in Shimmy's GymV21CompatibilityV0 or "
    "GymV26CompatibilityV0 (pip install shimmy)"
)
_IMMUTABLE = (str, bytes, int, float, np.generic, type(None))


class State(NamedTuple):
    """What a Gymnasium env returned from `reset` or `step`."""

    observation: Any
    info: dict[str, Any]


def kept_state(observation: Any, info: Any) -> State:
    """A copy, since an env may write its next observation and `info` over these."""
    if not isinstance(info, Mapping):
        raise UserCodeError(f"the env's `info` must be a dict, not {info!r:.80}")
    return State(copy.deepcopy(observation), _copied(info, {}))


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    """An object that is equal to itself alone, such as a handle, has to stay itself."""
    if isinstance(value, _IMMUTABLE) or callable(value) or type(value).__eq__ is object.__eq__:
        return value
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_copied(each, copies) for each in value)
    if isinstance(value, Mapping):
        new: Any = copy.copy(value) if isinstance(value, dict) else {}
        copies[id(value)] = new
        for key, each in value.items():
            new[key] = _copied(each, copies)
    elif isinstance(value, list | deque):
        new = copies[id(value)] = copy.copy(value)
        for index, each in enumerate(value):
            new[index] = _copied(each, copies)
    elif is_dataclass(value) and hasattr(value, "__dict__"):
        new = copies[id(value)] = copy.copy(value)
        vars(new).update(_copied(vars(value), copies))
    else:
        try:
            new = copy.deepcopy(value)
        except (TypeError, RuntimeError):  # it holds a handle, and so is one
            new = value
    return new


def check_usable(space: Any, value: Any, name: str = "observation", whole: bool = False) -> None:
    """Names the field, if the learner could not take it. A number past its bounds does no harm.

    A symbol's fraction is dropped, unless symbols must be `whole`.
    """
    if isinstance(space, Dict | Tuple):
        parts: Any = space.spaces
        for key in parts if isinstance(space, Dict) else range(len(space)):
            try:
                part = value[key]
            except (LookupError, TypeError):
                raise UserCodeError(f"{name} lacks [{key!r}], which its space has") from None
            check_usable(parts[key], part, f"{name}[{key!r}]", whole)
    elif isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        _check_array(space, np.asarray(value), name, whole)


def _check_array(space: Any, values: np.ndarray, name: str, whole: bool) -> None:
    if values.dtype.kind not in "biuf" or values.size != math.prod(space.shape):
        raise UserCodeError(f"{name} is {values!r:.80}, but its space has the shape {space.shape}")
    values = values.reshape(space.shape)
    if isinstance(space, Discrete | MultiDiscrete):
        levels = space.n if isinstance(space, Discrete) else space.nvec
        good = (values >= space.start) & (values < np.add(space.start, levels, dtype=int))
        if whole:
            good &= values % 1 == 0
        problem = "which is not in {!r:.80}"
    elif values.dtype.kind == "f":
        good, problem = abs(values) <= np.finfo(np.float32).max, "which is not a finite float32"
    else:
        return
    if not good.all():
        place = np.argwhere(~good)[0].tolist()
        raise UserCodeError(
            f"{name}{place or ''} is {values[tuple(place)]}, {problem.format(space)}"
        )
