"""A backend: an encoder-decoder model, which the built-in backends do not serve.

From this folder: ellm pretrain picnic.yaml --set llm.backend=own_backend:Seq2Seq \\
    --set llm.model=google/flan-t5-base
"""

import asyncio
from collections.abc import Sequence

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import ellm


class Seq2Seq(ellm.Backend):
    model = None

    async def start(self) -> None:
        if self.model is None:
            await asyncio.to_thread(self.load)

    async def score(self, choices: Sequence[ellm.Choice]) -> list[list[float]]:
        return await asyncio.to_thread(lambda: [self.score_one(each) for each in choices])

    def load(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(self.settings.model)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(
            self.settings.model, use_safetensors=True
        )

    @torch.inference_mode()
    def score_one(self, choice: ellm.Choice) -> list[float]:
        prompt = self.tokenizer(choice.prefix + choice.question, return_tensors="pt")
        answers = [self.tokenizer(e, return_tensors="pt").input_ids for e in choice.continuations]
        return [-self.model(**prompt, labels=e).loss.item() * e.numel() for e in answers]
