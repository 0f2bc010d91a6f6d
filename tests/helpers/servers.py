"""Real servers, on loopback."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis
import torch

from llm_service.backends.vllm import DEFAULT_ENVIRONMENT
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.processes import Command, free_port, listening

ROOT = Path(__file__).parents[2]
VLLM_KEY = "key-of-the-test"


@contextmanager
def vllm_server(model=SMALL_MODEL):
    port = free_port()
    arguments = ["--host", "127.0.0.1", "--port", port, "--dtype", "float32", "--enforce-eager"]
    arguments += ["--max-model-len", 2048, "--generation-config", "vllm"]
    arguments += ["--gpu-memory-utilization", 0.3] if torch.cuda.is_available() else []
    env = os.environ | DEFAULT_ENVIRONMENT | {"VLLM_API_KEY": VLLM_KEY}
    env |= {"VLLM_LOGGING_LEVEL": "INFO"}
    program = [Path(sys.executable).with_name("vllm"), "serve"]
    with Command(model, *arguments, program=program, env=env) as server:
        server.until(lambda: "startup complete" in server.stdout + server.stderr, 600)
        yield f"http://127.0.0.1:{port}/v1"


def redis_server(port, password, folder):
    arguments = ["--bind", "127.0.0.1", "--port", port, "--requirepass", password]
    arguments += ["--appendonly", "yes", "--dir", folder]
    return Command(*arguments, program=["redis-server"]).until(lambda: listening(port))


@contextmanager
def redis_cluster(folder):
    """Two shards. Yields the URL of one."""
    ports, buses = [free_port(), free_port()], [free_port(), free_port()]
    with ExitStack() as stack:
        for port, bus in zip(ports, buses, strict=True):
            arguments = ["--bind", "127.0.0.1", "--port", port, "--dir", folder]
            arguments += ["--cluster-enabled", "yes", "--cluster-port", bus]
            arguments += ["--cluster-config-file", f"{port}.conf"]
            server = stack.enter_context(Command(*arguments, program=["redis-server"]))
            server.until(lambda port=port: listening(port))
        nodes = [redis.Redis("127.0.0.1", port) for port in ports]
        nodes[0].execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
        nodes[1].execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
        nodes[0].execute_command("CLUSTER", "MEET", "127.0.0.1", ports[1], buses[1])
        server.until(
            lambda: all("state:ok" in str(e.execute_command("CLUSTER", "INFO")) for e in nodes)
        )
        yield f"redis://127.0.0.1:{ports[0]}"


def _program(name, package):
    """From PATH, or else from conda-forge. Each gets a prefix: their copies of ggml clash."""
    path = Path(shutil.which(name) or ROOT / ".venv" / "servers" / package / "bin" / name)
    if not path.exists():
        create = ["micromamba", "create", "-qy", "-p", path.parents[1], "-c", "conda-forge"]
        subprocess.run([*create, f"{package}=*=cpu*"], check=True)
    return [path]


@contextmanager
def llama_server(gguf):
    port = free_port()
    arguments = ["-m", gguf, "--host", "127.0.0.1", "--port", port, "-t", 1, "-c", 8192]
    with Command(*arguments, program=_program("llama-server", "llama.cpp")) as server:
        server.until(lambda: "model loaded" in server.stdout + server.stderr)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def ollama_server(gguf):
    port, program, home = free_port(), _program("ollama", "ollama"), Path(gguf).parent
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    env |= {"OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(f"FROM {gguf}\nPARAMETER num_thread 1\n")
    with Command("serve", program=program, env=env).until(lambda: listening(port)):
        Command("create", "model", "-f", home / "Modelfile", program=program, env=env).finish()
        yield f"http://127.0.0.1:{port}"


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
