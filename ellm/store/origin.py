"""Which code and which machine a run began on, for its `run.json`."""

import json
import platform
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from ellm_common.limits import core_limit

_ROOT = Path(__file__).parents[2]


def origin() -> dict[str, str]:
    """Returns the `hardware`, and the `commit` if this code came from git."""
    found = {"commit": _commit(), "hardware": f"{_processor()}, {core_limit()} cores"}
    return {key: value for key, value in found.items() if value}


def _commit() -> str:
    """Returns the commit of a clone, with `-dirty` if it has changes, or of a `git+` install."""
    with suppress(OSError, subprocess.SubprocessError, metadata.PackageNotFoundError):
        if (_ROOT / ".git").exists() and (_ROOT / "ellm_common").is_dir():
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            return subprocess.run(command, cwd=_ROOT, capture_output=True, text=True).stdout.strip()
        source = json.loads(metadata.distribution("ellm-rl").read_text("direct_url.json") or "{}")
        return source.get("vcs_info", {}).get("commit_id", "")[:12]
    return ""


def _processor() -> str:
    with suppress(OSError):
        named = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        if named:
            return named[1]
    return platform.machine()
