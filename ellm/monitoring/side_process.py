"""Starts and ends the process that plays side episodes, which is `ellm.play.side_episode`."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from ellm_common.limits import core_limit
from ellm_common.parts import Definitions

NICENESS = 5
"""Added to the run's niceness. With much more, the process would starve on a busy machine."""


@dataclass(frozen=True)
class AgentSource:
    """Tells the side process where to find the agent."""

    run: Path | str
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """A running run's own settings, which a resume may have changed from the stored ones."""
    definitions: Definitions = field(default_factory=Definitions)


class SideProcess:
    """A process that shares no state with a run, sees no GPU, and ends with its `connection`."""

    def __init__(self, source: AgentSource) -> None:
        pickled = cloudpickle.dumps(source)
        with ExitStack() as stack:
            scratch = tempfile.mkdtemp(prefix="ellm-side-")
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            (Path(scratch) / "source").write_bytes(pickled)
            self._log = Path(scratch) / "log"
            self.connection, theirs = Pipe()
            stack.enter_context(self.connection)
            with theirs, self._log.open("wb") as log:
                module = "ellm.play.side_episode"
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, str(theirs.fileno()), scratch],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    env=_environment(scratch),
                    start_new_session=True,  # Ctrl-C is for the parent
                )
            self._stack = stack.pop_all()
        _give_way(self._process.pid)

    def last_words(self) -> str:
        """Returns the exit code and last line of output of a process that has ended by itself."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        lines = []
        with suppress(OSError):
            lines = self._log.read_text(errors="replace").strip().splitlines()
        return ": ".join([f"exit code {self._process.returncode}", *lines[-1:]])[:500]

    def close(self) -> None:
        """Kills the process and all that it has started, and removes its scratch folder."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._stack.close()


def _environment(scratch: str) -> dict[str, str]:
    return {
        "OMP_NUM_THREADS": str(max(1, core_limit() // 2)),
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "CUDA_VISIBLE_DEVICES": "",
        "TMPDIR": scratch,
    }


def _give_way(pid: int) -> None:
    """Lowers a process's priority, and makes it the first that Linux kills for lack of memory."""
    niceness = min(19, os.nice(0) + NICENESS)
    with suppress(psutil.Error):
        psutil.Process(pid).nice(niceness)
    # Linux may share the processor among sessions first, and it has a session of its own.
    for name, value in {"autogroup": niceness, "oom_score_adj": 1000}.items():
        with suppress(OSError):
            Path(f"/proc/{pid}/{name}").write_text(str(value))
