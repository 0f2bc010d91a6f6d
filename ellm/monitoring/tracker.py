"""Turns the totals that a run's parts report into its status: rates, shares and means."""

import base64
import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from actors.envs.environment import Environment
from actors.envs.episodes import Episode, achievements
from actors.observers.snapshots import Snapshot
from ellm.config.settings import Settings
from ellm.monitoring.goal_history import GoalHistory
from ellm.monitoring.measures import headline
from ellm.monitoring.reasons import public_line
from ellm.monitoring.states import ENDED
from ellm.store.run_folder import STATUS_VERSION, RunFolder
from learner.report import Progress, Report
from llm_service.client import Tier
from llm_service.service import LLMStats
from reward_service.service import RewardStats

WINDOW_SECONDS = 10
STALL_SECONDS = 10
"""A run that has gone so long without a step does not count as training."""
HISTORY_POINTS = 180
LLM_COUNTS = ("prompt_tokens", "reply_tokens", "unreadable")

Totals = defaultdict[str, Counter[Any]]
"""Counts that only grow, by group and name."""


def describe_run(settings: Settings, folder: RunFolder) -> dict[str, Any]:
    run = {"name": folder.name, "method": settings.method, "seed": settings.seed}
    steps = None if folder.is_wrappers else settings.steps
    run |= {"steps": steps, "model": settings.llm.model if settings.asks_llm else None}
    return run | {"task": settings.transfer.task}


class Tracker:
    def __init__(
        self,
        run: Mapping[str, Any],
        actors: int,
        carried: Mapping[str, Any],
        earlier: Progress | None = None,
    ) -> None:
        """Starts from `carried`, the monitor's state at the checkpoint that the run resumes."""
        self.state = "starting"
        self.incarnation_queries = {"earlier": carried.get("llm_queries", 0)}
        self.incarnation_requests = {"earlier": carried.get("llm_requests", 0)}
        """What counts towards `llm.max_queries`, in each incarnation of the LLM service."""
        self.goals = GoalHistory(carried.get("goals"))
        self.services_down: set[str] = set()
        self.llm_activity = ""
        self._llm_failure = ""
        self._reason: str | None = None
        self._stepped_at, self._steps_seen = math.inf, 0
        self._last_gap = 0.0
        """The seconds between the last two deliveries of steps, long with a slow simulator."""
        self._carried = carried
        self._run = run
        self._earlier = earlier or Progress()
        self._actor_count = actors
        self._totals: Totals = defaultdict(Counter)
        self._window: deque[tuple[float, Totals]] = deque()
        self._history: deque[list[float]] = deque(maxlen=HISTORY_POINTS)
        self._incarnations: dict[str, dict[str, Any]] = {"llm": {}, "reward": {}, "cache": {}}
        """Each service's last stats, in each of its incarnations."""
        self._means: dict[str, float] = {}
        self._queue = 0
        self._report: Report | None = None
        self._snapshot: Snapshot | None = None
        self._recent: list[Episode] = carried.get("recent", [])
        self._curve: list[tuple[int, float]] = carried.get("curve", [])
        self._wall_seconds = carried.get("wall_seconds", 0.0)

    def announce(self, state: str, reason: str | None = None) -> None:
        self.state, self._reason = state, reason
        self._stepped_at = math.inf
        self._totals["restarts"]["learner"] += state == "recovering"

    def add_report(
        self,
        report: Report,
        wall_seconds: float,
        recent: list[Episode],
        curve: list[tuple[int, float]],
    ) -> None:
        totals, activity, now = self._totals, report.activity, report.progress
        before = self._report.progress if self._report else now
        if now.steps >= before.steps:  # unless a new learner has gone back to a checkpoint
            totals["learner"]["updates"] += now.updates - before.updates
            totals["lookups"].update(
                {each: now.lookups[each] - before.lookups[each] for each in Tier}
            )
        totals["learner"].update(fragments=len(activity.lags), lag=sum(activity.lags))
        totals["steps"].update(activity.actor_steps)
        totals["actor time"].update(activity.actor_seconds)
        totals["learner time"].update(activity.learner_seconds)
        self.goals.add(now.steps, activity.goals)
        totals["restarts"]["actors"] += activity.actor_restarts
        self._report, self._snapshot = report, activity.snapshot or self._snapshot
        self._wall_seconds, self._recent, self._curve = wall_seconds, recent, curve

    def add_llm(self, stats: LLMStats) -> None:
        known = self.incarnation_requests.get(stats.incarnation, 0)
        self.incarnation_requests[stats.incarnation] = max(known, stats.requests)
        if stats.queries >= self.incarnation_queries.get(stats.incarnation, 0):  # replies may cross
            self.incarnation_queries[stats.incarnation], self._queue = stats.queries, stats.queue
            self.llm_activity = public_line(stats.activity)
            self._llm_failure = public_line(stats.failure)
            names = ("queries", "batches", "latency_seconds", *LLM_COUNTS)
            self._add_incarnation("llm", stats, names)

    def llm_totals(self) -> dict[str, int]:
        """Returns the LLM's counts over the whole run."""
        now, before = self._totals["llm"], self._carried
        counts = {f"llm_{name}": now[name] + before.get(f"llm_{name}", 0) for name in LLM_COUNTS}
        return {"llm_queries": sum(self.incarnation_queries.values())} | counts

    def add_reward(self, stats: RewardStats) -> None:
        self._add_incarnation("reward", stats, ("pairs", "batches"))

    def add_cache(self, incarnation: str) -> None:
        self._incarnations["cache"][incarnation] = None

    def status(self, now: float) -> dict[str, Any]:
        """Returns the status at the monotonic time `now`, with rates over the last few seconds."""
        recent, seconds = self._advance_window(now)
        progress = self._report.progress if self._report else self._earlier
        speed = recent["steps"].total() / seconds
        tiers = _shares({tier.name.lower(): recent["lookups"][tier] for tier in Tier})
        if self.state == "training":
            self._history.append([round(time.time(), 1), round(speed, 1)])
        scores = achievements(self._recent) if self._recent else {}
        task = self._run.get("task")
        measure = headline(Environment.summarise(self._recent[-1:], task), task) if scores else None
        restarts = {name: self._totals["restarts"][name] for name in ("actors", "learner")}
        down = [f"actor {each}" for each in self._report.actors_down] if self._report else []
        down = [*down, *sorted(self.services_down)] if self.state == "training" else []
        state, reason = self._condition(down, self._seconds_without_a_step(now))
        estimates = speed and state == "training" and self._run["steps"]
        return {
            "version": STATUS_VERSION,
            "run": self._run,
            "state": state,
            "reason": reason,
            "down": down,
            "warning": self._report.warning if self._report else None,
            "updated": time.time(),
            "steps": progress.steps,
            "wall_seconds": self._wall_seconds,
            "seconds_left": (self._run["steps"] - progress.steps) / speed if estimates else None,
            "steps_per_second": speed,
            "actor_steps_per_second": {
                str(actor): recent["steps"][actor] / seconds
                for actor in range(1, self._actor_count + 1)
            },
            "updates_per_second": recent["learner"]["updates"] / seconds,
            "cache_hit_rate": progress.hit_rate,
            "cache_tiers": tiers,
            "lookups": {tier.name.lower(): progress.lookups[tier] for tier in Tier},
            **self.llm_totals(),
            "llm_requests": sum(self.incarnation_requests.values()),
            "llm_activity": self.llm_activity,
            "llm_queue": self._queue,
            "llm_batch_size": self._mean(recent, "llm", "queries", "batches"),
            "llm_latency_seconds": self._mean(recent, "llm", "latency_seconds", "queries"),
            "reward_batch_size": self._mean(recent, "reward", "pairs", "batches"),
            "policy_lag": self._mean(recent, "learner", "lag", "fragments"),
            "replay_fill": self._report.replay_fill if self._report else 0,
            "epsilon": self._report.epsilon if self._report else None,
            "restarts": restarts | {k: max(0, len(v) - 1) for k, v in self._incarnations.items()},
            "learner_time": _shares(recent["learner time"]),
            "actor_time": _shares(recent["actor time"]),
            "measure": measure and measure.name,
            "score": measure and fmean(map(measure.of_episode, self._recent)),
            "achievements_per_episode": scores.get("achievements_per_episode"),
            "success_rates": scores.get("success_rates", {}),
            "curve": self._curve,
            "throughput": list(self._history),
            "goals": self.goals.rows(),
            "discoveries": self._report.discoveries if self._report else None,
            "agent": _agent(self._snapshot) if self._snapshot else None,
        }

    def _condition(self, down: list[str], idle_seconds: float) -> tuple[str, str | None]:
        """Returns the state to show, which is the announced one if all is well, and its reason."""
        if self.state in ENDED:
            return self.state, self._reason
        if down or self.state == "recovering":
            return "recovering", f"Down, and being replaced: {', '.join(down) or 'the learner'}"
        if self._llm_failure:
            return "stalled", f"The LLM fails: {self._llm_failure}"
        if self.state == "training" and idle_seconds >= STALL_SECONDS:
            idle = f"No step for {idle_seconds:.0f} s."
            if self.llm_activity:
                return "waiting", f"{idle} {self.llm_activity}"
            if idle_seconds >= 2 * self._last_gap:
                return "stalled" if self._steps_seen else "starting", idle
        return self.state, None

    def _seconds_without_a_step(self, now: float) -> float:
        """Returns the time since the last step or change of state, whichever is later."""
        steps = self._totals["steps"].total()
        if steps > self._steps_seen or now < self._stepped_at:
            self._last_gap = max(now - self._stepped_at, 0) if self._steps_seen else 0
            self._stepped_at, self._steps_seen = now, steps
        return now - self._stepped_at

    def _add_incarnation(
        self, service: str, stats: LLMStats | RewardStats, names: tuple[str, ...]
    ) -> None:
        incarnations = self._incarnations[service]
        incarnations[stats.incarnation] = stats
        self._totals[service] = Counter(
            {name: sum(getattr(each, name) for each in incarnations.values()) for name in names}
        )

    def _advance_window(self, now: float) -> tuple[Totals, float]:
        """Returns what the totals have gained in the window, and its length."""
        copy = defaultdict(Counter, {group: each.copy() for group, each in self._totals.items()})
        self._window.append((now, copy))
        while len(self._window) > 2 and self._window[1][0] <= now - WINDOW_SECONDS:
            self._window.popleft()
        then, before = self._window[0]
        gains = defaultdict(Counter, {group: each - before[group] for group, each in copy.items()})
        return gains, max(now - then, 1e-3)

    def _mean(self, recent: Totals, group: str, total: str, count: str) -> float | None:
        """Returns a ratio in the last window in which there was anything to count."""
        name = f"{group} {total}"
        if recent[group][count]:
            self._means[name] = recent[group][total] / recent[group][count]
        return self._means.get(name)


def _shares(amounts: Mapping[str, float]) -> dict[str, float]:
    whole = sum(amounts.values())
    return {name: amount / whole for name, amount in amounts.items()} if whole else {}


def _agent(snapshot: Snapshot) -> dict[str, Any]:
    return snapshot._asdict() | {
        "rewards": [each._asdict() for each in snapshot.rewards],
        "picture": base64.b64encode(snapshot.picture).decode(),
    }
