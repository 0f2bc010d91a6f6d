"""Gathers what a core has to tell the rest of a run, besides its rewards."""

from dataclasses import dataclass, field
from typing import Any

from actors.goals.adaptive import AdaptiveGoals
from actors.goals.core import GoalCore
from actors.goals.episode import Observer
from actors.observers.goal_counts import GoalCounter, GoalCounts
from actors.observers.silence import Silence, SilenceDetector
from actors.observers.snapshots import Snapshot, SnapshotRecorder
from actors.observers.trace import Tracer, TraceRow
from llm_service.client import Tier


@dataclass
class Record:
    """What has happened in one core since its last record."""

    lookups: list[int] = field(default_factory=lambda: [0] * len(Tier))
    """How many states' goals each `Tier` has served."""
    notes: Any = None
    """An adaptive strategy's notes for its coordinator."""
    snapshot: Snapshot | None = None
    trace: list[TraceRow] = field(default_factory=list)
    silence: Silence | None = None
    goal_counts: GoalCounts = field(default_factory=GoalCounts)


class Recorder:
    """Collects `Record`s. Its `observers` record only once they are added to the core's."""

    def __init__(self, core: GoalCore, threshold: float, trace_every: int) -> None:
        self._source = core.source
        self.snapshots = SnapshotRecorder(core.envs)
        self.silence = SilenceDetector(core.envs, threshold)
        self._tracer = Tracer(core.envs, trace_every)
        self._counter = GoalCounter(core.source)
        self.observers: list[Observer] = [self.snapshots]
        if core.pays_for_goals:
            self.observers += [self.silence, self._counter]
        if core.pays_for_goals and trace_every:
            self.observers.append(self._tracer)

    def take(self) -> Record:
        source = self._source
        lookups, source.lookups = source.lookups, [0] * len(Tier)
        return Record(
            lookups=lookups,
            notes=source.take_notes() if isinstance(source, AdaptiveGoals) else None,
            snapshot=self.snapshots.take(),
            trace=self._tracer.take(),
            silence=self.silence.report(),
            goal_counts=self._counter.take(),
        )
