"""Carries out serial trials in processes of this machine, without Ray.

Run as a module, it is such a process. Python's own pools would run the user's script again in
each, and would lose every run when one dies.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path

import cloudpickle

from ellm.store.run_folder import Run
from ellm.sweeps.grid import Trial
from ellm.sweeps.trials import RETRIES, STOP_SECONDS, WAIT_SECONDS, carry_out
from ellm_common.errors import InputError, RunError, located
from ellm_common.parts import DEFINED, Definitions


class ProcessPool:
    """Starts processes as they are needed, and keeps them for the next trials."""

    def __init__(self, root: Path | str, room: int, variables: Mapping[str, str]) -> None:
        """`variables` are the environment variables of the processes."""
        self.room = room
        self._root, self._variables = root, variables
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._running: dict[Connection, Trial] = {}
        self._deaths: Counter[str] = Counter()

    def submit(self, trial: Trial) -> None:
        idle = next((each for each in self._processes if each not in self._running), None)
        link = idle or self._start()
        self._running[link] = trial
        with suppress(OSError):  # it has died, which `collect` will find
            link.send_bytes(cloudpickle.dumps((Definitions(DEFINED), trial, self._root)))

    def collect(self) -> list[tuple[Trial, Run | str]]:
        ready = wait(list(self._running), WAIT_SECONDS)
        ended: list[tuple[Trial, Run | str]] = []
        for link in [each for each in self._running if each in ready]:
            trial = self._running.pop(link)
            try:
                ended.append((trial, link.recv()))
            except (EOFError, OSError):
                code = self._end(link, time.monotonic() + STOP_SECONDS)
                self._deaths[trial.path] += 1
                if self._deaths[trial.path] <= RETRIES:
                    self.submit(trial)
                else:
                    ended.append((trial, f"its process keeps dying, last with exit code {code}"))
        return ended

    def stop(self) -> None:
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for link in list(self._processes):
            self._end(link, deadline)

    def _start(self) -> Connection:
        link, theirs = Pipe()
        inherited = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with theirs:
            self._processes[link] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env={**self._variables, **inherited},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the sweep, which then stops its runs
            )
        return link

    def _end(self, link: Connection, deadline: float) -> int:
        link.close()  # or the process would wait for another trial
        with self._processes.pop(link) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
            process.kill()
        return process.returncode


def _serve(link: Connection) -> None:
    os.set_inheritable(link.fileno(), False)  # or a server that a run starts would hide its death
    sweep = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_stop_when_closed, args=[sweep], daemon=True).start()
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            link.send(_outcome(link.recv_bytes()))


def _outcome(order: bytes) -> Run | str:
    try:
        _, trial, root = cloudpickle.loads(order)
        logging.basicConfig(format=f"{trial.path}: %(message)s", force=True)
        return carry_out(trial, root)
    except (InputError, RunError, OSError) as error:
        return str(error)
    except Exception as error:
        return located(error)


def _stop_when_closed(pipe: int) -> None:
    """Has the run save a checkpoint and end, however the sweep's own process has ended."""
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
