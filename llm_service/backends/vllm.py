"""The backend for GPUs: vLLM's `AsyncLLM`, with its engine in child processes."""

import asyncio
import os
import sys
import uuid
from collections.abc import Sequence
from typing import Any

from ellm_common.devices import choose_device
from ellm_common.reaper import Reaper
from llm_service.backends.base import Backend
from llm_service.backends.loading import loading, with_dtype
from llm_service.backends.tokens import PromptEncoder
from llm_service.errors import LLMRefusedError
from llm_service.identity import model_folder
from llm_service.parsing import Reply
from llm_service.progress import Stage
from llm_service.queries import Choice, Completion
from llm_service.settings import LLMSettings

SHUTDOWN_SECONDS = 5
MEMORY_SHARE = 0.9
"""The part of the actor's share of a GPU that vLLM takes. The rest is for CUDA itself."""

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
DEFAULT_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",  # all the engine's processes are on this node
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # this process has threads
    "VLLM_USE_FLASHINFER_SAMPLER": "0",  # it would compile kernels, which needs nvcc
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_CPU_KVCACHE_SPACE": "1",
}


def engine_arguments(settings: LLMSettings, *, on_gpu: bool) -> dict[str, Any]:
    arguments = {
        "dtype": settings.dtype,
        "load_format": "safetensors",  # never a pickle
        "generation_config": "vllm",  # not the model's own sampling defaults
        "max_model_len": settings.max_length,
        "enable_prefix_caching": True,
        "tensor_parallel_size": settings.tensor_parallel,
        "disable_log_stats": True,
    }
    if settings.tensor_parallel > 1:
        arguments["distributed_executor_backend"] = "mp"  # on the GPUs that Ray gave this actor
    if on_gpu:
        return arguments | {"gpu_memory_utilization": MEMORY_SHARE * min(1, settings.gpus or 1)}
    # A CPU's default block is longer than a prompt's prefix, which would never be reused.
    return arguments | {"enforce_eager": True, "block_size": 32}


class VLLMBackend(Backend):
    concurrency = 4  # so that a batch's last long reply does not leave the GPU idle

    def __init__(self, settings: LLMSettings, api_key: str | None) -> None:
        device = choose_device(settings.gpus, "llm")
        super().__init__(with_dtype(settings, device, "vllm"), api_key)
        self.decided, self._on_gpu = self.settings, device.type == "cuda"
        self._engine: Any = None
        for name, value in DEFAULT_ENVIRONMENT.items():
            os.environ.setdefault(name, value)

    async def start(self) -> None:
        if self._engine is not None and self._engine.errored:
            await self.close()
        if self._engine is None:
            try:
                with loading(self.settings):
                    await asyncio.to_thread(self._load)
            finally:
                self.stage = None

    async def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        return await asyncio.gather(*map(self._score, choices))

    async def generate(self, completions: Sequence[Completion]) -> list[Reply]:
        return await asyncio.gather(*(self._generate(self._encoder, e) for e in completions))

    async def generate_as_chat(self, completions: Sequence[Completion]) -> Sequence[Reply | None]:
        if self.settings.chat:
            return [None] * len(completions)
        tokenizer = self._engine.get_tokenizer()
        if not tokenizer.chat_template:
            return [None] * len(completions)
        encoder = PromptEncoder(tokenizer, chat=True)
        return await asyncio.gather(*(self._generate(encoder, e) for e in completions))

    async def close(self) -> None:
        engine = self._engine
        if engine is not None:
            self._engine = None
            try:
                engine.shutdown(timeout=SHUTDOWN_SECONDS)
            finally:
                self._reaper.reap()

    def _load(self) -> None:
        from vllm import AsyncEngineArgs
        from vllm.platforms import current_platform
        from vllm.v1.engine.async_llm import AsyncLLM

        if self.settings.gpus == 0 and current_platform.is_cuda_alike():
            raise LLMRefusedError("this build of vLLM needs a GPU, and llm.gpus is 0")
        arguments = engine_arguments(self.settings, on_gpu=self._on_gpu)
        self.stage = Stage(f"Downloading {self.settings.model}")
        # Given a name, vLLM would ask the hub at every start.
        folder = model_folder(self.settings, self.stage)
        self.stage = Stage(f"Starting vLLM with {self.settings.model}")
        self._reaper = Reaper()
        with self._reaper.adopting():
            self._engine = AsyncLLM.from_engine_args(AsyncEngineArgs(model=folder, **arguments))
        self._encoder = PromptEncoder(self._engine.get_tokenizer(), chat=self.settings.chat)

    async def _score(self, choice: Choice) -> list[float]:
        """Sends a request per distinct answer start: `prompt_logprobs` would skip the cache."""
        prompt, ends = self._encoder.split(choice)
        followers: dict[tuple[int, ...], set[int]] = {}
        for end in ends:
            for position, token in enumerate(end):
                followers.setdefault(tuple(end[:position]), set()).add(token)
        outputs = await asyncio.gather(
            *(
                self._request(
                    [*prompt, *start],
                    max_tokens=1,
                    temperature=0,
                    detokenize=False,
                    logprob_token_ids=sorted(tokens),
                )
                for start, tokens in followers.items()
            )
        )
        after = {
            start: output.logprobs[0] for start, output in zip(followers, outputs, strict=True)
        }
        return [
            sum(after[tuple(end[:position])][token].logprob for position, token in enumerate(end))
            for end in ends
        ]

    async def _generate(self, encoder: PromptEncoder, completion: Completion) -> Reply:
        output = await self._request(
            encoder.encode(completion.prefix + completion.question),
            max_tokens=completion.max_tokens,
            temperature=completion.temperature,
            seed=completion.seed,
            stop=[completion.stop],
        )
        return Reply(output.text, cut_off=output.finish_reason == "length")

    async def _request(self, tokens: list[int], **sampling: Any) -> Any:
        from vllm.inputs import tokens_input
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        parameters = SamplingParams(output_kind=RequestOutputKind.FINAL_ONLY, **sampling)
        stream = self._engine.generate(tokens_input(tokens), parameters, uuid.uuid4().hex)
        [output] = [result async for result in stream][-1].outputs
        if output.finish_reason not in ("stop", "length"):  # an empty reply, were it read
            raise RuntimeError(f"vLLM ended a request with {output.finish_reason!r}")
        return output
