"""Every setting of a run: the packages' own, composed."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from actors.envs.settings import TASK, EnvSettings
from actors.goals.methods import METHOD, Game, Method
from actors.goals.sources import LLMGoals
from actors.settings import ActorSettings, CaptionerSettings, CaptionKind, PolicySettings
from ellm_common.errors import InputError
from ellm_common.parts import NO_OPTIONS, OptionValues
from ellm_common.settings import OnlyWith, Options, Role
from ellm_common.urls import redact
from learner.settings import BonusSettings, LearnerSettings
from llm_service.settings import CacheSettings, GoalSettings, LLMSettings
from reward_service.settings import RewardSettings

Mode = Literal["guided", "finetune", "scratch", "instructed"]
_WITH_TASK = OnlyWith("`ellm transfer`", lambda run: run.transfer.task)


class TransferSettings(Options):
    task: Annotated[str | None, TASK, Role.IDENTITY] = None
    """Set by `ellm transfer`: the downstream task. `method` then names the pretraining."""
    options: OptionValues = NO_OPTIONS
    """Your task's own settings."""
    mode: Annotated[Mode | None, Role.IDENTITY, _WITH_TASK] = None
    """Set by `ellm transfer`: what the pretrained agent is used for."""
    source: Annotated[str | None, Role.IDENTITY, Role.INCIDENTAL] = None
    """Set by `ellm transfer`: a digest of that agent's weights."""


class EvalSettings(Options):
    episodes: Annotated[int | None, Role.PLACEMENT] = Field(default=None, ge=1, le=100_000)
    """Unseen worlds in an evaluation. By default 100, or as many as fit a quarter of `steps`."""
    epsilon: float = Field(default=0.001, ge=0, le=1)
    """The share of random actions in evaluation."""
    every: Annotated[int, Role.PLACEMENT] = Field(default=0, ge=0)
    """Steps between two evaluations during training, which keep the best weights. 0 makes none."""


class OutputSettings(Options):
    log_every: int = Field(default=10_000, ge=1)
    """Steps between two rows of metrics."""
    checkpoint_seconds: float = Field(default=120.0, gt=0)
    """Seconds between two checkpoints."""
    trace_every: int = Field(default=10_000, ge=0)
    """Steps of each actor between two samples for `trace.jsonl`. 0 takes none."""
    label: str | None = Field(default=None, min_length=1)
    """What reports call this run. By default, its method, and what sets it apart."""
    environment: str | None = Field(default=None, min_length=1)
    """What reports call this run's environment. They compare only runs that agree in it."""
    wandb_project: str | None = Field(default=None, pattern=r"^([^/\\#?%:]+/)?[^/\\#?%:]+$")
    """A Weights & Biases `project` or `entity/project` to log to. Needs the `wandb` extra."""


class ClusterSettings(Options):
    wait_seconds: float | None = Field(default=None, ge=0)
    """How long to wait for resources at the start. By default, 1800 under an autoscaler, else 5."""
    patience_seconds: float = Field(default=120.0, gt=0)
    """How long a part that the run needs may stay down before the run ends."""


class DashboardSettings(Options):
    enabled: bool = True
    """Whether a run serves its live page."""
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to serve it on. Whoever reaches it can read the page."""
    port: int = Field(default=8270, ge=0, le=65_535)
    """Its port. If that is taken, or 0, any free one."""
    orders: bool | None = None
    """Whether the page takes orders for the agent. By default, only on a loopback address."""


class Settings(Options):
    """Every setting of a run, frozen, with an attribute for each section. See `load_settings`."""

    version: Literal[1] = 1
    """The format of this configuration."""
    method: Annotated[str, METHOD, Role.INHERITED, Role.IDENTITY] = "ellm"
    """What the agent is paid for in pretraining: the LLM's goals, a baseline, or `module:Class`."""
    method_options: Annotated[OptionValues, Role.INHERITED, Role.IDENTITY] = NO_OPTIONS
    """Your method's own settings."""
    steps: Annotated[int, Role.RESUME] = Field(default=1_000_000, ge=1)
    """Environment steps, over all actors."""
    seed: Annotated[int, Role.EVALUATION, Role.INHERITED, Role.INCIDENTAL] = Field(
        default=0, ge=0, lt=2**31
    )
    """Seeds the worlds, the exploration and the network."""
    serial: Annotated[bool, Role.PLACEMENT] = False
    """Run in one process, without starting Ray: for debugging, and exactly reproducible."""
    env: Annotated[EnvSettings, Role.INHERITED] = EnvSettings()
    goals: Annotated[GoalSettings, Role.EVALUATION, Role.ASKING] = GoalSettings()
    llm: Annotated[LLMSettings, Role.EVALUATION, Role.ASKING] = LLMSettings()
    cache: Annotated[CacheSettings, Role.PLACEMENT, Role.ASKING] = CacheSettings()
    reward: Annotated[RewardSettings, Role.INHERITED] = RewardSettings()
    captioner: Annotated[CaptionerSettings, Role.EVALUATION, Role.INHERITED] = CaptionerSettings()
    actors: Annotated[ActorSettings, Role.PLACEMENT, Role.INHERITED] = ActorSettings()
    policy: Annotated[PolicySettings, Role.INHERITED, Role.INPUT] = PolicySettings()
    learner: Annotated[LearnerSettings, Role.INHERITED] = LearnerSettings()
    bonus: BonusSettings = BonusSettings()
    transfer: TransferSettings = TransferSettings()
    eval: Annotated[EvalSettings, Role.RESUME, Role.EVALUATION, Role.INHERITED] = EvalSettings()
    output: Annotated[OutputSettings, Role.PLACEMENT] = OutputSettings()
    cluster: Annotated[ClusterSettings, Role.PLACEMENT] = ClusterSettings()
    dashboard: Annotated[DashboardSettings, Role.PLACEMENT] = DashboardSettings()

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
    def _check_built_in_method(self) -> Self:
        """Reading the settings imports no code of a user's, so their parts are checked later."""
        if self.method in METHOD.built_in and self.transfer.task in (None, *TASK.built_in):
            self.check_method()
        return self

    def check_method(self) -> None:
        """Raises an `InputError` if the other settings do not suit the method."""
        method = self._method
        if (method.bonus or not method.learns) and self.bonus.name not in ("none", method.bonus):
            raise InputError(
                f"bonus.name={self.bonus.name} adds to a method with goals, not to {self.method}"
            )
        if method is Game and not self.reward.game_weight:
            raise InputError(
                "method=game pays the game's reward alone, so reward.game_weight cannot be 0"
            )
        if self.captioner.threshold is not None and not self.captioner.model:
            raise InputError(
                "captioner.threshold needs captioner.model; else, see reward.threshold"
            )
        if "transition" in self.learned_captions and (
            self.captioner.threshold is None and self.reward.threshold != RewardSettings().threshold
        ):
            raise InputError(
                "reward.threshold is for the simulator's captions; with a learned captioner, "
                "set captioner.threshold"
            )

    @property
    def _method(self) -> type[Method]:
        return METHOD.load(self.method)

    @property
    def method_bonus(self) -> bool:
        """Whether the method may bring a bonus of its own."""
        return self.method not in METHOD.built_in or bool(self._method.bonus)

    @property
    def learned_captions(self) -> tuple[CaptionKind, ...]:
        """The kinds of caption that the run needs, and takes from `captioner.model`."""
        if not self.captioner.model:
            return ()
        read = self.asks_llm or self.active_policy.state_caption or self.active_bonus.captions
        needed: dict[CaptionKind, bool] = {"transition": self.pays_for_goals, "state": read}
        used = (kind for kind in needed if self.captioner.use in (kind, "both"))
        return tuple(kind for kind in used if needed[kind])

    @property
    def threshold(self) -> float:
        """The similarity that a caption must exceed."""
        own = self.captioner.threshold if "transition" in self.learned_captions else None
        return self.reward.threshold if own is None else own

    @property
    def asks_llm(self) -> bool:
        if not issubclass(self._method.goals or object, LLMGoals):
            return False
        task, shown = self.transfer.task, self.transfer.mode != "scratch" and self.policy.sees_goals
        return not task or (shown and TASK.load(task).keeps_llm_goals)

    @property
    def needs_llm(self) -> bool:
        """Whether the run uses the LLM, for goals or as the judge."""
        return self.asks_llm or (self.reward.matcher == "judge" and self.embeds_text)

    @property
    def pays_for_goals(self) -> bool:
        """Whether goals are paid for. In a downstream run, the task pays instead."""
        return bool(self._method.goals) and not self.transfer.task

    @property
    def active_policy(self) -> PolicySettings:
        """A method without goals has no inputs for them, and keeps it so when fine-tuned."""
        if self._method.goals or self.transfer.mode in ("guided", "scratch"):
            return self.policy
        return (self.policy if self._method.learns else PolicySettings()).without_goals()

    @property
    def active_bonus(self) -> BonusSettings:
        if self.transfer.task:
            return BonusSettings()
        name = self._method.bonus or self.bonus.name
        captions = self.bonus.captions and name not in ("none", "novelty", "uniform")
        return self.bonus.model_copy(update={"name": name, "captions": captions})

    @property
    def embeds_text(self) -> bool:
        """Whether the run needs the reward model."""
        sees_text = any(self.active_policy.model_dump().values())
        return self.pays_for_goals or sees_text or self.active_bonus.captions

    def public(self) -> dict[str, Any]:
        """Returns the settings as plain data, without secrets: fit to print or to store."""
        data = self.model_dump(mode="json")
        if self.cache.url:
            data["cache"]["url"] = redact(self.cache.url)
        return data
