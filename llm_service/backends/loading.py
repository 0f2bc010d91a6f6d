"""What the backends that load a model have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ellm_common.devices import has_bfloat16, has_int8
from llm_service.errors import LLMRefusedError
from llm_service.identity import OPEN_PRECISIONS, login_advice
from llm_service.settings import LLMSettings


def with_dtype(settings: LLMSettings, device: torch.device, backend: str) -> LLMSettings:
    """Resolves an open `dtype`, never to float16, in which a bfloat16 model can overflow."""
    may_round = backend == "transformers" and device.type == "cpu"
    if settings.dtype == "int8" and not may_round:
        raise LLMRefusedError("llm.dtype=int8 is for the transformers backend, with llm.gpus=0")
    if settings.dtype not in OPEN_PRECISIONS:
        return settings
    rounds = settings.dtype == "fastest" and may_round and has_int8(device)
    return settings.model_copy(update={"dtype": "int8" if rounds else float_type(device)})


def float_type(device: torch.device) -> str:
    """Names the type in which a device computes fastest, without risk of overflow."""
    return "bfloat16" if has_bfloat16(device) else "float32"


@contextmanager
def loading(settings: LLMSettings) -> Iterator[None]:
    """Turns a failure to load the model into a refusal, since another try would fail too."""
    try:
        yield
    except LLMRefusedError:
        raise
    except Exception as error:
        said = " ".join(str(error).split())[:400]
        cause = login_advice(settings.model, error) or said or type(error).__name__
        if isinstance(error, MemoryError) or "memory" in cause.lower():
            cause += "; take a smaller llm.model, llm.dtype=int8 on a CPU, or a server (llm.url)"
        raise LLMRefusedError(f"cannot load {settings.model}: {cause}") from error
