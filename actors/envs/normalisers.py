"""Reads and restores the running means of wrappers such as Gymnasium's `NormalizeObservation`."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers.utils import RunningMeanStd

from ellm_common.errors import InputError

OBSERVATIONS, RETURNS = "obs_rms", "return_rms"
"""Gymnasium's wrappers keep their running means under these names."""


class FrozenMeanStd(RunningMeanStd):
    """A running mean that learns no more, whichever wrapper holds it."""

    def update_from_moments(self, *_: Any, **__: Any) -> None:
        pass


class _Attribute(NamedTuple):
    """A running mean in this process."""

    owner: Any
    name: str

    def read(self) -> Sequence[RunningMeanStd]:
        return [getattr(self.owner, self.name)]

    def write(self, value: RunningMeanStd) -> None:
        setattr(self.owner, self.name, value)


class _WorkersAttribute(NamedTuple):
    """A running mean in each process of an `AsyncVectorEnv`."""

    owner: AsyncVectorEnv
    name: str

    def read(self) -> Sequence[RunningMeanStd]:
        return self.owner.get_attr(self.name)

    def write(self, value: RunningMeanStd) -> None:
        self.owner.set_attr(self.name, value)


_Place = _Attribute | _WorkersAttribute


class Normalisers:
    """The running means of some envs of one kind, which are single envs or vector envs."""

    def __init__(self, envs: Sequence[Any]) -> None:
        self._places: dict[str, list[_Place]] = defaultdict(list)
        for env in envs:
            for key, place in _places(env, Counter()):
                self._places[key].append(place)

    def statistics(self) -> dict[str, Any] | None:
        """Returns each running mean as JSON, pooled over the envs, or None if there is none."""
        return {
            key: _pooled([each for place in places for each in place.read()])
            for key, places in self._places.items()
        } or None

    def restore(self, statistics: dict[str, Any], *, frozen: bool) -> None:
        """Gives every env the running means of an earlier result of `statistics`."""
        if OBSERVATIONS in statistics and OBSERVATIONS not in self._places:
            raise InputError(
                "the environment has changed since this agent was trained: "
                "it no longer normalises its observations"
            )
        for key, stored in statistics.items():
            for place in self._places.get(key, ()):
                place.write(_restored(stored, frozen=frozen))


def pooled_statistics(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Pools the `statistics` of several groups of envs."""
    return {key: _pooled([_restored(each[key]) for each in parts]) for key in parts[0]}


def _restored(stored: dict[str, Any], *, frozen: bool = False) -> RunningMeanStd:
    restored = FrozenMeanStd() if frozen else RunningMeanStd()
    restored.mean, restored.var = _decoded(stored["mean"]), _decoded(stored["var"])
    restored.count = stored["count"]
    return restored


def _places(env: Any, outside: Counter[str]) -> Iterator[tuple[str, _Place]]:
    """Gives each running mean a key: its name, with a prime for each namesake further out."""
    places: list[_Place] = [
        _Attribute(env, name)
        for name, value in vars(env).items()
        if isinstance(value, RunningMeanStd)
    ]
    if isinstance(env, AsyncVectorEnv):
        names = (e for e in (OBSERVATIONS, RETURNS) if all(env.call("has_wrapper_attr", e)))
        places += [_WorkersAttribute(env, name) for name in names]
    for place in places:
        yield place.name + "'" * outside[place.name], place
    outside = outside + Counter(place.name for place in places)
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield from _places(env.env, outside)
    elif isinstance(env, SyncVectorEnv):
        for each in env.envs:
            yield from _places(each, outside)


def _pooled(parts: Sequence[RunningMeanStd]) -> dict[str, Any]:
    """Pools running means. The count stays that of one env, so each keeps its learning pace."""
    total = sum(each.count for each in parts)
    shares = [float(each.count / total) if total else 1 / len(parts) for each in parts]
    weighted = list(zip(shares, parts, strict=True))
    mean = sum(share * each.mean for share, each in weighted)
    var = sum(share * (each.var + (each.mean - mean) ** 2) for share, each in weighted)
    return {"mean": _encoded(mean), "var": _encoded(var), "count": float(total / len(parts))}


def _encoded(values: Any) -> dict[str, Any]:
    """Encodes an array as base64 in JSON, since an image's numbers are slow to send as a list."""
    array = np.asarray(values)
    text = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.str, "shape": list(array.shape), "base64": text}


def _decoded(stored: dict[str, Any]) -> np.ndarray:
    values = np.frombuffer(base64.b64decode(stored["base64"]), stored["dtype"])
    return values.reshape(stored["shape"]).copy()
