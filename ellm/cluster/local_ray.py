"""Starts Ray so that it talks to loopback only and leaves the user's home alone.

Left to itself, Ray finds its address by way of a public one, asks cloud metadata servers where
it is (even with usage statistics off), and keeps files in the home folder.
"""

import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from ellm_common.errors import RunError, first_line
from ellm_common.reaper import Reaper
from ellm_common.signals import undisturbed

OBJECT_STORE_BYTES = 256 * 2**20

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",  # no such scheme, so nothing can be sent
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # makes the node's address 127.0.0.1
    "RAY_GRAFANA_HOST": "DISABLED",
}


def quiet_environment(home: Path) -> dict[str, str]:
    """Returns the variables that give Ray's processes `home`, but keep the user's caches."""
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")  # with this, no metadata look-ups
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    kept = {"XDG_CACHE_HOME": cache, "PYTHONUSERBASE": site.getuserbase()}
    kept["RAY_worker_niceness"] = str(os.nice(0))  # not 15, at which any busy program starves them
    return _QUIET | kept | {"HOME": str(home)}


@contextmanager
def loopback_only() -> Iterator[None]:
    """Keeps RLlib on loopback: it looks up the node's address even when Ray is not running."""
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def keeping_sigterm() -> Iterator[None]:
    """Keeps this process's handler of SIGTERM, which Ray replaces as it starts and as it ends."""
    handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
    try:
        with patch("ray._private.utils.set_sigterm_handler"):
            yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray's C++ has set one too


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """Runs a private Ray instance, behind a token that is never written to disk."""
    import ray
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with tempfile.TemporaryDirectory(prefix="ellm-home-") as home, loopback_only():
        reaper = Reaper()  # after a SIGKILL, Ray's agents would stay on to report it
        try:
            with patch.dict(os.environ, quiet_environment(Path(home)) | token), reaper.adopting():
                AuthenticationTokenLoader.instance().reset_cache()
                _start(cpus)
            yield
        finally:
            with undisturbed(), keeping_sigterm():
                ray.shutdown(wait_for_processes=True)
                reaper.reap()
            AuthenticationTokenLoader.instance().reset_cache()


def _start(cpus: int) -> None:
    import ray

    try:
        with keeping_sigterm():
            ray.init(
                address="local",
                num_cpus=cpus,
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                logging_level="error",
            )
    except Exception as error:  # when it times out, Ray raises a plain one
        raise RunError(
            f"Ray did not start: {first_line(error)}\n"
            "if this machine is busy, try again; or do without Ray, with --set serial=true"
        ) from error
