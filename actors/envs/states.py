"""Takes in what a Gymnasium env returns, which is not always what its spaces promise."""

import copy
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import is_dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from ellm_common.errors import UserCodeError

OLD_GYM = (
    "that is the old Gym API; wrap the env in Shimmy's GymV21CompatibilityV0 or "
    "GymV26CompatibilityV0 (pip install shimmy)"
)
_IMMUTABLE = (str, bytes, int, float, np.generic, type(None))
_PLAIN_TYPES = {str, bool, int, float, type(None), np.bool_, np.int64, np.float32, np.float64}


class _State(NamedTuple):
    observation: Any
    """The env's own observation, unconverted."""
    info: dict[str, Any]
    """The `info` dict that came with it."""


class State(_State):
    """What a Gymnasium env returned from `reset` or `step`."""


def kept_state(observation: Any, info: Any) -> State:
    """Returns a copy of a state, since an env may overwrite its observation and `info`."""
    if type(info) is not dict and not isinstance(info, Mapping):
        raise UserCodeError(f"the env's `info` must be a dict, not {info!r:.80}")
    return State(kept_observation(observation), kept_info(info))


def kept_observation(observation: Any) -> Any:
    if type(observation) is np.ndarray and observation.dtype != object:
        return observation.copy()
    return observation if isinstance(observation, _IMMUTABLE) else copy.deepcopy(observation)


def kept_info(info: Mapping[str, Any]) -> dict[str, Any]:
    if type(info) is dict and _PLAIN_TYPES.issuperset(map(type, info.values())):
        return info.copy()
    return _copied(info, {})


def split_infos(infos: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """Returns a copy of each env's `info`, from a `VectorEnv`'s, where `_key` masks a `key`."""
    own: list[dict[str, Any]] = [{} for _ in range(count)]
    for key, values in infos.items():
        if isinstance(key, str) and key.startswith("_") and key[1:] in infos:
            continue
        column = _kept_column(values, count)
        mask = infos.get(f"_{key}")
        rows = zip(own, column, strict=True)
        for info, value in rows if mask is None else compress(rows, np.asarray(mask).tolist()):
            info[key] = value
    return own


def _kept_column(values: Any, count: int) -> list[Any]:
    """Returns each env's copy of one entry of a `VectorEnv`'s `info`."""
    if isinstance(values, Mapping):
        return split_infos(values, count)
    is_array = isinstance(values, np.ndarray) and values.ndim > 0
    if not (is_array or isinstance(values, list | tuple)) or len(values) != count:
        return [_copied(values, {})] * count  # it tells of all the envs together
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values.tolist() if values.ndim == 1 else list(values.copy())
    if _PLAIN_TYPES.issuperset(map(type, values)):
        return list(values)
    return [_copied(each, {}) for each in values]


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    """Copies a value deeply, but keeps any object that compares by identity, such as a handle."""
    if isinstance(value, _IMMUTABLE) or callable(value) or type(value).__eq__ is object.__eq__:
        return value
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_copied(each, copies) for each in value)
    if type(value) is dict and _PLAIN_TYPES.issuperset(map(type, value.values())):
        return value.copy()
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
    """Raises an error that names any field the learner cannot take. Bounds are not checked.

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
