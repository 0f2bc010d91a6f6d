"""Finds the models that settings name, and names them so that they cannot change."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from actors.goals.filter import load_hook
from ellm.config.fields import keys_with, values_of
from ellm.config.loading import merge_settings
from ellm.config.settings import Settings
from ellm.run.fit import check_fit
from ellm.store.captioner_folder import StoredCaptioner
from ellm_common.errors import InputError, UserCodeError
from ellm_common.event_loops import run_apart
from ellm_common.settings import Role
from llm_service.errors import LLMError
from llm_service.identity import hub_commit, pin_model
from llm_service.local import api_key
from llm_service.settings import LLMSettings

logger = logging.getLogger("ellm")

LOADING_SECONDS = 60


def pin_models(settings: Settings) -> Settings:
    """Checks the environment, the models and the filter of a run, and fixes the models' revisions.

    Paths become absolute, so that the settings mean the same from any folder.
    """
    return pin_checked(check_fit(settings))


def pin_checked(settings: Settings) -> Settings:
    """Does as `pin_models`, for settings that are known to fit their environment."""
    problems = []
    llm, paths = settings.llm, values_of(settings, keys_with(Role.PATH))
    pinned: dict[str, Any] = {key: _absolute(each) for key, each in paths.items() if each}

    @contextmanager
    def checking(key: str) -> Iterator[None]:
        try:
            yield
        except (InputError, UserCodeError) as error:
            problems.append(f"{key}: {error}")

    with checking("llm.model"):
        if settings.needs_llm:
            llm = _pinned_server(llm) if llm.asks_server else pin_model(llm)
    pinned["reward.encoder"] = encoder = settings.reward.encoder
    with checking("reward.encoder"):
        if settings.embeds_text:
            encoder, commit = pinned_name(encoder, settings.reward.revision)
            pinned |= {"reward.encoder": encoder, "reward.revision": commit}
    with checking("goals.filter"):
        if settings.goals.filter and not settings.transfer.task:
            load_hook(settings.goals.filter)
    with checking("captioner.model"):
        pinned |= _pinned_captioner(settings, encoder)
    if problems:
        raise InputError("\n".join(problems))
    return merge_settings(settings.model_copy(update={"llm": llm}), overrides=pinned)


def probe_server(llm: LLMSettings) -> LLMSettings:
    """Asks the LLM server, and returns the settings with its model and best way of scoring."""
    from llm_service.backends.http.backend import HTTPBackend

    async def ask() -> LLMSettings:
        backend = HTTPBackend(llm, api_key(llm.url))
        try:
            return await backend.connect()
        finally:
            await backend.close()

    return run_apart(ask())


def _pinned_server(llm: LLMSettings) -> LLMSettings:
    """Probes the server if need be. A failure only warns, since the cache may have every answer."""
    from llm_service.backends.http.probe import describe

    if llm.scoring != "auto" and llm.names_model:
        return llm
    try:
        found = probe_server(llm) if llm.names_model else _probe_once_loaded(llm)
    except LLMError as error:
        logger.warning(
            "Warning: the LLM failed, so this goes only as far as the cache has its answers%s: %s",
            "" if llm.names_model else " (which it finds by llm.model)",
            error,
        )
        return llm
    if llm.names_model and found.model != llm.model:
        logger.warning("Warning: %s ignores llm.model, and answers with %s", llm.url, found.model)
    logger.info("LLM: %s", describe(found))
    return found


def _probe_once_loaded(llm: LLMSettings) -> LLMSettings:
    """Waits for a server that is loading its model, since only it can tell the model's name."""
    from llm_service.backends.http.faults import LoadingError

    deadline, has_told = time.monotonic() + LOADING_SECONDS, False
    while time.monotonic() < deadline:
        try:
            return probe_server(llm)
        except LoadingError as error:
            if not has_told:
                logger.info("Waiting for the LLM: %s", error)
            has_told = True
            time.sleep(1)
    return probe_server(llm)


def pinned_name(name: str, revision: str | None = None) -> tuple[str, str | None]:
    """Returns a folder's absolute path and None, or a Hugging Face model and its commit."""
    if Path(name).expanduser().is_dir():
        return _absolute(name), None
    return name, hub_commit(name, revision)


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def run_captioner(settings: Settings) -> StoredCaptioner:
    """Reads the run's captioner, and refuses any but the one that the run began with."""
    stored = StoredCaptioner.read(Path(str(settings.captioner.model)).expanduser().absolute())
    lacking = [e for e in settings.learned_captions if e not in stored.description.arguments]
    if lacking:
        raise InputError(f"{stored.path} has no {lacking[0]} captioner; see captioner.use")
    if settings.captioner.digest not in (None, stored.digest):
        raise InputError(f"{stored.path} is not the captioner that this run began with")
    return stored


def _pinned_captioner(settings: Settings, encoder: str) -> dict[str, Any]:
    """Returns overrides that fix the captioner's path, digest and threshold."""
    if not settings.learned_captions:
        return {}
    stored = run_captioner(settings)
    pinned: dict[str, Any] = {"captioner.model": stored.path, "captioner.digest": stored.digest}
    if "transition" in settings.learned_captions and settings.captioner.threshold is None:
        own = stored.description.sentence_encoder
        if own != encoder:
            raise InputError(
                f"its threshold was chosen for reward.encoder={own}; use that encoder, or set "
                "captioner.threshold"
            )
        pinned["captioner.threshold"] = stored.description.threshold
    return pinned
