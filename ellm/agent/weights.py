"""Reads a run's trained weights."""

from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from learner.checkpoint import Checkpoint, load_checkpoint

CHECKPOINTS = ("newest", "best")


def stored_weights(folder: RunFolder, checkpoint: str = "newest") -> Checkpoint:
    """Returns the `newest` or the `best` checkpoint, without its replay."""
    if checkpoint not in CHECKPOINTS:
        raise InputError(f"checkpoint: should be {' or '.join(CHECKPOINTS)}, not {checkpoint!r}")
    folder.check_has_agent()
    path = folder.best if checkpoint == "best" else folder.checkpoints
    folder.fetch(f"{path.name}/", without="replay.safetensors")
    if checkpoint == "best" and not path.exists():
        raise InputError(
            f"{folder.location} has no best checkpoint: a run keeps one with eval.every"
        )
    return load_checkpoint(path, files=["learner"])
