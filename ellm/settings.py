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

    episodes: int = Field(100, ge=1, le=100_000)
    """Unseen worlds in the final evaluation, one episode each."""
    epsilon: float = Field(0.001, ge=0, le=1)
    """The share of random actions in evaluation."""


class OutputSettings(BaseModel):
    model_config = _CONFIG

    log_every: int = Field(10_000, ge=1)
    """Steps between two rows of metrics."""
    checkpoint_seconds: float = Field(120.0, gt=0)
    """Seconds between two checkpoints."""


class Settings(BaseModel):
    model_config = _CONFIG

    version: Literal[1] = 1
    """The format of this configuration."""
    method: Method = "ellm"
    """Where goals come from: the LLM, the game's rules, all actions at once, or nowhere."""
    steps: int = Field(2_000_000, ge=1)
    """Environment steps, over all actors."""
    seed: int = Field(0, ge=0, lt=2**31)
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

    def public(self) -> dict[str, Any]:
        """As plain data, without secrets: fit to print or to store."""
        data = self.model_dump(mode="json")
        if self.cache.url:
            data["cache"]["url"] = redact(self.cache.url)
        return data
