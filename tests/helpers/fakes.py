"""Stand-ins for the models, for tests of everything round them."""

import asyncio
import zlib
from concurrent.futures import Future

import numpy as np
import torch

from llm_service.backends.base import Backend
from llm_service.cache.base import CacheError, Entry
from llm_service.parsing import Reply
from reward_service.service import SimilarityService
from reward_service.settings import RewardSettings

MIDDLE_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class FakeBackend(Backend):
    """Prefers the first continuation, and echoes a question as its one goal."""

    def __init__(self):
        self.closed = 0
        self.seconds = 0.01
        self.batches = []
        self.error = None

    async def start(self):
        pass

    async def close(self):
        self.closed += 1

    async def score(self, choices):
        await self._serve(choices)
        return [[-9.0 * rank for rank in range(len(each.goals))] for each in choices]

    async def generate(self, completions):
        await self._serve(completions)
        return [Reply(f"- do {each.question}", cut_off=False) for each in completions]

    async def _serve(self, queries):
        self.batches.append(list(queries))
        await asyncio.sleep(self.seconds)
        if self.error:
            raise self.error


class DictCache:
    def __init__(self):
        self.entries = {}
        self.down = False

    def get(self, keys):
        self._check()
        return [self.entries[key].goals if key in self.entries else None for key in keys]

    def put(self, entries):
        self._check()
        self.entries |= entries

    def _check(self):
        if self.down:
            raise CacheError("it is down")


def entry(*goals, model="model"):
    return Entry(goals, model, "question")


class ManualLLM:
    """Answers when told to."""

    def __init__(self):
        self.requests = []

    def submit(self, queries):
        self.requests.append((queries, Future()))
        return self.requests[-1][1]

    def answer_all(self):
        for queries, future in self.requests:
            if not future.done():
                future.set_result([query.goals[:1] for query in queries])


class FakeSimilarity(SimilarityService):
    """Unrelated random vectors: a string is similar to itself alone."""

    def __init__(self):
        self.encoded = []
        super().__init__(RewardSettings(), self._random_vectors)

    def _random_vectors(self, texts):
        self.encoded += texts
        rngs = [np.random.default_rng(zlib.crc32(text.encode())) for text in texts]
        vectors = torch.tensor(np.array([rng.normal(size=32) for rng in rngs]), dtype=torch.float32)
        return torch.nn.functional.normalize(vectors)
