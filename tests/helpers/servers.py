"""Real servers, on loopback."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

import torch

from llm_service.backends.vllm import DEFAULT_ENVIRONMENT
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.processes import Command, free_port, listening

ROOT = Path(__file__).parents[2]
VLLM_KEY = "key-of-the-test"


@contextmanager
def vllm_server():
    port = free_port()
    arguments = ["--host", "127.0.0.1", "--port", port, "--dtype", "float32", "--enforce-eager"]
    arguments += ["--max-model-len", 2048, "--generation-config", "vllm"]
    arguments += ["--gpu-memory-utilization", 0.3] if torch.cuda.is_available() else []
    env = os.environ | DEFAULT_ENVIRONMENT | {"VLLM_API_KEY": VLLM_KEY}
    env |= {"VLLM_LOGGING_LEVEL": "INFO"}
    program = [Path(sys.executable).with_name("vllm"), "serve"]
    with Command(SMALL_MODEL, *arguments, program=program, env=env) as server:
        server.until(lambda: "startup complete" in server.stdout + server.stderr, 600)
        yield f"http://127.0.0.1:{port}/v1"


def redis_server(port, password, folder):
    arguments = ["--bind", "127.0.0.1", "--port", port, "--requirepass", password]
    arguments += ["--appendonly", "yes", "--dir", folder]
    return Command(*arguments, program=["redis-server"]).until(lambda: listening(port))


def prometheus_server(port, cluster):
    """With the configuration that we ship, aimed at this cluster's files."""
    config, folder = (ROOT / "deploy" / "prometheus.yml").read_text(), cluster.folder
    config = config.replace("/tmp/ray", str(folder / "ray"))
    config = config.replace("/root/.ray/auth_token", str(cluster.home / "token"))
    (folder / "prometheus.yml").write_text(config)
    return Command(
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'prometheus'}",
        f"--web.listen-address=127.0.0.1:{port}",
        program=["prometheus"],
    )
