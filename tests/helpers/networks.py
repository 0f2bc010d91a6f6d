"""A Ray cluster on hosts with addresses of their own: network namespaces, with no way out."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ellm.cluster.local_ray import quiet_environment
from tests.helpers.clusters import RAY
from tests.helpers.processes import Command

HEAD = "10.99.0.1:6379"


def ip(*arguments):
    subprocess.run(["ip", *map(str, arguments)], check=True)


class Network(ExitStack):
    """Host 1 is the head, and it alone sees `folder`."""

    @staticmethod
    def allowed():
        found = shutil.which("ip") and shutil.which("unshare")
        return found and not subprocess.run(["unshare", "-nm", "true"]).returncode

    def __init__(self):
        super().__init__()
        self.folder, home = (Path(tempfile.mkdtemp(prefix="ellm-", dir="/tmp")) for _ in range(2))
        for each in (self.folder, home):
            self.callback(shutil.rmtree, each, ignore_errors=True)
        self._env = os.environ | quiet_environment(home) | {"TMPDIR": str(self.folder)}
        self._env |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1", "HF_HUB_OFFLINE": "1"}
        self._env |= {"RAY_TMPDIR": str(self.folder), "RAY_health_check_period_ms": "1000"}
        self._env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self._switch = self._add_namespace(0)
        ip("-n", self._switch, "link", "add", "switch", "up", "type", "bridge")

    def start_ray(self, host, *arguments):
        name = self._add_namespace(host)
        ip(
            "-n",
            name,
            "link",
            "add",
            "eth0",
            "type",
            "veth",
            "peer",
            f"port{host}",
            "netns",
            self._switch,
        )
        ip("-n", self._switch, "link", "set", f"port{host}", "master", "switch", "up")
        ip("-n", name, "address", "add", f"10.99.0.{host}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            ip("-n", name, "link", "set", device, "up")
        role = ["--head", "--include-dashboard=false"] if host == 1 else [f"--address={HEAD}"]
        own = [f"--node-ip-address=10.99.0.{host}", "--object-store-memory=200000000"]
        node = self._run(host, RAY, "start", "--block", *role, *own, *arguments)
        return node.until(lambda: "Ray runtime started" in node.stdout + node.stderr)

    def ellm(self, *arguments):
        return self._run(1, RAY.with_name("python"), "-m", "ellm", *arguments, "--address", HEAD)

    def _add_namespace(self, host):
        ip("netns", "add", name := f"{self.folder.name}-{host}")
        self.callback(ip, "netns", "delete", name)
        return name

    def _run(self, host, *command):
        """`ip netns exec` gives a command its own mounts too."""
        program = ["ip", "netns", "exec", f"{self.folder.name}-{host}"]
        if host != 1:
            program += ["sh", "-c", 'mount -t tmpfs tmpfs "$TMPDIR" && exec "$@"', "sh"]
        return self.enter_context(Command(*command, program=program, env=self._env))
