"""Finds and reads Housekeep's episode files."""

import gzip
import json
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ellm_common.errors import InputError
from ellm_common.files import user_cache

SPLITS = ("train", "val", "test")
MAX_BYTES = 2**30
"""The largest size of an episode file once it is unpacked."""
MAX_OBJECTS, MAX_FURNITURE = 20, 200

_Metres = Annotated[float, Field(ge=-100, le=100)]
_Point = tuple[_Metres, _Metres, _Metres]


class Footprint(BaseModel):
    bottom_left: tuple[_Metres, _Metres]
    size: tuple[_Metres, _Metres]


class EpisodeRecord(BaseModel):
    """The fields that the simulator uses, by their upstream names. y is up."""

    model_config = ConfigDict(allow_inf_nan=False)

    episode_id: int
    start_position: _Point
    start_rotation: tuple[float, float, float, float]
    recs_keys: list[str] = Field(max_length=MAX_FURNITURE)
    recs_cats: list[str]
    recs_pos: list[_Point]
    recs_packers: dict[str, Footprint]
    objs_cats: list[str]
    objs_pos: list[_Point]
    misplaced_count: int = Field(ge=1, le=MAX_OBJECTS)
    start_matrix: list[list[float]]
    end_matrix: list[list[float]]
    """The human annotations: for each piece of furniture and object, whether it belongs there."""

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        pieces, objects = shape = len(self.recs_keys), len(self.objs_cats)
        agreements = {
            "recs_cats": len(self.recs_cats) == pieces,
            "recs_pos": len(self.recs_pos) == pieces,
            "recs_packers": self.recs_packers.keys() >= set(self.recs_keys),
            "objs_pos": len(self.objs_pos) == objects,
            "misplaced_count": self.misplaced_count <= objects,
            "start_matrix": np.shape(self.start_matrix) == shape,
            "end_matrix": np.shape(self.end_matrix) == shape,
        }
        wrong = [name for name, agrees in agreements.items() if not agrees]
        if wrong:
            raise ValueError(f"{wrong[0]} does not fit {pieces} recs_keys and {objects} objs_cats")
        return self


def data_folder(given: str | None) -> Path:
    """Returns the folder that holds `datasets`, which in an upstream clone is `data`."""
    folder = Path(given or user_cache() / "housekeep").expanduser().absolute()
    return folder / "data" if (folder / "data" / "datasets").is_dir() else folder


def episodes_name(scene: str, split: str) -> str:
    return f"datasets/cos_eor_v11_pruned/{split}/{scene}.json.gz"


def navmesh_name(scene: str) -> str:
    return f"scene_datasets/igibson/scenes/{scene}_approx.navmesh"


def scene_files(data_dir: str | None, scene: str) -> tuple[Path, Path]:
    """Returns the paths of a scene's episode file and navigation mesh."""
    return episodes_file(data_dir, scene), _found(data_dir, scene, [navmesh_name(scene)])


def episodes_file(data_dir: str | None, scene: str) -> Path:
    return _found(data_dir, scene, [episodes_name(scene, each) for each in (*SPLITS, "*")])


def _found(data_dir: str | None, scene: str, names: list[str]) -> Path:
    """Returns the first of these files that exists. The error gives the last name."""
    folder = data_folder(data_dir)
    found = next(filter(Path.is_file, (folder / each for each in names)), None)
    if not found:
        raise InputError(
            f"{folder} lacks {names[-1]}; run `ellm housekeep fetch {scene}`, or set env.data_dir "
            "to a copy of Housekeep's data"
        )
    return found


def read_episode(path: Path, episode_id: int) -> EpisodeRecord:
    """Reads an episode by its id, which is not always its position in the file."""
    episodes = read_episodes(path)
    if episode_id not in episodes:
        raise InputError(
            f"{path} has no episode {episode_id}; its ids are {min(episodes)} to {max(episodes)}"
        )
    return episodes[episode_id]


def read_episodes(path: Path) -> dict[int, EpisodeRecord]:
    return _read_episodes(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _read_episodes(path: Path, modified: int) -> dict[int, EpisodeRecord]:
    try:
        with gzip.open(path) as file:
            data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_BYTES:,} bytes")
        content: Any = json.loads(data)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise InputError(f"{path} is not gzipped JSON ({error})") from None
    entries = content.get("episodes") if isinstance(content, dict) else None
    if not isinstance(entries, list):
        raise InputError(f"{path} has no list of `episodes`")
    episodes: dict[int, EpisodeRecord] = {}
    for position, entry in enumerate(entries):
        try:
            record = EpisodeRecord.model_validate(entry)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, ["episodes", position, *first["loc"]]))
            raise InputError(f"{path}, {where}: {first['msg']}") from None
        episodes.setdefault(record.episode_id, record)
    if not episodes:
        raise InputError(f"{path} has no episode")
    return episodes
