"""Captions pixels, in batches over everyone who asks at the same time."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load

from actors.captioners.base import Captioner
from actors.captioners.clipcap import ClipCap
from actors.captioners.compact import CompactStates, CompactTransitions
from actors.captioners.frames import fitted
from actors.settings import CaptionKind
from ellm_common.devices import choose_device
from ellm_common.errors import RunError

_CLASSES: dict[tuple[str, str], Any] = {
    ("compact", "transition"): CompactTransitions,
    ("compact", "state"): CompactStates,
    ("clipcap", "transition"): ClipCap,
    ("clipcap", "state"): ClipCap,
}


class Captioning(Protocol):
    def caption(self, kind: CaptionKind, clips: np.ndarray) -> list[str]: ...


@dataclass(frozen=True)
class CaptionerSpec:
    """Trained captioners as plain data, which can be sent to another node."""

    architecture: str
    frame_size: int
    """The side, in pixels, of the frames that the captioners were trained on."""
    arguments: Mapping[CaptionKind, Mapping[str, Any]]
    weights: bytes
    """The weights as safetensors, with each name prefixed by its caption kind."""


class CaptionService:
    def __init__(self, spec: CaptionerSpec, gpus: float | None = None) -> None:
        self._spec = spec
        self._gpus = gpus

    def caption(self, kind: CaptionKind, clips: np.ndarray) -> list[str]:
        return self._models[kind].caption(fitted(clips, self._spec.frame_size))

    @cached_property
    def _models(self) -> Mapping[str, Captioner]:
        plan = self._spec
        try:
            with torch.random.fork_rng(devices=[]):
                models: Any = torch.nn.ModuleDict(
                    {k: _CLASSES[plan.architecture, k](**e) for k, e in plan.arguments.items()}
                )
            weights = load(plan.weights)
            models.load_state_dict({k: e for k, e in weights.items() if k.startswith((*models,))})
        except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
            raise RunError(f"cannot load the captioner: {error}") from error
        for model in models.values():
            model.move_to(choose_device(self._gpus, "captioner"))
        return models.eval()


class Batcher:
    """Gathers the requests that arrive while one batch is being captioned into the next."""

    def __init__(self, service: Captioning) -> None:
        self._service = service
        self._gathering: dict[Any, tuple[list[np.ndarray], asyncio.Task[list[str]]]] = {}
        self._turn = asyncio.Lock()

    async def caption(self, kind: CaptionKind, clips: np.ndarray) -> list[str]:
        key = kind, clips.shape[1:]
        if key not in self._gathering:
            self._gathering[key] = [], asyncio.create_task(self._work(key))
        requests, batch = self._gathering[key]
        start = sum(map(len, requests))
        requests.append(clips)
        return (await asyncio.shield(batch))[start : start + len(clips)]

    async def _work(self, key: Any) -> list[str]:
        async with self._turn:
            requests, _ = self._gathering.pop(key)
            return await asyncio.to_thread(self._service.caption, key[0], np.concatenate(requests))
