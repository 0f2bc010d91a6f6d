"""What the learner tells of its work."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from actors.envs.episodes import Episode
from actors.observers.goal_counts import GoalCounts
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


@dataclass
class Report:
    progress: Progress
    activity: Activity
    done: bool
    epsilon: float
    replay_fill: float
    latest: dict[str, float]
    """Of the last update: `loss` and `q_mean`."""
    warning: str | None = None
    """Why no goal is being reached, if none has been for long, or in the whole of a run."""
    discoveries: list[dict[str, Any]] | None = None
    """Some rows of the catalogue, if the run keeps one."""
    actors_down: list[int] = field(default_factory=list)
    """Those that have failed, and whose replacements have yet to deliver."""
