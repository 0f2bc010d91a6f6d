"""Joins a Ray cluster, or starts a private Ray."""

import importlib
import os
import pkgutil
import re
import socket
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError

from ellm.cluster.failures import explained_failures
from ellm.cluster.jobs import in_ray_job
from ellm.cluster.local_ray import keeping_sigterm, local_ray
from ellm.cluster.sharing import LOCAL, chosen_address
from ellm.config.parts import own_parts
from ellm.config.settings import Settings
from ellm.shadowing import PACKAGES, check_working_folder
from ellm_common.errors import InputError, first_line
from ellm_common.limits import memory_limit
from ellm_common.parts import DEFINED

ACTOR_BYTES = 400 * 10**6
"""About what a rollout actor takes before it has any environments."""
CONNECT_SECONDS = 3


@contextmanager
def ray_cluster(
    address: str | None, cpus: int, processes: Mapping[str, int], modules: Iterable[str]
) -> Iterator[bool]:
    """Joins or starts Ray, and yields whether it joined a cluster that was already there.

    A private Ray gets `cpus`, provided that there is memory for the `processes` of each setting. A
    joined cluster is sent the user's `modules` along with ours.
    """
    if ray.is_initialized():
        if address is not None:
            raise InputError("this process has joined a Ray cluster already; give no address")
        yield True
        return
    check_working_folder()
    address = chosen_address(address)
    if address == LOCAL:
        for setting, count in processes.items():
            _check_memory(setting, count)
        with local_ray(cpus), explained_failures():
            yield False
        return
    try:
        _join(address, sorted({*PACKAGES, *modules}))
        with explained_failures():
            yield True
    finally:
        with keeping_sigterm():
            ray.shutdown()


def user_modules(settings: Settings) -> list[str]:
    """Lists the modules of the user's parts and filter, and those loaded from the working folder.

    Installed packages are left out.
    """
    own = {kind: name for kind, name in own_parts(settings).items() if name not in DEFINED}
    names = [kind.load(name).__module__ for kind, name in own.items()]
    names += [each for each in [*own.values(), settings.goals.filter] if each and ":" in each]
    tops = [re.split(r"[.:]", name)[0] for name in names]
    if tops:
        beside = {each.name for each in pkgutil.iter_modules([os.getcwd()])} - {*PACKAGES}
        tops += sorted(beside & sys.modules.keys())
    files = {name: getattr(sys.modules.get(name), "__file__", None) or "" for name in tops}
    return [name for name in files if name in sys.modules and "-packages" not in files[name]]


def _join(address: str, modules: list[str]) -> None:
    if "://" in address:
        raise InputError(
            "a Ray address here is `auto` or the head's HOST:PORT, seen from one of the cluster's "
            "nodes, not a URL; from elsewhere, use `ray job submit`"
        )
    if address != "auto":
        _check_reachable(address)
    # A job brings its own code. Otherwise send ours, so that every node runs the same.
    code = None if in_ray_job() else {"py_modules": list(map(importlib.import_module, modules))}
    try:
        with keeping_sigterm():
            ray.init(address=address, runtime_env=code, logging_level="error")
    except AuthenticationError:
        raise InputError(
            f"the Ray cluster at {address} wants its token: set RAY_AUTH_MODE=token, and "
            "RAY_AUTH_TOKEN or ~/.ray/auth_token"
        ) from None
    except Exception as error:  # when it times out, Ray raises a plain one
        raise InputError(f"cannot join the Ray cluster at {address}: {first_line(error)}") from None


def _check_reachable(address: str) -> None:
    """Refuses an address at which nothing listens, since Ray would try it for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("it is not `auto` or HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {error}") from None


def _check_memory(setting: str, count: int) -> None:
    needed, present = count * ACTOR_BYTES, memory_limit()
    if needed > present:
        raise InputError(
            f"{setting}: {count} processes need about {needed / 1e9:.0f} GB, and there are "
            f"{present / 1e9:.1f} GB here; take fewer, or a cluster (--address)"
        )
