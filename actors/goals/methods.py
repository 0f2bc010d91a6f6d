"""The methods: ELLM and its baselines. To add one, write its class and list it at the bottom."""

from typing import NamedTuple

import numpy as np

from actors.envs.batched import EnvView
from actors.goals.sources import AllDeeds, GoalSource, LLMGoals, OracleGoals, ShuffledGoals
from ellm_common.parts import Part, PartKind


class Step(NamedTuple):
    """What a method pays for, with a row for each environment that has just stepped."""

    indices: np.ndarray
    """The actor's environments that these rows belong to."""
    actions: np.ndarray
    """The actions taken."""
    captions: list[str]
    """The transition captions, with "" where nothing of note was done."""
    goal_rewards: np.ndarray
    """What the goals pay, by the `reward` settings."""
    ended: np.ndarray
    """Whether the step was the last of its episode."""


class Method(Part):
    """Decides what an agent is paid for in pretraining. The base class is ELLM."""

    goals: type[GoalSource] | None = LLMGoals
    """The class that gives its goals, or None for no goals."""
    bonus: str | None = None
    """An exploration bonus of its own, as `bonus.name` would name it."""
    novelty_filter = True
    """Whether a goal pays once per episode, as long as `goals.novelty_filter` agrees."""
    pays_attempts = False
    """Whether choosing an action counts as doing it."""
    learns = True
    """Whether the agent learns. If not, it acts at random."""

    def __init__(self, envs: EnvView) -> None:
        """Each actor makes an instance, so it may keep state for each of `envs`."""
        self.envs = envs
        """The actor's batch of environments."""

    def reward(self, step: Step) -> np.ndarray:
        """Returns one finite, unclipped reward for each row: by default, `step.goal_rewards`.

        Args:
            step: What the environments just did.
        """
        return step.goal_rewards


class Oracle(Method):
    goals = OracleGoals


class Everything(Method):
    """The control: ELLM without the LLM."""

    goals = AllDeeds


class Shuffled(Method):
    """The second control: the LLM's grades, each on another event."""

    goals = ShuffledGoals


class Novelty(Everything):
    pays_attempts = True


class Uniform(Novelty):
    novelty_filter = False


class RND(Method):
    goals, bonus = None, "rnd"


class NovelD(Method):
    goals, bonus = None, "noveld"


class APT(Method):
    goals, bonus = None, "apt"


class Game(Method):
    """The control for `reward.game_weight`: the game's reward, and nothing else."""

    goals = None


class Random(Method):
    goals, learns = None, False


_BASELINES = (Oracle, Everything, Shuffled, Novelty, Uniform, RND, NovelD, APT, Game, Random)
METHOD = PartKind(
    "method",
    "method_options",
    "actors.goals.methods:Method",
    {"ellm": Method} | {each.__name__.lower(): each for each in _BASELINES},
)
