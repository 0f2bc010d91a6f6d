"""What the learner tells of its work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from actors.envs.episodes import Episode
from actors.observers.goal_counts import GoalCounts
from actors.observers.recorder import Record
from actors.observers.snapshots import Snapshot
from actors.observers.trace import TraceRow
from llm_service.client import Tier


@dataclass
class Progress:
    """Totals since the start of the run."""

    steps: int = 0
    updates: int = 0
    episodes: int = 0
    reward: float = 0.0
    lookups: list[int] = field(default_factory=lambda: [0] * len(Tier))
    first_reward_at: int | None = None
    """The steps that had been taken when the first reward arrived."""

    def add(self, steps: int, rewards: ArrayLike, episodes: int, lookups: Sequence[int]) -> None:
        """Counts some more steps, with their rewards, ended episodes and look-ups by `Tier`."""
        self.steps += steps
        self.reward += float(np.sum(rewards))
        self.episodes += episodes
        self.lookups = np.add(self.lookups, lookups).tolist()
        if self.first_reward_at is None and np.greater(rewards, 0).any():
            self.first_reward_at = self.steps

    @property
    def hit_rate(self) -> float | None:
        """The share of goal look-ups that were served without the LLM."""
        return 1 - self.lookups[Tier.LLM] / sum(self.lookups) if any(self.lookups) else None


@dataclass
class Activity:
    """What has happened since the last report."""

    episodes: list[Episode] = field(default_factory=list)
    actor_steps: Counter[int] = field(default_factory=Counter)
    lags: list[int] = field(default_factory=list)
    """For each fragment, the updates between its weights and its arrival."""
    actor_seconds: Counter[str] = field(default_factory=Counter)
    learner_seconds: Counter[str] = field(default_factory=Counter)
    actor_restarts: int = 0
    snapshot: Snapshot | None = None
    trace: list[TraceRow] = field(default_factory=list)
    goals: GoalCounts = field(default_factory=GoalCounts)

    def add(
        self, actor: int, total_steps: int, steps: int, episodes: list[Episode], record: Record
    ) -> None:
        """Takes in some `steps` of an actor, which have brought the run to `total_steps`."""
        self.actor_steps[actor] += steps
        self.episodes += episodes
        self.trace += [{"steps": total_steps} | row for row in record.trace]
        self.goals.add(record.goal_counts)
        self.snapshot = record.snapshot or self.snapshot


@dataclass
class Report:
    progress: Progress
    activity: Activity
    done: bool
    epsilon: float | None = None
    replay_fill: float = 0.0
    latest: dict[str, float] = field(default_factory=dict)
    """The `loss` and `q_mean` of the last update."""
    warning: str | None = None
    """Why no goal is being reached, if none has been for long, or in the whole of a run."""
    discoveries: list[dict[str, Any]] | None = None
    """Some rows of the catalogue, if the run keeps one."""
    actors_down: list[int] = field(default_factory=list)
    """The actors that have failed, and whose replacements have yet to deliver."""
