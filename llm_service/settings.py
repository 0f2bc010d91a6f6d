"""Settings of the language model, the goal strategy and the goal cache."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

_CONFIG = ConfigDict(
    extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
)


class LLMSettings(BaseModel):
    model_config = _CONFIG

    backend: Literal["auto", "transformers"] = "auto"
    """What serves the model. `auto` takes the best one that this machine has."""
    model: str = Field("HuggingFaceTB/SmolLM2-1.7B-Instruct", min_length=1)
    """A causal language model: a Hugging Face name or a local folder."""
    revision: str | None = None
    """A branch, tag or commit of the model. By default, the copy already downloaded."""
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    """Precision of the weights. Most CPUs are fastest in float32."""
    batch_size: int = Field(16, ge=1)
    """The most prompts that go through the model together."""


class GoalSettings(BaseModel):
    model_config = _CONFIG

    strategy: Literal["factored", "open"] = "factored"
    """`factored`: a small question per thing, item and need. `open`: one free-form list."""
    templates: str | None = None
    """A folder of prompt templates; each replaces the built-in one of the same name."""
    min_probability: float = Field(0.1, gt=0, le=1)
    """Factored: the share of probability from which a runner-up answer is a goal too."""
    temperature: float = Field(0.1, ge=0, le=2)
    """Open: sampling temperature. The draw is seeded by the prompt."""
    max_tokens: int = Field(200, ge=1, le=4096)
    """Open: the longest reply."""
    max_goals: int = Field(24, ge=1, le=1024)
    """The most goals that the LLM gives a state; later ones are dropped."""


class CacheSettings(BaseModel):
    model_config = _CONFIG

    url: str | None = None
    """A Redis server (`redis://`, `rediss://` or `unix://`). By default, a private one."""
    dir: str | None = None
    """Where the private cache is kept. By default, `ellm` in the user's cache folder."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("redis", "rediss", "unix"):
                raise ValueError("must start with redis://, rediss:// or unix://")
            try:
                _ = parts.port
            except ValueError:
                raise ValueError("has a port that is not a number from 0 to 65535") from None
        return url
