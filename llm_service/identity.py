"""Pins down exactly which model answers, without loading it."""

import hashlib
import json
import re
from pathlib import Path

from ellm_common.errors import InputError, first_line
from llm_service.settings import LLMSettings

_MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


def pin_model(settings: LLMSettings) -> LLMSettings:
    """`settings` with a `revision` that cannot move: a commit, or a folder's fingerprint."""
    if (
        settings.url
        or ":" in settings.backend
        or (settings.backend == "none" and settings.revision)
    ):
        return settings  # the files are elsewhere
    folder = Path(settings.model).expanduser()
    if folder.is_dir():
        update = {"model": str(folder.resolve()), "revision": _fingerprint(folder)}
    else:
        update = {"revision": hub_commit(settings.model, settings.revision)}
    return settings.model_copy(update=update)


def model_identity(pinned: LLMSettings) -> str:
    """What the cache knows a model by. Built-in backends are left out: all run the same weights.

    A server's weights cannot be seen, so its URL stands for them unless a revision is given.
    """
    manner: str = "chat" if pinned.chat else pinned.dtype
    if ":" in pinned.backend:
        manner += f"/{pinned.backend}{json.dumps(pinned.options, sort_keys=True)}"
    return f"{pinned.model}@{pinned.revision or pinned.url}/{manner}"


def hub_commit(name: str, revision: str | None = None) -> str:
    """The commit of a Hugging Face model. Asks the hub only if it was never downloaded."""
    if revision and re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        path = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(path, str):
            path = hf_hub_download(name, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        reason = first_line(error)
        raise InputError(
            f"{name!r} is neither a folder nor a model that Hugging Face serves ({reason})"
        ) from None
    return Path(path).parent.name


def model_folder(pinned: LLMSettings) -> str:
    """Where the model's files are. They are downloaded if one is missing."""
    if Path(pinned.model).is_dir():
        return pinned.model
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    config = try_to_load_from_cache(pinned.model, "config.json", revision=pinned.revision)
    if isinstance(config, str) and _is_complete(folder := Path(config).parent):
        return str(folder)
    return snapshot_download(
        pinned.model, revision=pinned.revision, allow_patterns=_MODEL_FILES, ignore_patterns="*/*"
    )


def _is_complete(folder: Path) -> bool:
    index, weights = folder / "model.safetensors.index.json", ["model.safetensors"]
    if index.exists():
        weights = json.loads(index.read_text())["weight_map"].values()
    return all((folder / name).exists() for name in ["tokenizer.json", *weights])


def _fingerprint(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} has no config.json, so it is not a model")
    files = [(path.name, path.stat()) for path in sorted(folder.iterdir()) if path.is_file()]
    listing = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]
