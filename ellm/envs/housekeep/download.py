"""Downloads a scene's two files. One is put in place only once it has been checked."""

import logging
from collections.abc import Callable
from pathlib import Path

import pooch

from ellm.envs.housekeep.files import SPLITS, episodes_name, navmesh_name, read_episodes
from ellm.envs.housekeep.navmesh import read_navmesh
from ellm_common.errors import InputError, RunError
from ellm_common.files import draft_of

logger = logging.getLogger("ellm")

TIMEOUT_SECONDS = 60
SHA256 = {
    "Benevolence_1_int.json.gz": "dd5e0a2487b56b5b1107989cc94b71eb09c5aa1548f2d27075724d641dcdc5f3",
    "Pomaria_2_int.json.gz": "76e9a1564a13a74357ee06db5a9a161e5f0928ff03f08d655fd0f4413512ee74",
    "Benevolence_1_int_approx.navmesh": (
        "9964c7b6f271b8222bcfa72d2a9eb8c298e017e9f99f6f95414ee6e7030a61bf"
    ),
    "Pomaria_2_int_approx.navmesh": (
        "ddfe9d75154ae5d069faeebabfd420e33a47e7252dcf0b46dfdde8d82b67f942"
    ),
    "Rs_int_approx.navmesh": "ababa89d28d0e6ad2c7201de72856d19ba8c2208baec4fa58c64dbdb9da79741",
}
"""The checksums at the pinned commit. Any other file is checked by reading it."""

Reader = Callable[[Path], object]


def fetch_scene(scene: str, folder: Path, url: str) -> list[Path]:
    return [
        _fetch_one([episodes_name(scene, split) for split in SPLITS], read_episodes, folder, url),
        _fetch_one([navmesh_name(scene)], read_navmesh, folder, url),
    ]


def _fetch_one(names: list[str], read: Reader, folder: Path, url: str) -> Path:
    """Returns the first of `names` that is in the folder, or else that can be downloaded."""
    present = next(filter(Path.is_file, (folder / name for name in names)), None)
    if present:
        fault = _fault(present, present.name, read)
        if fault:
            raise InputError(f"{present} is there already, but {fault}; remove it, and try again")
        return present
    for name in names:
        if _download(f"{url.rstrip('/')}/{name}", folder / name, read):
            return folder / name
    raise InputError(f"{url} has no {Path(names[0]).name}; is that scene's name right?")


def _download(url: str, path: Path, read: Reader) -> bool:
    """Downloads and checks a file. Returns False if the server has no such file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(path) as draft:
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, draft, None)
            fault = _fault(draft, path.name, read)
            if fault:
                raise RunError(f"{url} was downloaded, but {fault}")
    except OSError as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            return False
        raise RunError(f"cannot download {url} to {path.parent}: {error}") from None
    if path.name not in SHA256:
        logger.info("%s has no known checksum; it was checked by reading it", path.name)
    return True


def _fault(path: Path, name: str, read: Reader) -> str | None:
    if name in SHA256:
        intact = pooch.file_hash(str(path)) == SHA256[name]
        return None if intact else "its SHA-256 is not that of the pinned commit"
    try:
        read(path)
    except InputError as error:
        return str(error).replace(str(path), "it")
    return None
