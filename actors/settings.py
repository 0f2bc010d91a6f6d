"""Settings of the environment, the rollout actors and what their policy sees."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

_CONFIG = ConfigDict(
    extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
)

Method = Literal[
    "ellm", "oracle", "everything", "novelty", "uniform", "rnd", "noveld", "apt", "random"
]
GOAL_METHODS = ("ellm", "oracle", "everything", "novelty", "uniform")
"""Those that pay for achieving goals."""


class EnvSettings(BaseModel):
    model_config = _CONFIG

    name: Literal["crafter"] = "crafter"
    """The environment."""
    rules: Literal["paper", "stock"] = "paper"
    """`paper`: the ELLM paper's 139 actions and easier rules. `stock`: Crafter as published."""
    engine: Literal["fast", "reference"] = "fast"
    """`fast`: the compiled engine. `reference`: the `crafter` package."""
    observation: Literal["symbols", "pixels"] = "symbols"
    """`symbols`: what the picture shows, as bytes. `pixels`: four grey frames of 84 by 84."""
    success: Literal["loose", "strict", "always"] = "loose"
    """When an action is captioned. `strict`: it had an effect. `loose`: or its noun was at hand."""


class ActorSettings(BaseModel):
    model_config = _CONFIG

    count: int = Field(default=1, ge=1)
    """Rollout actors."""
    cpus: float = Field(default=1.0, gt=0, le=1)
    """The share of a CPU that each reserves on a cluster."""
    envs: int = Field(default=64, ge=1, le=65_536)
    """Environments that each actor steps together."""
    fragment_length: int = Field(default=16, ge=1)
    """Steps of each environment between two deliveries to the learner, and two sets of weights."""


class PolicySettings(BaseModel):
    model_config = _CONFIG

    goal_matches: bool = True
    """Whether the policy sees which transition captions would achieve a current goal."""
    goal_embeddings: bool = False
    """Whether the policy sees the sum of its current goals' embeddings."""
    state_caption: bool = False
    """Whether the policy sees the embedding of the state caption."""

    def without_goals(self) -> "PolicySettings":
        return self.model_copy(update={"goal_matches": False, "goal_embeddings": False})
