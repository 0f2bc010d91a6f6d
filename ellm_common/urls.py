"""Keeps the secrets in a URL out of messages and files."""

import re
from urllib.parse import unquote

_OPTION_STARTS = re.compile(r"[&;](?=[^&;]*=)")


def is_secret(option: str) -> bool:
    """Tells whether a `name=value` option of a URL's query holds a secret."""
    return bool(re.search("pass|pwd|secret|token|key$", unquote(option.split("=")[0]).lower()))


def redact(url: str) -> str:
    """Returns `url` without its password, wherever a URL can hold one."""
    scheme, _, rest = url.partition("://")
    base, _, query = rest.partition("?")
    options = [each for each in _OPTION_STARTS.split(query) if each and not is_secret(each)]
    credentials, _, place = (base + (f"?{'&'.join(options)}" if options else "")).rpartition("@")
    user, has_password, _ = credentials.partition(":")  # a word alone is often meant as a password
    return f"{scheme}://" + (f"{user}:@" if user and has_password else "") + place
