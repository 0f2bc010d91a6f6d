"""The in-process backend, for machines without vLLM."""

import asyncio
import ctypes
import gc
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import count
from typing import Any, TypeVar

import torch
from cachetools import LRUCache
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from ellm_common.devices import choose_device
from ellm_common.limits import core_limit
from llm_service.backends.attention import attend_by_head
from llm_service.backends.base import Backend
from llm_service.backends.int8 import round_to_int8
from llm_service.backends.last_layer import skip_unread_tokens
from llm_service.backends.loading import float_type, loading, with_dtype
from llm_service.backends.narrow import keep_narrow, widen_logits
from llm_service.backends.token_tree import PlainTree, TokenTree, fits_tree
from llm_service.backends.tokens import PromptEncoder, shared_start
from llm_service.identity import model_folder
from llm_service.parsing import Reply
from llm_service.progress import Stage
from llm_service.queries import Choice, Completion
from llm_service.settings import LLMSettings

logger = logging.getLogger("ellm.llm")

MAX_PREFIXES = 8
"""How many prompt prefixes keep their key-value cache."""
TRIM_EVERY = 16
"""Freed memory goes back to the system after so many batches. To get it again takes time."""
_passes = count()

Q = TypeVar("Q", Choice, Completion)
A = TypeVar("A")


class TransformersBackend(Backend):
    """Answers each group of queries that share a prefix in one `TokenTree`."""

    def __init__(self, settings: LLMSettings, api_key: str | None) -> None:
        self._device = choose_device(settings.gpus, "llm")
        super().__init__(with_dtype(settings, self._device, "transformers"), api_key)
        self.decided = self.settings
        self._trees: LRUCache[tuple[int, ...], TokenTree] = LRUCache(MAX_PREFIXES)

    async def start(self) -> None:
        self.stage = Stage(f"Loading {self.settings.model}")
        try:
            with loading(self.settings):
                await asyncio.to_thread(lambda: (self._encoder, self._model, self._tree_class))
        finally:
            self.stage = None

    def release(self) -> None:
        self._trees.clear()
        vars(self).pop("_tree_class", None)  # which also prepares each newly loaded model
        if vars(self).pop("_model", None) is not None:
            gc.collect()
            torch.cuda.empty_cache()
            _trim_heap()

    async def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        return await asyncio.to_thread(_by_prefix, self._score, choices)

    async def generate(self, completions: Sequence[Completion]) -> list[Reply]:
        return await asyncio.to_thread(
            _by_prefix, partial(self._generate, self._encoder), completions
        )

    async def generate_as_chat(self, completions: Sequence[Completion]) -> Sequence[Reply | None]:
        if self.settings.chat or not self._tokenizer.chat_template:
            return [None] * len(completions)
        generate = partial(self._generate, PromptEncoder(self._tokenizer, chat=True))
        return await asyncio.to_thread(_by_prefix, generate, completions)

    def _score(self, choices: list[Choice]) -> list[list[float]]:
        split = [self._encoder.split(choice) for choice in choices]
        with self._tree(
            self._encoder.opening(choices[0].prefix), [prompt for prompt, _ in split]
        ) as tree:
            paths = [
                [(tree.add((prompt + end)[:-1])[len(prompt) - 1 :], end) for end in ends]
                for prompt, ends in split
            ]
            nodes = sorted({node for options in paths for path, _ in options for node in path})
            log_probabilities = tree.logits(nodes).log_softmax(-1)
        row = {node: index for index, node in enumerate(nodes)}
        return [
            [
                log_probabilities[[row[node] for node in path], tokens].sum().item()
                for path, tokens in options
            ]
            for options in paths
        ]

    def _generate(self, encoder: PromptEncoder, completions: list[Completion]) -> list[Reply]:
        prompts = [encoder.encode(each.prefix + each.question) for each in completions]
        generators = [torch.Generator().manual_seed(each.seed) for each in completions]
        written: list[list[int]] = [[] for _ in completions]
        replies: dict[int, Reply] = {}
        with self._tree(encoder.opening(completions[0].prefix), prompts) as tree:
            tips = {index: tree.add(prompt)[-1] for index, prompt in enumerate(prompts)}
            while tips:
                logits = tree.logits(list(tips.values()))
                for (index, tip), row in zip(list(tips.items()), logits, strict=True):
                    token = _sample(row, completions[index].temperature, generators[index])
                    written[index].append(token)
                    reply = self._finished(completions[index], written[index])
                    if reply:
                        replies[index] = reply
                        del tips[index]
                    else:
                        [tips[index]] = tree.add([token], tip, shared=False)
        return [replies[index] for index in range(len(completions))]

    def _finished(self, completion: Completion, tokens: list[int]) -> Reply | None:
        has_ended = tokens[-1] in self._end_tokens
        text = self._tokenizer.decode(
            tokens[:-1] if has_ended else tokens, skip_special_tokens=True
        )
        if has_ended or completion.stop in text:
            return Reply(text.partition(completion.stop)[0], cut_off=False)
        return Reply(text, cut_off=True) if len(tokens) >= completion.max_tokens else None

    @contextmanager
    def _tree(self, prefix: list[int], prompts: list[list[int]]) -> Iterator[TokenTree]:
        """Yields the prefix's tree, with all that the prompts share. An error drops the tree."""
        trunk = shared_start([prompt[:-1] for prompt in prompts])
        tree = self._trees.pop(tuple(prefix), None) or self._tree_class(self._model)
        tree.start_with(trunk)
        yield tree
        tree.prune(trunk)
        self._trees[tuple(prefix)] = tree

    @cached_property
    def _tree_class(self) -> type[TokenTree]:
        if fits_tree(self._model):
            attend_by_head(self._model)
            skip_unread_tokens(self._model)
            return TokenTree
        logger.warning(
            "%s has layers other than plain attention, so its prompts share no work here; "
            "vLLM or a server (llm.url) would be many times faster",
            self.settings.model,
        )
        return PlainTree

    @cached_property
    def _end_tokens(self) -> set[int]:
        """The tokens that end a reply. A chat model, such as Gemma, may have several."""
        listed = self._model.generation_config.eos_token_id
        return {self._tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])}

    @cached_property
    def _encoder(self) -> PromptEncoder:
        return PromptEncoder(self._tokenizer, chat=self.settings.chat)

    @cached_property
    def _tokenizer(self) -> Any:
        return self._load(AutoTokenizer)

    @cached_property
    def _model(self) -> Any:
        model = self._load(AutoModelForCausalLM, dtype="auto", use_safetensors=True)
        self.stage = Stage(f"Loading {self.settings.model}")
        is_rounded = self.settings.dtype == "int8"
        dtype = getattr(torch, float_type(self._device) if is_rounded else self.settings.dtype)
        if is_rounded:
            with _own_threads():
                round_to_int8(model, dtype)
        if self._device.type == "cpu" and dtype == torch.float32:
            keep_narrow(model)
        elif self._device.type == "cpu":
            widen_logits(model)
        parameters = list(model.parameters())
        self.stage = stage = Stage(f"Loading {self.settings.model}", len(parameters))
        for parameter in parameters:
            parameter.data = parameter.data.to(self._device, dtype)
            stage.done += 1
        self.stage = Stage(stage.doing, began=stage.began)  # the first pass reads the file
        return model.to(self._device).eval()

    def _load(self, auto_class: Any, **options: Any) -> Any:
        """Loads a model or a tokenizer, using the network only for what is not on disk yet."""
        name = self.settings.model
        options["revision"] = self.settings.revision
        try:
            transformers_logging.disable_progress_bar()
            return auto_class.from_pretrained(name, local_files_only=True, **options)
        except (OSError, ValueError):
            self.stage = Stage(f"Downloading {name}")
            model_folder(self.settings, self.stage)
            return auto_class.from_pretrained(name, **options)


def _by_prefix(answer: Callable[[list[Q]], list[A]], queries: Sequence[Q]) -> list[A]:
    answers: dict[Q, A] = {}
    with _own_threads():
        for prefix in dict.fromkeys(query.prefix for query in queries):
            group = [query for query in queries if query.prefix == prefix]
            answers.update(zip(group, answer(group), strict=True))
            if next(_passes) % TRIM_EVERY == 0:
                _trim_heap()
    return [answers[query] for query in queries]


@contextmanager
def _own_threads() -> Iterator[None]:
    """Lets torch use every core for a while. A serial run's learner has set its own number."""
    before, given = torch.get_num_threads(), os.environ.get("OMP_NUM_THREADS", "")
    torch.set_num_threads((int(given) if given.isdigit() else core_limit()) or 1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _trim_heap() -> None:
    """Returns freed memory to the system, which glibc would otherwise keep."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim:
        trim(0)


def _sample(logits: torch.Tensor, temperature: float, generator: torch.Generator) -> int:
    if temperature == 0:
        return int(logits.argmax())
    return int(torch.multinomial((logits / temperature).softmax(-1), 1, generator=generator))
