"""Questions per CPU-second of the local model in each precision, and of servers beside it."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import torch

from actors.goals.discover.questions import PROMPTS, Questions
from ellm.benchmarks.meters import Workload, rates
from ellm.config.settings import Settings
from ellm_common.devices import has_bfloat16
from ellm_common.errors import InputError
from ellm_common.files import read_yaml
from llm_service.backends.base import Backend, create_backend
from llm_service.errors import LLMError
from llm_service.identity import pin_model
from llm_service.queries import Choice
from llm_service.settings import LLMSettings
from llm_service.strategies.templates import PromptTemplate


def measure_llm(settings: Settings, servers: Sequence[str], seconds: float) -> dict[str, float]:
    """Has each answer the same questions about grades, on the CPU. A server's own time counts."""
    if not settings.llm.loads_model:
        raise InputError("--only llm loads llm.model here; give a server with --server")
    listening = [_process_behind(url) for url in servers]

    def clock() -> float:
        return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in listening)

    local = pin_model(settings.llm).model_copy(update={"backend": "transformers", "gpus": 0})
    dtypes = ["float32", *["bfloat16"] * has_bfloat16(torch.device("cpu")), "int8"]
    rivals = {dtype: local.model_copy(update={"dtype": dtype}) for dtype in dtypes}
    # Questions that took turns in a server would keep pushing each other out of its cache.
    rivals |= {url: LLMSettings(url=url, batch_size=1) for url in servers}
    with asyncio.Runner() as runner, ExitStack() as stack:
        backends = {name: create_backend(each) for name, each in rivals.items()}
        for backend in backends.values():
            stack.callback(lambda each: runner.run(each.close()), backend)
        workloads = {name: _answering(runner, each) for name, each in backends.items()}
        return rates(workloads, seconds, clock)


def _answering(runner: asyncio.Runner, backend: Backend) -> Workload:
    runner.run(backend.start())
    questions = cycle(_questions())
    while True:
        batch = list(islice(questions, backend.settings.batch_size))
        for scores in runner.run(backend.score(batch)):
            if isinstance(scores, LLMError):
                raise scores
        yield len(batch)


def _questions() -> Iterator[Choice]:
    templates = {name: PromptTemplate(text) for name, text in PROMPTS.items()}
    for world in read_yaml(Path(__file__).parent / "grades" / "situations.yaml"):
        ask = Questions(templates, world["description"])
        for deed, (right, wrong) in world["deeds"].items():
            yield from (ask.grade(deed, sentence) for sentence in ("", *right, *wrong))


def _process_behind(url: str) -> psutil.Process:
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1"):
        for each in psutil.net_connections("tcp"):
            if each.status == psutil.CONN_LISTEN and each.laddr[1:] == (parts.port,) and each.pid:
                return psutil.Process(each.pid)
    raise InputError("--server must be a process of yours, at a URL such as http://localhost:8080")
