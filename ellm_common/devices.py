"""The one place where a model's device is chosen."""

import logging
from functools import cache
from typing import TYPE_CHECKING

from ellm_common.limits import core_limit

if TYPE_CHECKING:
    import torch

logger = logging.getLogger("ellm")


def choose_device(gpus: float | None, section: str) -> "torch.device":
    """Returns the device for a section's `gpus` setting. Apple's GPU is used only on request."""
    import torch

    if torch.get_num_threads() > core_limit():  # torch counts the host's cores
        torch.set_num_threads(core_limit())
    if gpus != 0 and torch.cuda.is_available():
        return torch.device("cuda")
    if gpus and torch.backends.mps.is_available():
        return torch.device("mps")
    if gpus:
        _warn_once(f"Warning: {section}.gpus={gpus:g}, but torch sees no GPU; using the CPU")
    return torch.device("cpu")


def has_bfloat16(device: "torch.device") -> bool:
    """Tells whether a device has bfloat16 in hardware. Emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(abilities.get("amx_bf16") or abilities.get("avx512_bf16"))


def has_int8(device: "torch.device") -> bool:
    """Tells whether a device is a CPU on which torch has a fast product of 8-bit integers."""
    import torch

    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
