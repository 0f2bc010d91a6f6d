"""Records an update's CUDA kernels once, and replays them, since launching them is the cost."""

from collections.abc import Callable
from typing import Any

import torch
import tree

WARM_UP = 3
"""Updates that are made as usual first, so that the optimiser and libraries have their state."""


class RecordedUpdate:
    """Runs `update` as a CUDA graph. Batches must keep their shapes; results are overwritten."""

    def __init__(self, update: Callable[[Any], object]) -> None:
        self._update = update
        self._calls = 0
        self._batch: Any = None
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, batch: Any) -> None:
        if self._calls > WARM_UP and len(tree.flatten(batch)) != len(tree.flatten(self._batch)):
            self._calls, self._graph = 0, torch.cuda.CUDAGraph()  # as when a first mask has come
        self._calls += 1
        if self._calls <= WARM_UP:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._update(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._calls == WARM_UP + 1:
            self._batch = tree.map_structure(torch.clone, batch)
            # Other threads may go on using the GPU, as an LLM in this process does.
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._update(self._batch)
        for recorded, new in zip(tree.flatten(self._batch), tree.flatten(batch), strict=True):
            recorded.copy_(new)
        self._graph.replay()
