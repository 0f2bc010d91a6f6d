"""The paper's architecture, ClipCap: a learned prefix between two frozen pretrained models."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from actors.captioners.base import Captioner, Label, Schedule, Stage

PREFIX_TOKENS, MAX_TOKENS = 10, 80
PLACE_WIDTH, WIDTH = 16, 512
IMAGES_AT_ONCE = 32
MAX_WORDS = 1000
WARM_UP = Schedule(epochs=12, batch_size=64, lr=2e-3)
FEWEST_UPDATES = 200
"""With few labels, the warm-up adds epochs to reach about this many updates."""
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""ImageNet's colour statistics, for an encoder that does not give its own."""

Pinned = Sequence[str | None]
"""A model's name or folder, and its revision."""


class ImageEncoder:
    """A frozen vision transformer, or the vision half of a model such as CLIP."""

    def __init__(self, name: str, revision: str | None, dtype: str, layers: int | None) -> None:
        """Loads the model, and keeps only its first `layers` if that is given."""
        from transformers import AutoModel
        from transformers.image_processing_base import ImageProcessingMixin

        model = _frozen(AutoModel, name, revision, dtype)
        self.model = getattr(model, "vision_model", model)
        config = getattr(model.config, "vision_config", model.config)
        if not hasattr(config, "patch_size"):
            raise ValueError(f"{name} is not a vision transformer")
        for each in [*self.model.modules()] if layers else []:
            if isinstance(each, nn.ModuleList) and len(each) == config.num_hidden_layers:
                del each[layers:]
        try:
            colours = ImageProcessingMixin.get_image_processor_dict(name, revision=revision)[0]
        except OSError:
            colours = {}
        self._mean = torch.tensor(colours.get("image_mean", _MEAN))[:, None, None]
        self._deviation = torch.tensor(colours.get("image_std", _DEVIATION))[:, None, None]
        self._patch, self._dtype = config.patch_size, getattr(torch, dtype)

    @torch.no_grad()
    def __call__(self, frames: np.ndarray, patches: int) -> torch.Tensor:
        """Scales frames to `patches` patches a side, and returns a vector for each token."""
        images = torch.tensor(frames).permute(0, 3, 1, 2) / 255
        images = functional.interpolate(images, patches * self._patch, mode="bilinear")
        images = ((images - self._mean) / self._deviation).to(self.model.device, self._dtype)
        tokens = self.model(pixel_values=images, interpolate_pos_encoding=True).last_hidden_state
        return functional.layer_norm(tokens, tokens.shape[-1:]).to("cpu", torch.float16)


class TextDecoder:
    def __init__(self, name: str, revision: str | None, dtype: str) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.model = _frozen(AutoModelForCausalLM, name, revision, dtype)
        self._tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
        self._end: int = self._tokenizer.eos_token_id
        self._embed = self.model.get_input_embeddings()
        self.width: int = self._embed.embedding_dim

    def loss(self, prefixes: torch.Tensor, captions: Sequence[str]) -> torch.Tensor:
        """Returns the mean negative log-probability per caption, not per token."""
        rows = self._tokenizer([f" {e}" if e else "" for e in captions], add_special_tokens=False)
        tokens = nn.utils.rnn.pad_sequence(
            [torch.tensor([*row[: MAX_TOKENS - 1], self._end]) for row in rows.input_ids],
            batch_first=True,
            padding_value=-1,
        ).to(prefixes.device)
        said = self._embed(tokens[:, :-1].clamp(min=0))
        inputs = torch.cat([prefixes.to(said.dtype), said], 1)
        hidden = self.model.base_model(inputs_embeds=inputs, use_cache=False).last_hidden_state
        logits = self.model.get_output_embeddings()(hidden[:, PREFIX_TOKENS - 1 :][tokens >= 0])
        total = functional.cross_entropy(logits.float(), tokens[tokens >= 0], reduction="sum")
        return total / len(captions)

    def decode(self, prefixes: torch.Tensor) -> list[str]:
        tokens = self.model.generate(
            inputs_embeds=prefixes.to(self._embed.weight.dtype),
            attention_mask=torch.ones(prefixes.shape[:2], device=prefixes.device),
            do_sample=False,
            max_new_tokens=MAX_TOKENS,
            eos_token_id=self._end,
            pad_token_id=self._end,
        )
        texts = self._tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return [" ".join(text.split()) for text in texts]


class ClipCap(Captioner):
    """Builds its prefix from every patch, not the pooled vector: most deeds change only a few."""

    schedule = Schedule(epochs=6, batch_size=16, lr=1e-3)

    def __init__(
        self,
        frames: int,
        encoder: Pinned,
        decoder: Pinned,
        patches: int,
        dtype: str,
        layers: int | None = None,
    ) -> None:
        super().__init__()
        self.arguments = {
            "frames": frames,
            "encoder": encoder,
            "decoder": decoder,
            "patches": patches,
            "dtype": dtype,
            **({"layers": layers} if layers else {}),
        }
        self._encoder = _shared(ImageEncoder, *encoder, dtype, layers)
        self._decoder = _shared(TextDecoder, *decoder, dtype)
        self._patches = patches
        _, tokens, size = self._encoder(np.zeros((1, 1, 1, 3), np.uint8), patches).shape
        self.prefix = nn.Sequential(
            nn.Linear(frames * size, 4 * PLACE_WIDTH),
            nn.GELU(),
            nn.Linear(4 * PLACE_WIDTH, PLACE_WIDTH),
            nn.Flatten(),
            nn.Linear(tokens * PLACE_WIDTH, WIDTH),
            nn.LayerNorm(WIDTH),
            nn.GELU(),
            nn.Linear(WIDTH, PREFIX_TOKENS * self._decoder.width),
            nn.Unflatten(1, (PREFIX_TOKENS, -1)),
        )

    def move_to(self, device: torch.device) -> None:
        for model in (self, self._encoder.model, self._decoder.model):
            model.to(device)

    def prepare(self, clips: np.ndarray) -> torch.Tensor:
        """Returns each token's vector in the first frame, and its change in the second."""
        parts = []
        for start in range(0, len(clips), IMAGES_AT_ONCE):
            frames = clips[start : start + IMAGES_AT_ONCE].swapaxes(0, 1)
            first, *later = (self._encoder(each, self._patches) for each in frames)
            parts.append(torch.cat([first, *(each - first for each in later)], 2))
        return torch.cat(parts)

    def warm_up(self, labels: Sequence[Label]) -> Stage:
        """Returns a stage in which the prefix learns to predict words, without the decoder."""
        counts = Counter(word for each in labels for word in _words(each))
        places = {word: place for place, (word, _) in enumerate(counts.most_common(MAX_WORDS))}
        head = nn.Linear(WIDTH, len(places) + 1).to(self.device)
        trunk = self.prefix[:-2]
        nn.init.constant_(head.bias, -3)  # most words are not in most captions

        def loss(inputs: torch.Tensor, batch: Sequence[Label]) -> torch.Tensor:
            said = torch.zeros(len(batch), head.out_features)
            for row, label in zip(said, batch, strict=True):
                row[[places.get(word, -1) for word in _words(label)]] = 1
            logits = head(trunk(inputs.float()))
            return (
                functional.binary_cross_entropy_with_logits(logits, said.to(logits)) * said.shape[1]
            )

        epochs = max(WARM_UP.epochs, FEWEST_UPDATES // math.ceil(len(labels) / WARM_UP.batch_size))
        parameters = [*trunk.parameters(), *head.parameters()]
        return Stage(parameters, loss, WARM_UP._replace(epochs=epochs))

    def loss(self, inputs: torch.Tensor, labels: Sequence[Label]) -> torch.Tensor:
        with torch.no_grad():
            features = self.prefix[:-2](inputs.float())
        return self._decoder.loss(self.prefix[-2:](features), [each.caption for each in labels])

    def decode(self, inputs: torch.Tensor) -> list[str]:
        return self._decoder.decode(self.prefix(inputs.float()))


def _words(label: Label) -> list[str]:
    """Returns the words and word pairs of a label's event, or else of its caption."""
    words = re.findall(r"\w+", (label.event or label.caption).lower())
    return [*words, *map(" ".join, pairwise(words))]


@lru_cache(maxsize=2)
def _shared(kind: Any, *arguments: Any) -> Any:
    """Loads a frozen model once, for both the state and the transition captioner."""
    return kind(*arguments)


def _frozen(auto_class: Any, name: str, revision: str | None, dtype: str) -> Any:
    from transformers.utils import logging as transformers_logging

    transformers_logging.disable_progress_bar()
    local = revision is None  # a user's folder, whose pickles are not to be opened
    model = auto_class.from_pretrained(
        name, revision=revision, dtype=getattr(torch, dtype), use_safetensors=local or None
    )
    return model.requires_grad_(False).eval()
