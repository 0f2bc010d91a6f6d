"""Resolves the paths and URIs by which users name run folders."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from ellm.cluster.jobs import in_ray_job, lasting_path
from ellm.config.settings import Settings
from ellm.store.run_folder import Run, RunFolder
from ellm_common.errors import InputError
from ellm_common.urls import is_secret

logger = logging.getLogger("ellm")

Location = Run | str | os.PathLike[str]

_STORES = ("s3", "gs")


def default_location(settings: Settings) -> Path:
    """Names a new run's folder: in a Ray job by its settings alone, so that a retry finds it."""
    parts = settings.method, settings.transfer.mode, settings.transfer.task, f"seed{settings.seed}"
    name = "-".join(filter(None, parts)).replace(":", ".")
    if not in_ray_job():
        return Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{name}")
    lasting = settings.public()
    if settings.transfer.task:  # its source's prompts may be in a temporary folder
        lasting["goals"]["templates"] = None
    digest = hashlib.sha256(json.dumps(lasting, sort_keys=True).encode()).hexdigest()
    return Path("runs", f"{name}-{digest[:8]}")


def inside(folder: Path | str, path: str) -> Path | str:
    """Joins a relative path to a `RunFolder.location`, which may be a URI with a query."""
    if isinstance(folder, Path):
        return folder / path
    root, mark, query = folder.partition("?")
    return folder if path == "." else f"{root.rstrip('/')}/{quote(path)}{mark}{query}"


@contextmanager
def open_folder(location: Location) -> Iterator[RunFolder]:
    """Opens a run folder, local or in object storage, without writing to it."""
    text = os.fspath(location.path if isinstance(location, Run) else location)
    scheme, is_uri, _ = text.partition("://")
    if not is_uri or scheme == "file":
        yield RunFolder(lasting_path(unquote(urlsplit(text).path) if is_uri else text))
        return
    if scheme not in _STORES:
        raise InputError(f"a run folder is a path, or an s3:// or gs:// URI, not {scheme}://")
    if "@" in text or any(map(is_secret, text.partition("?")[2].split("&"))):
        raise InputError("a run folder's URI must hold no credentials; put them in the environment")
    from ellm.store.object_storage import StoredRunFolder

    staging, folder = Path(tempfile.mkdtemp(prefix="ellm-run-")), None
    try:
        folder = StoredRunFolder(text, staging)
        yield folder
    finally:
        if folder and folder.unpublished:
            logger.warning("The whole run folder is kept in %s", staging)
        else:
            shutil.rmtree(staging)
