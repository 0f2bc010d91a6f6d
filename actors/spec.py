"""The settings and services from which any process can build an actor and its environments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from actors.captioners.captioned import CaptionerAccess, LearnedCaptions
from actors.envs.batched import BatchedEnv
from actors.envs.registry import create_envs, load_environment
from actors.goals.choice import flag_actions
from actors.goals.explorer import ExplorerFactory
from actors.goals.methods import METHOD
from actors.goals.spec import GoalSpec
from actors.policy.conditioning import Conditioning
from actors.policy.epsilon_greedy import Exploration, QFunction
from actors.settings import ActorSettings, PolicySettings


@dataclass(frozen=True, kw_only=True)
class RolloutSpec(GoalSpec):
    """The core's spec, with what a policy needs. It can be sent to another process."""

    actors: ActorSettings
    policy: PolicySettings
    exploration: Exploration = field(default_factory=Exploration)
    explorers: tuple[ExplorerFactory, ...] = ()
    """The learner's own ways to explore in training."""
    keep_caption: bool = False
    """Whether the learner needs each state's caption, even if the policy does not."""
    trace_every: int = 0
    task_options: Mapping[str, Any] = field(default_factory=dict)
    guide: QFunction | None = None
    instructed: bool = False
    """Whether the network holds the pretrained one, as in `--mode instructed`."""
    captioner: CaptionerAccess | None = None
    """This is None if all captions are the environment's own."""
    env_statistics: Any = None
    """The `BatchedEnv.statistics` that new envs start from, if a run has gathered any."""

    def create_envs(self, count: int, *, pays: bool = False, frozen: bool = False) -> BatchedEnv:
        """Makes envs that give the game's reward if the run needs it, or if asked: `pays`.

        If they are `frozen`, their statistics no longer change.
        """
        env = self.env
        pays = pays or self.game_weight > 0
        if METHOD.load(self.method).pays_attempts and not self.task:
            env = env.model_copy(update=load_environment(env).attempt_settings)
        envs = create_envs(env, count, self.task, self.task_options, pays=pays)
        if self.env_statistics is not None:
            envs.restore_statistics(self.env_statistics, frozen=frozen)
        return cast(BatchedEnv, LearnedCaptions(envs, self.captioner)) if self.captioner else envs

    @property
    def game_weight(self) -> float:
        """The share of the game's reward that pretraining is paid."""
        return 0 if self.task else self.reward.game_weight

    @cached_property
    def flag_actions(self) -> list[int | None]:
        return flag_actions(self.goals, self.description)

    @cached_property
    def conditioning(self) -> Conditioning:
        return Conditioning.create(
            self.policy,
            self.similarity,
            len(self.flag_actions),
            keep_caption=self.keep_caption,
            keep_matches=self.exploration.by_goals > 0,
            commands=self.description.has_commands,
        )

    @cached_property
    def learns(self) -> bool:
        return self.task is not None or METHOD.load(self.method).learns
