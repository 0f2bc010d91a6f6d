"""Reports a run as it goes: the progress bar, the logs, TensorBoard and Weights & Biases."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from actors.envs.episodes import Episode
from actors.envs.settings import ENVIRONMENT
from ellm.config.settings import Settings
from ellm.monitoring.measures import ACHIEVEMENTS, GAME_REWARD, SUCCESS, Measure, headline
from ellm.monitoring.progress_line import ProgressLine
from ellm.monitoring.tensorboard import ScalarWriter
from ellm.monitoring.wandb_log import WandbLog
from ellm.monitoring.watcher import Watcher
from ellm.store.run_folder import RunFolder
from ellm_common.settings import given
from learner.report import Report
from llm_service.client import Tier

logger = logging.getLogger("ellm")

Row = dict[str, Any]

RECENT_EPISODES = 100
MAX_CURVE_POINTS = 400


@dataclass
class Monitor:
    settings: Settings
    folder: RunFolder
    watcher: Watcher
    wandb: WandbLog
    started: float
    """When the run started, on the clock of `time.monotonic`."""
    show_bar: bool

    @contextmanager
    def recording(self, report: Report, carried: dict[str, Any] | None) -> Iterator[None]:
        """Opens the logs and the bar for `update`. `carried` is the `state` at a checkpoint."""
        carried = carried or {"recent": [], "curve": [], "log_sizes": {}}
        self.folder.rewind_logs(carried["log_sizes"])
        environment = ENVIRONMENT.load(self.settings.env.name)
        self.report = report
        self._summarise = partial(environment.summarise, task=self.settings.transfer.task)
        self._recent: deque[Episode] = deque(carried["recent"], RECENT_EPISODES)
        self.measure: Measure = ACHIEVEMENTS
        self._values: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._take_measure(list(self._recent))
        self._curve: list[tuple[int, float]] = carried["curve"]
        self._last_row = self._mark()
        steps = self.report.progress.steps
        self._events = ScalarWriter(self.folder.path / "tensorboard", steps + 1)
        self._line = ProgressLine(steps, self.settings.steps, shown=self.show_bar)
        with closing(self._events), closing(self._line), self.watcher.telling(self._line.follow):
            self.update(self.report)
            yield

    def update(self, report: Report, more: Mapping[str, Any] | None = None) -> Row | None:
        """Returns the row of metrics that it logs, if one is due or there is `more` for one."""
        if report.warning and not self.report.warning:
            self._line.clear()
            logger.warning("Warning: %s", report.warning)
        self.report, steps = report, report.progress.steps
        self.folder.append("stats.jsonl", report.activity.episodes)
        self.folder.append("trace.jsonl", report.activity.trace)
        self._recent += report.activity.episodes
        self._take_measure(report.activity.episodes)
        every, logged = self.settings.output.log_every, self._last_row["steps"]
        due = steps // every > logged // every or ((more or report.done) and steps > logged)
        row = self._log(more or {}) if due else None
        self.watcher.show(report, self._wall_seconds, list(self._recent), list(self._curve))
        if self.show_bar:
            self._line.advance(steps, self._postfix())
        return row

    def totals(self) -> dict[str, Any]:
        """Returns the figures of the whole run so far."""
        progress, wall_seconds = self.report.progress, self._wall_seconds
        return {
            "steps": progress.steps,
            "updates": progress.updates,
            "training_episodes": progress.episodes,
            "wall_seconds": wall_seconds,
            "steps_per_second": progress.steps / wall_seconds,
            "cache_hit_rate": progress.hit_rate,
            **{f"lookups_{tier.name.lower()}": progress.lookups[tier] for tier in Tier},
            **self.watcher.llm_totals(exact=self.report.done),
        }

    def summary(self, evaluation: dict[str, Any]) -> dict[str, Any]:
        notes = {
            "success_rate": 0.0 if self.measure is SUCCESS else None,  # unless there was one
            "game_weight": self.settings.reward.game_weight or None,
            "warning": self.report.warning,
            "stopped_early": not self.report.done or None,
        }
        return self.totals() | given(notes) | evaluation

    def state(self) -> dict[str, Any]:
        return {
            "wall_seconds": self._wall_seconds,
            **self.watcher.llm_totals(exact=self.settings.serial),
            "recent": list(self._recent),
            "curve": self._curve,
            "goals": self.watcher.goal_history(),
            "log_sizes": self.folder.sync_logs(),
        }

    @property
    def _wall_seconds(self) -> float:
        return time.monotonic() - self.started

    def _log(self, more: Mapping[str, Any]) -> Row:
        before, now = self._last_row, self._mark()
        self._last_row = now
        steps, seconds = now["steps"] - before["steps"], now["time"] - before["time"]
        row: dict[str, Any] = self.totals() | {
            "steps_per_second": steps / seconds,
            "reward_per_step": (now["reward"] - before["reward"]) / steps,
            **self._recent_means(),
            "episode_length": fmean(e["length"] for e in self._recent) if self._recent else None,
            "epsilon": self.report.epsilon,
            "replay_fill": self.report.replay_fill,
            **self.report.latest,
            **more,
        }
        self.folder.append("metrics.jsonl", [row])
        self._events.add(row["steps"], {name: row[name] for name in row if name != "steps"})
        self.wandb.add(row)
        spacing = self.settings.steps / MAX_CURVE_POINTS
        if self._recent and (not self._curve or row["steps"] - self._curve[-1][0] >= spacing):
            self._curve.append((row["steps"], round(fmean(self._values), 2)))
        return row

    def _mark(self) -> dict[str, float]:
        progress = self.report.progress
        return {"steps": progress.steps, "reward": progress.reward, "time": time.monotonic()}

    def _take_measure(self, episodes: list[Episode]) -> None:
        if episodes:
            measure = headline(self._summarise(episodes[-1:]), self.settings.transfer.task)
            if measure != self.measure:
                self.measure, episodes = measure, list(self._recent)
                self._values.clear()
            self._values += map(measure.of_episode, episodes)

    def recent_scores(self) -> dict[str, Any]:
        """Returns the environment's figures for the latest episodes of training."""
        return self._summarise(self._recent) if self._recent else {}

    def _recent_means(self) -> dict[str, float | None]:
        found = self.recent_scores()
        means = {each.key: found[each.key] for each in (SUCCESS, GAME_REWARD) if each.key in found}
        return {ACHIEVEMENTS.key: found.get(ACHIEVEMENTS.key), **means}

    def _postfix(self) -> str:
        hit_rate = self.report.progress.hit_rate
        parts = [] if hit_rate is None else [f"cache {hit_rate:.2%}"]
        if self._values:
            parts.append(self.measure.brief.format(fmean(self._values)))
        elif hit_rate is not None and hit_rate < 0.5:
            parts.append("waiting for the LLM")
        return ", ".join(parts)
