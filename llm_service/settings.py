"""Settings of the language model, the goal strategy and the goal cache."""

from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import Field, field_validator, model_validator

from ellm_common.parts import NAME, NO_OPTIONS, OptionValues, PartKind, PartSection
from ellm_common.secrets import API_KEY_VARIABLE
from ellm_common.settings import OnlyWith, Options, Patterns, Role

BACKEND = PartKind(
    "llm.backend",
    "llm.options",
    "llm_service.backends.base:Backend",
    {
        "auto": None,
        "transformers": "llm_service.backends.transformers:TransformersBackend",
        "vllm": "llm_service.backends.vllm:VLLMBackend",
        "http": "llm_service.backends.http.backend:HTTPBackend",
        "none": None,
    },
)
_STRATEGIES = {
    "factored": "llm_service.strategies.factored:Factored",
    "closed": "llm_service.strategies.closed:Closed",
    "open": "llm_service.strategies.open_ended:OpenEnded",
    "discover": "actors.goals.discover.strategy:Discover",
}
STRATEGY = PartKind(
    "goals.strategy",
    "goals.options",
    "llm_service.strategies.base:Strategy",
    _STRATEGIES,
    {name: f"{strategy}.Options" for name, strategy in _STRATEGIES.items()},
)

Precision = Literal["auto", "fastest", "float32", "bfloat16", "float16", "int8"]
Scoring = Literal["auto", "echo", "top_tokens", "chat_tokens", "text"]

_WITH_SERVER = OnlyWith("llm.url", lambda run: run.llm.url or ":" in run.llm.backend)
_WITHOUT_SERVER = OnlyWith("a model that is loaded here", lambda run: not run.llm.asks_server)
_WITH_VLLM = OnlyWith(
    "vLLM", lambda run: not run.llm.asks_server and run.llm.backend != "transformers"
)


class LLMSettings(Options):
    backend: Annotated[str, BACKEND, Role.PLACEMENT] = "auto"
    """`auto`: `http` with a URL, `vllm` with a GPU, else `transformers`. `none`: the cache only."""
    options: OptionValues = NO_OPTIONS
    """Your backend's own settings."""
    model: str = Field(default="HuggingFaceTB/SmolLM2-1.7B-Instruct", min_length=1)
    """A Hugging Face name or a folder. With `llm.url`, the server's name, if it has several."""
    revision: Annotated[str | None, Role.INCIDENTAL] = None
    """A branch, tag or commit of the model. By default, the copy already downloaded."""
    dtype: Annotated[Precision, _WITHOUT_SERVER] = "auto"
    """The weights' precision. `auto`: bfloat16 if that is fast. `fastest`: also int8, if faster."""
    batch_size: Annotated[int, Role.PLACEMENT] = Field(default=16, ge=1)
    """The most prompts that go through the model together, or that a server is asked at once."""
    max_queries: Annotated[int | None, Role.PLACEMENT] = Field(default=None, ge=0)
    """The most prompts, or requests to a server, in a run. By default, 10,000 if it is paid."""
    timeout_seconds: Annotated[float, Role.PLACEMENT] = Field(default=600.0, gt=0)
    """The longest wait for a batch or, over HTTP, for one attempt. Loading is not counted."""
    gpus: Annotated[float | None, Role.PLACEMENT] = Field(default=None, ge=0)
    """GPUs for the LLM actor. By default, 0.8 if there is one and the model is served here."""
    tensor_parallel: Annotated[int, Role.PLACEMENT] = Field(default=1, ge=1)
    """vLLM: the number of GPUs, on one node, that the model is split over."""
    max_length: Annotated[int, Role.PLACEMENT, _WITH_VLLM] = Field(default=2048, ge=16)
    """vLLM: the most tokens in a prompt and its reply."""
    url: Annotated[str | None, Role.PLACEMENT] = None
    """HTTP: an OpenAI-compatible server, such as `http://localhost:11434`."""
    chat: bool = False
    """Put prompts in the model's chat template. A server with only a chat endpoint turns it on."""
    scoring: Annotated[Scoring, Role.INCIDENTAL, _WITH_SERVER] = "auto"
    """HTTP: how a question's answers are compared. `auto`: the best way that the server has."""
    retries: Annotated[int, Role.PLACEMENT, _WITH_SERVER] = Field(default=4, ge=0, le=20)
    """HTTP: further attempts after a time-out, a lost connection, or a 408, 429 or 5xx."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = _split(url, "http", "https")
        if "@" in url or parts.query:
            raise ValueError(f"must hold no password or query; put the key in {API_KEY_VARIABLE}")
        if not parts.hostname:
            raise ValueError("names no host")
        return url.rstrip("/")

    @field_validator("gpus")
    @classmethod
    def _check_gpus(cls, gpus: float | None) -> float | None:
        if gpus and gpus > 1 and gpus % 1:
            raise ValueError("must be a fraction of one GPU, or a whole number")
        return gpus

    @model_validator(mode="after")
    def _check_backend(self) -> Self:
        if self.backend == "http" and not self.url:
            raise ValueError("llm.backend=http needs llm.url")
        if self.url and self.backend in ("transformers", "vllm"):
            raise ValueError(f"llm.url is for llm.backend=http, not {self.backend}")
        if self.tensor_parallel > 1 and (
            self.gpus != self.tensor_parallel or self.url or self.backend == "transformers"
        ):
            raise ValueError(
                f"llm.tensor_parallel={self.tensor_parallel} needs vLLM, and as many llm.gpus"
            )
        return self

    @property
    def names_model(self) -> bool:
        """Whether `model` has been set. If not, a server's only model takes its place."""
        return self.model != LLMSettings.model_fields["model"].default

    @property
    def loads_model(self) -> bool:
        return self.url is None and self.backend != "none"

    @property
    def asks_server(self) -> bool:
        """Whether the built-in HTTP backend is in use."""
        return self.url is not None and self.backend in ("auto", "http")


class GoalSettings(PartSection):
    kind: ClassVar = STRATEGY

    strategy: Annotated[str, STRATEGY] = "factored"
    """`factored`: multiple choice. `open`: a list. `closed`: yes or no. `discover`: from play."""
    options: OptionValues = NO_OPTIONS
    """Your strategy's own settings."""
    templates: Annotated[str | None, Role.PATH, Role.INCIDENTAL] = None
    """A folder of prompt templates; each replaces the built-in one of the same name."""
    max_goals: int = Field(default=24, ge=1, le=1024)
    """The most goals that the LLM gives a state; later ones are dropped."""
    novelty_filter: bool = True
    """Whether a goal pays only once per episode."""
    deny: Patterns = ()
    """Goals that are never shown or paid for, such as `attack cow, * zombie`. `*` is any text."""
    filter: str | None = None
    """`module:function`. It is called with `goal=` and `caption=`, and says whether to keep it."""

    @field_validator("filter")
    @classmethod
    def _check_filter(cls, name: str | None) -> str | None:
        if name is not None and not NAME.fullmatch(name):
            raise ValueError("must be module:function, such as my_filters:is_peaceful")
        return name


class CacheSettings(Options):
    url: str | None = None
    """A Redis server (`redis://`, `rediss://` or `unix://`). By default, a private one."""
    dir: Annotated[str | None, Role.PATH] = None
    """Where the private cache is kept. By default, `ellm` in the user's cache folder."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None:
            _split(url, "redis", "rediss", "unix")
        return url


def _split(url: str, *schemes: str) -> SplitResult:
    """Splits a URL and checks its scheme. Errors never quote the URL, which may hold a secret."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ValueError("has a malformed host, or a port that is not from 0 to 65535") from None
    if parts.scheme not in schemes:
        raise ValueError(f"must start with {' or '.join(f'{each}://' for each in schemes)}")
    return parts
