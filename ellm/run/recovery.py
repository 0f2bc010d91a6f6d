"""Finds where a run goes on from, and sets aside the damaged files that would be in its way."""

import logging
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from ellm.config.settings import Settings
from ellm.store.run_folder import LOGS, STATUS_FILE, RunFolder
from ellm_common.errors import InputError
from ellm_common.files import read_json_object
from learner.checkpoint import Checkpoint, find_checkpoint, list_checkpoints, read_checkpoint

logger = logging.getLogger("ellm")


def starting_point(folder: RunFolder, settings: Settings) -> Checkpoint | None:
    """Returns the newest intact checkpoint. It deletes nothing, and a refusal changes nothing."""
    paths = list_checkpoints(folder.checkpoints)
    # In a store, one without a manifest is an upload that broke off.
    if not paths or (folder.uploaded and not any((e / "manifest.json").exists() for e in paths)):
        if folder.finished:  # starting again would wipe its results
            raise InputError(f"{folder.location} has finished, but its checkpoints are gone")
        logger.warning("The run has no checkpoint, so it starts from the beginning")
        _set_aside_inessentials(folder)
        if paths or any(log.stat().st_size for name in LOGS for log in folder.path.glob(name)):
            logger.warning("What it had is kept in %s", folder.set_aside(paths))
        return None
    try:
        path, checkpoint = find_checkpoint(folder.checkpoints)
    except InputError as error:
        raise InputError(
            f"{error}\nnothing was changed; restore one, or move that folder away to start again"
        ) from None
    done = checkpoint.state["progress"]["steps"]
    if done > settings.steps:
        raise InputError(f"steps is the new total, and the run has taken {done:,} already")
    _set_aside_inessentials(folder)
    unread = paths[: paths.index(path)]
    if unread:
        logger.warning("What could not be read is kept in %s", folder.set_aside(unread))
    logger.info("Resuming from step %s", f"{done:,}")
    return checkpoint


def _set_aside_inessentials(folder: RunFolder) -> None:
    place = folder.path / "set-aside" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    for path in list(_damaged_inessentials(folder)):
        kept = place / path.relative_to(folder.path)
        kept.parent.mkdir(parents=True, exist_ok=True)
        path.rename(kept)
        logger.warning("%s is damaged, so the run goes on without it; it is in %s", path, kept)


def _damaged_inessentials(folder: RunFolder) -> Iterator[Path]:
    """Yields the damaged files that a run would read or write to, but can do without."""
    for path in (folder.best, folder.path / "tensorboard", folder.checkpoints / "partial"):
        if os.path.lexists(path) and not path.is_dir():
            yield path
    for path in (folder.path / name for name in (*LOGS, STATUS_FILE)):
        if os.path.lexists(path) and not (path.is_file() and os.access(path, os.R_OK)):
            yield path
    yield from (path for path in list_checkpoints(folder.best) if not _has_scored_weights(path))
    summary = folder.path / "summary.json"
    if os.path.lexists(summary) and not _is_summary(summary):
        yield summary


def _has_scored_weights(path: Path) -> bool:
    try:
        return "score" in read_checkpoint(path, ["learner"]).state
    except InputError:
        return False


def _is_summary(path: Path) -> bool:
    try:
        return isinstance(read_json_object(path).get("steps"), int)
    except InputError:
        return False
