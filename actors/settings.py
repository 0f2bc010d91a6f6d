"""Settings of the rollout actors, their captioner, and what their policy sees."""

from typing import Annotated, Literal

from pydantic import Field

from ellm_common.settings import OnlyWith, Options, Role

CaptionKind = Literal["transition", "state"]
_GOAL_INPUTS = ("goal_matches", "goal_embeddings", "goal_pointer")
_WITH_MODEL = OnlyWith("captioner.model", lambda run: run.captioner.model)


class ActorSettings(Options):
    count: int = Field(default=1, ge=1)
    """Rollout actors."""
    cpus: float = Field(default=1.0, gt=0, le=1)
    """The share of a CPU that each reserves on a cluster."""
    envs: int = Field(default=64, ge=1, le=65_536)
    """Environments that each actor steps together."""
    fragment_length: int = Field(default=16, ge=1)
    """Steps of each environment between two deliveries to the learner, and two sets of weights."""


class CaptionerSettings(Options):
    model: Annotated[str | None, Role.PLACEMENT] = Field(default=None, min_length=1)
    """A folder from `ellm captioner train`, to caption pixels in place of the simulator."""
    use: Annotated[Literal["transition", "state", "both"], _WITH_MODEL] = "transition"
    """Which captions it gives. For transitions, `env.success` then has no say."""
    threshold: float | None = Field(default=None, ge=0, lt=1)
    """`reward.threshold` for learned transition captions. By default, the model's own."""
    gpus: Annotated[float, Role.PLACEMENT, _WITH_MODEL] = Field(default=0.0, ge=0, le=1)
    """The captioner actor's share of a GPU."""
    digest: str | None = None
    """Set when a run starts: a digest of the model, which may move, but not change."""


class PolicySettings(Options):
    goal_matches: bool = True
    """Whether the policy sees which transition captions would achieve a current goal."""
    goal_embeddings: bool = False
    """Whether the policy sees the sum of its current goals' embeddings."""
    goal_pointer: bool = False
    """Show the way to the nearest goal in place of the pose, if the environment can."""
    state_caption: bool = False
    """Whether the policy sees the embedding of the state caption."""

    @property
    def sees_goals(self) -> bool:
        return any(getattr(self, name) for name in _GOAL_INPUTS)

    def without_goals(self) -> "PolicySettings":
        return self.model_copy(update=dict.fromkeys(_GOAL_INPUTS, False))
