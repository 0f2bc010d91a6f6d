"""Every setting of a run: the packages' own, composed."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from actors.settings import ActorSettings, EnvSettings, Method, PolicySettings
from learner.settings import LearnerSettings
from llm_service.cache import redact
from llm_service.settings import CacheSettings, GoalSettings, LLMSettings
from reward_service.settings import RewardSettings

_CONFIG = ConfigDict(
    extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
)


class EvalSettings(BaseModel):
    model_config = _CONFIG

    episodes: int = Field(default=100, ge=1, le=100_000)
    """Unseen worlds in the final evaluation, one episode each."""
    epsilon: float = Field(default=0.001, ge=0, le=1)
    """The share of random actions in evaluation."""


class OutputSettings(BaseModel):
    model_config = _CONFIG

    log_every: int = Field(default=10_000, ge=1)
    """Steps between two rows of metrics."""
    checkpoint_seconds: float = Field(default=120.0, gt=0)
    """Seconds between two checkpoints."""


class ClusterSettings(BaseModel):
    model_config = _CONFIG

    wait_seconds: float | None = Field(default=None, ge=0)
    """How long to wait for resources at the start. By default, 1800 under an autoscaler, else 5."""
    patience_seconds: float = Field(default=120.0, gt=0)
    """How long a part that the run needs may stay down before the run ends."""


class DashboardSettings(BaseModel):
    model_config = _CONFIG

    enabled: bool = True
    """Whether a run serves its live page."""
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to serve it on. The page has no password."""
    port: int = Field(default=8270, ge=0, le=65_535)
    """Its port. If that is taken, or 0, any free one."""


class Settings(BaseModel):
    model_config = _CONFIG

    version: Literal[1] = 1
    """The format of this configuration."""
    method: Method = "ellm"
    """Where goals come from: the LLM, the game's rules, all actions at once, or nowhere."""
    steps: int = Field(default=2_000_000, ge=1)
    """Environment steps, over all actors."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the worlds, the exploration and the network."""
    serial: bool = False
    """Run in one process, without starting Ray: for debugging, and exactly reproducible."""
    env: EnvSettings = EnvSettings()
    goals: GoalSettings = GoalSettings()
    llm: LLMSettings = LLMSettings()
    cache: CacheSettings = CacheSettings()
    reward: RewardSettings = RewardSettings()
    actors: ActorSettings = ActorSettings()
    policy: PolicySettings = PolicySettings()
    learner: LearnerSettings = LearnerSettings()
    eval: EvalSettings = EvalSettings()
    output: OutputSettings = OutputSettings()
    cluster: ClusterSettings = ClusterSettings()
    dashboard: DashboardSettings = DashboardSettings()

    @model_validator(mode="after")
    def _check_replay_holds_a_round(self) -> Self:
        actors = self.actors
        least = (
            2 * actors.count * actors.envs * max(actors.fragment_length, self.learner.n_step + 1)
        )
        if self.learner.replay_size < least:
            raise ValueError(
                f"learner.replay_size must be at least {least}, to hold two fragments of every "
                f"actor; it is {self.learner.replay_size}"
            )
        return self

    @model_validator(mode="after")
    def _check_chat_can_answer(self) -> Self:
        if self.llm.chat and self.goals.strategy != "open":
            raise ValueError("llm.chat needs goals.strategy=open: a chat endpoint cannot score")
        return self

    def public(self) -> dict[str, Any]:
        """As plain data, without secrets: fit to print or to store."""
        data = self.model_dump(mode="json")
        if self.cache.url:
            data["cache"]["url"] = redact(self.cache.url)
        return data
