"""One episode's flat: its floor, its furniture as boxes, and its misplaced objects."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ellm.envs.housekeep.files import EpisodeRecord, read_episode, scene_files
from ellm.envs.housekeep.floor import lay_floor
from ellm.envs.housekeep.navmesh import read_navmesh
from ellm.envs.housekeep.settings import Options

SLOT = 0.15
"""The side of the square of a footprint that an object takes up."""
NOTHING = -1

# The files give the middle of a piece, not its height. Most stand on the floor.
_HIGHEST_STANDING = 1.0
_HALF_HEIGHT_OF_HUNG = 0.18
_HALF_HEIGHTS = {"counter": 0.03, "mirror": 0.4, "picture": 0.25, "window": 0.6}
_LEAST_TOPS = {"carpet": 0.02, "chest": 0.26, "top_cabinet": 2.1}


class Layout(NamedTuple):
    """All that compiled code knows of a flat. The annotations are not part of it."""

    origin: np.ndarray
    walkable: np.ndarray
    clearance: np.ndarray
    boxes: np.ndarray
    """For each piece of furniture, its lowest and its highest x, y and z."""
    names: np.ndarray
    """Each piece's index in `Flat.receptacles`, or `NOTHING` if it takes no object."""
    slots: np.ndarray
    """How many objects fit on each piece, along x and along z."""
    start_pose: np.ndarray
    """The agent's x, z and heading at the start."""
    start_pieces: np.ndarray
    start_points: np.ndarray


@dataclass(frozen=True, eq=False)
class Flat:
    objects: tuple[str, ...]
    receptacles: tuple[str, ...]
    """The receptacles' names: the room, then the kind. Several pieces may share one."""
    layout: Layout
    belongs: np.ndarray
    """The human annotations, by object and piece."""


def load_flat(options: Options) -> Flat:
    return _load(*scene_files(options.data_dir, options.scene), options.episode)


def receptacle_names(record: EpisodeRecord) -> list[str]:
    """Names each piece, with "" for one in no room, such as a door, or too small for an object."""
    names = []
    for key, kind in zip(record.recs_keys, record.recs_cats, strict=True):
        room = re.sub(r"_\d+$", "", key.partition("-")[0])
        usable = room != "None" and min(record.recs_packers[key].size) >= SLOT
        names.append(spoken(f"{room} {kind.removesuffix('_no_top')}") if usable else "")
    return names


def spoken(name: str) -> str:
    return name.replace("_", " ").lower()


@lru_cache(maxsize=16)
def _load(episodes: Path, navmesh: Path, episode_id: int) -> Flat:
    record = read_episode(episodes, episode_id)
    count, names = record.misplaced_count, receptacle_names(record)
    start_pieces = np.argmax(record.start_matrix, axis=0)[:count]
    receptacles = sorted(set(filter(None, names)))
    packers = [record.recs_packers[key] for key in record.recs_keys]
    footprints = np.array([[e.bottom_left, np.add(e.bottom_left, e.size)] for e in packers])
    heights = list(map(_heights, record.recs_cats, np.array(record.recs_pos)[:, 1]))
    (x, _, z), (_, sine, _, cosine) = record.start_position, record.start_rotation
    layout = Layout(
        *lay_floor(read_navmesh(navmesh), np.array(record.start_position), footprints),
        boxes=np.ascontiguousarray(np.insert(footprints, 1, heights, axis=2)),
        names=np.array([receptacles.index(each) if each else NOTHING for each in names]),
        slots=(np.array([each.size for each in packers]) / SLOT).astype(np.int64),
        start_pose=np.array([x, z, 2 * np.arctan2(sine, cosine)]),
        start_pieces=start_pieces.copy(),
        start_points=np.array(record.objs_pos[:count]),
    )
    belongs = np.transpose(record.end_matrix)[:count] > 0
    return Flat(_distinct(record.objs_cats[:count]), tuple(receptacles), layout, belongs)


def _heights(kind: str, middle: float) -> tuple[float, float]:
    half = _HALF_HEIGHTS.get(kind, middle if middle <= _HIGHEST_STANDING else _HALF_HEIGHT_OF_HUNG)
    half = max(half, _LEAST_TOPS.get(kind, 0) - middle)
    return max(0, middle - half), middle + half


def _distinct(kinds: list[str]) -> tuple[str, ...]:
    """Names the objects, numbering repeats so that a second cup is "cup 2"."""
    numbers = (kinds[: index + 1].count(kind) for index, kind in enumerate(kinds))
    return tuple(
        spoken(kind) + (f" {number}" if number > 1 else "")
        for kind, number in zip(kinds, numbers, strict=True)
    )
