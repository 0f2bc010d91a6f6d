"""Pins down exactly which model answers, without loading it."""

import hashlib
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ellm_common.errors import InputError, first_line
from llm_service.cache.base import GoalCache
from llm_service.progress import Stage
from llm_service.queries import Choice, Goals, Query, cache_key
from llm_service.settings import LLMSettings

_MODEL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]
OPEN_PRECISIONS = {"auto": ("float32", "bfloat16"), "fastest": ("float32", "bfloat16", "int8")}
"""The values of `llm.dtype` that leave it to the hardware, and what each may come to."""


def pin_model(settings: LLMSettings) -> LLMSettings:
    """Returns `settings` with a fixed `revision`: a commit, or a folder's fingerprint."""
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


def model_identity(decided: LLMSettings, query: Query) -> str:
    """Returns a model's name in the cache. Built-in backends share it: all run the same weights.

    A server's weights cannot be seen, so its URL stands for them unless a revision is given.
    """
    manner: str = "float32" if decided.dtype in OPEN_PRECISIONS else decided.dtype
    if decided.chat:
        manner = "chat" if decided.url else f"{manner}/chat"
    if ":" in decided.backend:
        manner += f"/{decided.backend}{json.dumps(decided.options, sort_keys=True)}"
    unnamed = ("auto", "chat_tokens" if decided.chat else "echo")  # as in keys of version 1
    if decided.url and isinstance(query, Choice) and decided.scoring not in unnamed:
        manner += f"/{decided.scoring}"
    return f"{decided.model}@{decided.revision or decided.url}/{manner}"


def cached_answers(
    cache: GoalCache, pinned: LLMSettings, queries: Sequence[Query]
) -> list[Goals | None]:
    """Looks queries up. A setting that is still `auto` accepts any of its values, best first."""
    found: dict[Query, Goals | None] = dict.fromkeys(queries)
    for decided in _outcomes(pinned):
        missing = [query for query in found if found[query] is None]
        if missing:
            keys = [cache_key(model_identity(decided, query), query) for query in missing]
            found.update(zip(missing, cache.get(keys), strict=True))
    return [found[query] for query in queries]


def _outcomes(pinned: LLMSettings) -> list[LLMSettings]:
    updates: list[dict[str, object]] = [{}]
    if ":" in pinned.backend:
        return [pinned]
    if pinned.url and pinned.scoring == "auto":
        plain = [] if pinned.chat else ["echo", "top_tokens", "chat_tokens", "text"]
        updates = [{"scoring": each} for each in plain]
        updates += [{"chat": True, "scoring": each} for each in ("chat_tokens", "text")]
    elif not pinned.url and pinned.dtype in OPEN_PRECISIONS:
        updates = [{"dtype": each} for each in OPEN_PRECISIONS[pinned.dtype]]
    return [pinned.model_copy(update=each) for each in updates]


def hub_commit(name: str, revision: str | None = None) -> str:
    """Returns the commit of a Hugging Face model. Asks the hub only if it was never downloaded."""
    if revision and re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        path = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(path, str):
            path = hf_hub_download(name, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        advice = login_advice(name, error)
        if advice:
            raise InputError(advice) from None
        reason = first_line(error)
        raise InputError(
            f"{name!r} is neither a folder nor a model that Hugging Face serves ({reason})"
        ) from None
    return Path(path).parent.name


def login_advice(name: str, error: BaseException | None) -> str | None:
    """Returns how to log in, if the error or its cause is the hub's refusal of a gated model."""
    from huggingface_hub.errors import GatedRepoError

    while error and not isinstance(error, GatedRepoError):
        error = error.__cause__
    if error is None:
        return None
    return (
        f"{name} is gated: accept its terms at https://huggingface.co/{name}, then run "
        "`hf auth login`, or set HF_TOKEN, on each machine that loads it"
    )


def model_folder(pinned: LLMSettings, stage: Stage | None = None) -> str:
    """Returns the model's folder, downloading any missing file and reporting that to `stage`."""
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Bytes(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            self._counted = stage if options.get("unit") == "B" else None
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if self._counted and self.n >= self._counted.done:
                self._counted.done, self._counted.total = self.n, self.total or 0

    return downloaded_folder(pinned) or snapshot_download(
        pinned.model,
        revision=pinned.revision,
        tqdm_class=Bytes,
        allow_patterns=_MODEL_FILES,
        ignore_patterns="*/*",
    )


def downloaded_folder(pinned: LLMSettings) -> str | None:
    if Path(pinned.model).is_dir():
        return pinned.model
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(pinned.model, "config.json", revision=pinned.revision)
    complete = isinstance(config, str) and _is_complete(Path(config).parent)
    return str(Path(str(config)).parent) if complete else None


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
