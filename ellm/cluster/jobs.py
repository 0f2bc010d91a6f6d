"""What is different under `ray job submit`."""

import json
import os
from pathlib import Path

_JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def in_ray_job() -> bool:
    return _JOB_VARIABLE in os.environ


def lasting_path(path: str | os.PathLike[str]) -> Path:
    """Makes a path absolute, from `~/ellm` in a Ray job whose working folder will be deleted."""
    job = json.loads(os.environ.get(_JOB_VARIABLE, "{}"))
    temporary = (job.get("runtime_env") or {}).get("working_dir")
    return (Path.home() / "ellm" if temporary else Path.cwd()) / Path(path).expanduser()
