"""Fits a run's settings to its captioner."""

from pathlib import Path
from typing import Any

from ellm.captioner.model_folder import StoredCaptioner
from ellm.errors import InputError
from ellm.settings import Settings


def run_captioner(settings: Settings) -> StoredCaptioner:
    """Refuses another model than the one that the run began with."""
    stored = StoredCaptioner.read(Path(str(settings.captioner.model)).expanduser().absolute())
    if lacking := [e for e in settings.learned_captions if e not in stored.description.arguments]:
        raise InputError(f"{stored.path} has no {lacking[0]} captioner; see captioner.use")
    if settings.captioner.digest not in (None, stored.digest):
        raise InputError(f"{stored.path} is not the captioner that this run began with")
    return stored


def pinned_captioner(settings: Settings) -> dict[str, Any]:
    """Overrides that name the model for good, and that give its threshold."""
    if not settings.learned_captions:
        return {}
    stored = run_captioner(settings)
    pinned: dict[str, Any] = {"captioner.model": stored.path, "captioner.digest": stored.digest}
    if "transition" in settings.learned_captions and settings.captioner.threshold is None:
        if (own := stored.description.sentence_encoder) != encoder_name(settings.reward.encoder):
            raise InputError(
                f"its threshold was chosen for reward.encoder={own}; use that encoder, or set "
                "captioner.threshold"
            )
        pinned["captioner.threshold"] = stored.description.threshold
    return pinned


def encoder_name(encoder: str) -> str:
    """A folder's is its absolute path."""
    folder = Path(encoder).expanduser()
    return str(folder.absolute()) if folder.is_dir() else encoder
