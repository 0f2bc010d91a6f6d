"""Gives a secret from the environment only to a host that this user has named for it.

A run can come from anyone, so the URLs in its config do not count. Those in the user's own
arguments and files do. They are remembered, so that the user's own runs need not name them again.
"""

import hashlib
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ellm_common.files import user_cache

logger = logging.getLogger("ellm")

API_KEY_VARIABLE = "ELLM_API_KEY"
REDIS_PASSWORD_VARIABLE = "ELLM_REDIS_PASSWORD"
VARIABLES = {"llm.url": API_KEY_VARIABLE, "cache.url": REDIS_PASSWORD_VARIABLE}
"""For each setting that names a host, the variable that holds its secret."""

_named_here: set[Path] = set()


def name_hosts(typed: Mapping[str, Any]) -> None:
    """Allows the present secrets for the hosts in settings that the user wrote, by dotted key."""
    for setting in VARIABLES.keys() & typed.keys():
        secret = _secret(setting) if typed[setting] else None
        if secret:
            with suppress(ValueError):  # a malformed URL is reported with the other settings
                _remember(_permit(str(typed[setting]).strip(), secret))


def secret_for(setting: str, url: str | None) -> str | None:
    """Returns the secret that goes with `setting`, unless `url` is a host that may not have it."""
    secret = _secret(setting)
    if url is None or secret is None:
        return secret
    permit = _permit(url, secret)
    if permit in _named_here or permit.exists():
        return secret
    _explain(setting, _host(url))
    return None


def _secret(setting: str) -> str | None:
    return os.environ.get(VARIABLES[setting], "").strip("\r\n") or None


def _host(url: str) -> str:
    parts = urlsplit(url)
    place = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{place or parts.path}"  # a Unix socket has only a path


def _permit(url: str, secret: str) -> Path:
    """Names the empty file that stands for this pair of a host and a secret."""
    digest = hashlib.pbkdf2_hmac("sha256", secret.encode(), _host(url).encode(), 10_000)
    return user_cache() / "named-hosts" / digest.hex()


def _remember(permit: Path) -> None:
    _named_here.add(permit)
    with suppress(OSError):  # then a later command has to name the host again, and says so
        permit.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        permit.touch()


@cache
def _explain(setting: str, host: str) -> None:
    logger.warning(
        "Warning: %s is not sent to %s, which only a run's config names. If you trust that host, "
        "give its URL yourself, with --set %s=URL",
        VARIABLES[setting],
        host,
        setting,
    )
