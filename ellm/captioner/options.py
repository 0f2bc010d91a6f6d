"""What the captioner's commands take."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from actors.settings import CaptionKind, Rules
from ellm.config import read_number
from reward_service.settings import RewardSettings

CLIP, DINO = "openai/clip-vit-base-patch32", "facebook/dinov2-small"


def _number(value: Any) -> Any:
    return read_number(value) if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_number)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    seed: Whole = Field(default=0, ge=0, lt=2**31)
    """Seeds all that is random."""


class CollectionOptions(Options):
    pairs: Whole = Field(default=40_000, le=1_000_000)
    """Pairs of frames. The first of each has a state caption too."""
    size: Whole = Field(default=64, ge=63, le=512)
    """A frame's side, in pixels."""
    rules: Rules = "paper"
    """As env.rules."""


class TrainingOptions(Options):
    architecture: Literal["compact", "clipcap"] = "compact"
    """compact: a small network. clipcap: the paper's."""
    only: CaptionKind | None = None
    """Train this one alone, not each that has labels."""
    epochs: Whole | None = Field(default=None, ge=1)
    """Passes over the labels. By default, 10 for compact and 6 for clipcap."""
    max_labels: Whole | None = Field(default=None, ge=2)
    """Train on a sample of this many lines, and validate on a quarter as many."""
    sentence_encoder: str = Field(default=RewardSettings().encoder, min_length=1)
    """The reward.encoder to choose the threshold for."""
    encoder: str | None = Field(default=None, min_length=1)
    """clipcap: the image model. By default CLIP ViT-B/32, or failing that, dinov2-small."""
    decoder: str = Field(default="openai-community/gpt2", min_length=1)
    """clipcap: the language model."""
    patches: Whole = Field(default=9, ge=1, le=32)
    """clipcap: frames are scaled to this many of the encoder's patches along a side."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """clipcap: the precision of the two frozen models."""


class EvaluationOptions(Options):
    data: str | None = Field(default=None, min_length=1)
    """Labelled frames that it was not trained on. By default, new ones from unseen worlds."""
    pairs: Whole = Field(default=8_800, le=100_000)
    """How many new ones."""
