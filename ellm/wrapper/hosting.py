"""Finds the program's hub, or starts it.

The main process hosts it, if that wraps an env first. Else a worker, such as one of a
`SubprocVecEnv`, starts a process for it, which ends with the program. Processes of one program
know each other by the random key that `multiprocessing` hands down, and meet at a Unix socket.
"""

import atexit
import hashlib
import multiprocessing.util
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache, partial
from multiprocessing.managers import BaseManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import psutil
from filelock import FileLock

from ellm.wrapper.messages import Call
from ellm_common.errors import RunError

if TYPE_CHECKING:
    from ellm.wrapper.hub import Hub

LOOK_EVERY_SECONDS = 0.2


def find_hub() -> Call:
    """In a process that has joined a Ray cluster, the hub is an actor of its job."""
    ray = sys.modules.get("ray")
    if ray and ray.is_initialized():
        from ellm.wrapper.ray_hub import cluster_hub

        return cluster_hub()
    return _program_hub(os.getpid())


class _Manager(BaseManager):
    """Carries calls between processes."""


class _Doorway:
    """Takes calls as cloudpickle wrote them, since they may hold the classes of a script."""

    def __init__(self, hub: "Hub") -> None:
        self._hub = hub

    def call(self, message: bytes) -> bytes:
        return cloudpickle.dumps(self._hub.call(*pickle.loads(message)))


@cache
def _program_hub(_process: int) -> Call:
    """A forked process must not take its parent's result, so the cache is by process."""
    folder = _meeting_place()
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "socket").exists():
            parent = multiprocessing.parent_process()
            if parent is None:
                return _host(folder).call
            _start_host(folder, parent.pid)
    _Manager.register("doorway")
    manager: Any = _Manager(str(folder / "socket"))
    manager.connect()
    return partial(_call_through, manager.doorway())


def _meeting_place() -> Path:
    key = bytes(multiprocessing.current_process().authkey)
    return Path(tempfile.gettempdir(), f"ellm-{hashlib.sha256(key).hexdigest()[:20]}")


def _call_through(doorway: Any, *arguments: Any) -> Any:
    try:
        return pickle.loads(doorway.call(cloudpickle.dumps(arguments)))
    except (EOFError, ConnectionError) as error:
        raise RunError("the process that runs this program's LLM has ended") from error


def _host(folder: Path) -> "Hub":
    """Starts the hub in this process, and lets the program's other processes in."""
    from ellm.run.local_services import local_models
    from ellm.wrapper.hub import Hub

    hub = Hub(partial(local_models, served=False))
    _Manager.register("doorway", partial(_Doorway, hub))
    server = _Manager(str(folder / "socket")).get_server()
    threading.Thread(target=server.serve_forever, name="ellm-hub", daemon=True).start()
    atexit.register(_close, hub, folder, os.getpid())
    return hub


def _close(hub: "Hub", folder: Path, host: int) -> None:
    if os.getpid() == host:
        hub.close()
        # Python removes the socket later, and would complain if it were gone.
        multiprocessing.util.Finalize(None, shutil.rmtree, [folder, True], exitpriority=-1)


def _start_host(folder: Path, program: int | None) -> None:
    """Returns once the new process listens. Ctrl-C passes it by, so that wrappers can close."""
    process = subprocess.Popen(
        [sys.executable, "-c", f"import {__name__} as hosting; hosting.main()"],
        stdin=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
    )
    assert process.stdin is not None
    with process.stdin as pipe:
        pickle.dump((bytes(multiprocessing.current_process().authkey), program), pipe)
    while not (folder / "ready").exists():
        if process.poll() is not None:
            raise RunError("the process for this program's LLM could not start; see its error")
        time.sleep(LOOK_EVERY_SECONDS / 4)


def main() -> None:
    """Hosts the hub until the program that is named on standard input has ended."""
    multiprocessing.current_process().authkey, program = pickle.load(sys.stdin.buffer)
    _host(_meeting_place())
    (_meeting_place() / "ready").touch()
    with suppress(psutil.NoSuchProcess):
        watched = psutil.Process(program)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(LOOK_EVERY_SECONDS)
