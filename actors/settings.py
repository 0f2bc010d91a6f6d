"""Settings of the environment, the rollout actors and what their policy sees."""

from typing import Literal

from pydantic import BaseModel, Field, field_validator

from llm_service.settings import SETTINGS_CONFIG

Method = Literal[
    "ellm", "oracle", "everything", "novelty", "uniform", "rnd", "noveld", "apt", "random"
]
Rules = Literal["paper", "stock"]
CaptionKind = Literal["transition", "state"]
GOAL_METHODS = ("ellm", "oracle", "everything", "novelty", "uniform")
"""Those that pay for achieving goals."""
_GOAL_INPUTS = ("goal_matches", "goal_embeddings", "goal_pointer")


def pays_for_goals(method: Method, task: str | None) -> bool:
    """Downstream, the task pays instead."""
    return method in GOAL_METHODS and not task


class EnvSettings(BaseModel):
    model_config = SETTINGS_CONFIG

    name: str = Field(default="crafter", min_length=1)
    """`crafter`, `housekeep`, or your own: an entry point's name, or `module:Class`."""
    variant: str | None = None
    """Your own environment: any text that it wants to read, such as a Gymnasium id."""
    rules: Rules = "paper"
    """Crafter. `paper`: the ELLM paper's 139 actions and easier rules. `stock`: as published."""
    engine: Literal["fast", "reference"] = "fast"
    """Crafter. `fast`: the compiled engine. `reference`: the `crafter` package."""
    observation: Literal["symbols", "pixels"] = "symbols"
    """`symbols`: the compact observation. `pixels`: four grey frames of 84 by 84."""
    success: Literal["loose", "strict", "always"] = "loose"
    """Crafter captions an action if it had an effect (`strict`), if that or its noun was faced or
    held (`loose`), or `always`."""
    scene: str = Field(default="Benevolence_1_int", pattern=r"^\w+$")
    """Housekeep: the flat."""
    episode: int = Field(default=1, ge=0)
    """Housekeep: the id of the episode that is replayed. The four tasks are 1, 2, 5 and 8."""
    data_dir: str | None = None
    """Housekeep: a copy of its `data` folder. By default, where `ellm housekeep fetch` puts it."""

    @field_validator("name")
    @classmethod
    def _spell_built_in(cls, name: str) -> str:
        return name.lower() if name.lower() in ("crafter", "housekeep") else name


class ActorSettings(BaseModel):
    model_config = SETTINGS_CONFIG

    count: int = Field(default=1, ge=1)
    """Rollout actors."""
    cpus: float = Field(default=1.0, gt=0, le=1)
    """The share of a CPU that each reserves on a cluster."""
    envs: int = Field(default=64, ge=1, le=65_536)
    """Environments that each actor steps together."""
    fragment_length: int = Field(default=16, ge=1)
    """Steps of each environment between two deliveries to the learner, and two sets of weights."""


class CaptionerSettings(BaseModel):
    model_config = SETTINGS_CONFIG

    model: str | None = Field(default=None, min_length=1)
    """A folder from `ellm captioner train`, to caption pixels in place of the simulator."""
    use: Literal["transition", "state", "both"] = "transition"
    """Which captions it gives. For transitions, `env.success` then has no say."""
    threshold: float | None = Field(default=None, ge=0, lt=1)
    """`reward.threshold` for learned transition captions. By default, the model's own."""
    gpus: float = Field(default=0.0, ge=0, le=1)
    """The captioner actor's share of a GPU."""
    digest: str | None = None
    """Set when a run starts: a digest of the model, which may move, but not change."""


class PolicySettings(BaseModel):
    model_config = SETTINGS_CONFIG

    goal_matches: bool = True
    """Whether the policy sees which transition captions would achieve a current goal."""
    goal_embeddings: bool = False
    """Whether the policy sees the sum of its current goals' embeddings."""
    goal_pointer: bool = False
    """Housekeep: show the way to the nearest goal, and hide the pose and which thing is which."""
    state_caption: bool = False
    """Whether the policy sees the embedding of the state caption."""

    @property
    def sees_goals(self) -> bool:
        return any(getattr(self, name) for name in _GOAL_INPUTS)

    def without_goals(self) -> "PolicySettings":
        return self.model_copy(update=dict.fromkeys(_GOAL_INPUTS, False))
