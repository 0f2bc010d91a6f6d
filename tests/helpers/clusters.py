"""A real Ray cluster on loopback, with token authentication, whose nodes do not share a disk."""

import json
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

PLAIN_REWARDS = {"env.success": "loose", "reward.rarity": 0, "reward.repeats": 0}
"""The settings under which `check_rewards` can recompute a replay's rewards after a fault."""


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

    def start_autoscaling_head(self, **worker):
        """Ray's own autoscaler, with the provider that starts its nodes on this machine."""
        head_id = "f" * 51 + "00000"
        node_types = {
            "ray.head.default": {"resources": {"CPU": 0}, "max_workers": 0},
            "worker": {"resources": worker | {"object_store_memory": 10**8}, "max_workers": 1},
        }
        provider = {
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "gcs_address": self.address,
            "head_node_id": head_id,
            **dict.fromkeys(
                ("use_node_id_as_ip", "disable_node_updaters", "launch_multiple"), True
            ),
            "disable_launch_config_check": True,
        }
        commands = (
            "initialization",
            "setup",
            "head_setup",
            "worker_setup",
            "head_start_ray",
            "worker_start_ray",
        )
        config = {
            "cluster_name": "test",
            "max_workers": 1,
            "provider": provider,
            "head_node_type": "ray.head.default",
            "available_node_types": {
                name: each | {"node_config": {}, "min_workers": 0}
                for name, each in node_types.items()
            },
            "file_mounts": {},
            "cluster_synced_files": [],
            "auth": {},
            **{f"{name}_commands": [] for name in commands},
        }
        (self.folder / "autoscaler.yaml").write_text(json.dumps(config))
        self.start_head(
            f"--autoscaling-config={self.folder / 'autoscaler.yaml'}",
            RAY_FAKE_CLUSTER="1",
            RAY_enable_autoscaler_v2="1",
            RAY_CLOUD_INSTANCE_ID=head_id,
            RAY_OVERRIDE_NODE_ID_FOR_TESTING=head_id,
            RAY_NODE_TYPE_NAME="ray.head.default",
            AUTOSCALER_UPDATE_INTERVAL_S="10",
        )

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
