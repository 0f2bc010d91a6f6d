"""A real Ray cluster on loopback, with token authentication, whose nodes do not share a disk."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.helpers.processes import Command, free_port, listening
from tests.helpers.servers import ROOT

RAY = Path(sys.executable).with_name("ray")
_NODE = [sys.executable, ROOT / "scripts" / "local-cluster"]
_ANY_PORTS = ["--min-worker-port=0", "--max-worker-port=0", "--object-store-memory=200000000"]


class Cluster(ExitStack):
    """All that the head and its jobs write is under `folder`."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="ellm-", dir="/tmp"))  # short, for sockets
        self.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.port, self.dashboard_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.home = self.folder / "home"
        self._node_env = os.environ | {"ELLM_RAY_HOME": str(self.home), "TMPDIR": str(self.folder)}

    def start_head(self, *arguments, **env):
        self.head = self._start(
            _NODE,
            f"--port={self.port}",
            f"--dashboard-port={self.dashboard_port}",
            f"--temp-dir={self.folder / 'ray'}",
            "--num-cpus=0",
            *arguments,
            **env,
        )
        exports = [shlex.split(line)[1] for line in (self.home / "env").read_text().splitlines()]
        self.env = self._node_env | dict(each.split("=", 1) for each in exports)
        self.head.until(lambda: listening(self.dashboard_port))

    def add_worker(self, *arguments):
        """Where mount namespaces are allowed, it sees an empty `folder` of its own."""
        program, token = _NODE, (self.home / "token").read_text()
        if shutil.which("unshare") and not subprocess.run(["unshare", "-m", "true"]).returncode:
            hide = 'mount -t tmpfs tmpfs "$TMPDIR" && exec "$@"'
            program = ["unshare", "-m", "sh", "-c", hide, "sh", *_NODE]
        return self._start(program, f"--address={self.address}", *arguments, RAY_AUTH_TOKEN=token)

    def job(self, action, *arguments, cwd=ROOT):
        address = f"--address=http://127.0.0.1:{self.dashboard_port}"
        program = [RAY, "job", action, address]
        return self.enter_context(Command(*arguments, program=program, env=self.env, cwd=cwd))

    def ellm(self, *arguments, cwd=None, **env):
        return self.enter_context(
            Command(*arguments, "--address", self.address, env=self.env | env, cwd=cwd)
        )

    def _start(self, program, *arguments, **env):
        agent = f"--dashboard-agent-listen-port={free_port()}"
        node = Command(*arguments, agent, *_ANY_PORTS, program=program, env=self._node_env | env)
        self.enter_context(node)
        return node.until(lambda: "Ray runtime started" in node.stdout + node.stderr)
