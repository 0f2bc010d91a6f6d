"""Finds the models that settings name, and names them so that they cannot change."""

from pathlib import Path
from typing import Any

from actors.goal_filter import load_hook
from actors.user_code import UserCodeError
from ellm.captioner.model_folder import StoredCaptioner
from ellm.checking import check_fit
from ellm.config import load_settings
from ellm.errors import InputError
from ellm.settings import Settings
from llm_service.identity import ModelNotFoundError, hub_commit, pin_model


def pin_models(settings: Settings) -> Settings:
    """Checks the environment, the models and the filter of a run, and fixes the LLM's revision.

    Paths become absolute, so that the settings mean the same from any folder.
    """
    check_fit(settings)
    problems, llm, encoder = [], settings.llm, settings.reward.encoder
    try:
        if settings.asks_llm:
            llm = pin_model(llm)
    except ModelNotFoundError as error:
        problems.append(f"llm.model: {error}")
    try:
        if settings.embeds_text:
            encoder = pinned_name(encoder)[0]
    except InputError as error:
        problems.append(f"reward.encoder: {error}")
    try:
        if settings.goals.filter and not settings.transfer.task:
            load_hook(settings.goals.filter)
    except UserCodeError as error:
        problems.append(f"goals.filter: {error}")
    try:
        captioner = _pinned_captioner(settings, encoder)
    except InputError as error:
        problems.append(f"captioner.model: {error}")
    if problems:
        raise InputError("\n".join(problems))
    paths = {"cache.dir": settings.cache.dir, "goals.templates": settings.goals.templates}
    paths["env.data_dir"] = settings.env.data_dir
    absolute = {key: Path(path).expanduser().absolute() for key, path in paths.items() if path}
    overrides = {**absolute, **captioner, "reward.encoder": encoder}
    return load_settings(settings.model_copy(update={"llm": llm}), overrides=overrides)


def pinned_name(name: str) -> tuple[str, str | None]:
    """A folder's absolute path, or a Hugging Face model and its commit."""
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder.absolute()), None
    try:
        return name, hub_commit(name)
    except ModelNotFoundError as error:
        raise InputError(str(error)) from None


def run_captioner(settings: Settings) -> StoredCaptioner:
    """Refuses another model than the one that the run began with."""
    stored = StoredCaptioner.read(Path(str(settings.captioner.model)).expanduser().absolute())
    if lacking := [e for e in settings.learned_captions if e not in stored.description.arguments]:
        raise InputError(f"{stored.path} has no {lacking[0]} captioner; see captioner.use")
    if settings.captioner.digest not in (None, stored.digest):
        raise InputError(f"{stored.path} is not the captioner that this run began with")
    return stored


def _pinned_captioner(settings: Settings, encoder: str) -> dict[str, Any]:
    """Overrides that name the model for good, and that give its threshold."""
    if not settings.learned_captions:
        return {}
    stored = run_captioner(settings)
    pinned: dict[str, Any] = {"captioner.model": stored.path, "captioner.digest": stored.digest}
    if "transition" in settings.learned_captions and settings.captioner.threshold is None:
        if (own := stored.description.sentence_encoder) != encoder:
            raise InputError(
                f"its threshold was chosen for reward.encoder={own}; use that encoder, or set "
                "captioner.threshold"
            )
        pinned["captioner.threshold"] = stored.description.threshold
    return pinned
