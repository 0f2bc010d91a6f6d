"""Reports a run as it goes: the progress bar, `metrics.jsonl`, `stats.jsonl` and TensorBoard."""

import sys
import time
from collections import deque
from statistics import fmean
from typing import Any

from tensorboardX import SummaryWriter
from tqdm import tqdm

from ellm.run_folder import RunFolder
from ellm.scoring import unlocked
from learner.trainer import Trainer
from llm_service.client import Tier

RECENT_EPISODES = 100
_BAR = "{percentage:3.0f}% |{bar}| {n_fmt}/{total_fmt} steps, {rate_fmt}{postfix}, {remaining} left"


class Monitor:
    def __init__(
        self,
        folder: RunFolder,
        trainer: Trainer,
        log_every: int,
        started: float,
        carried: dict[str, Any] | None,
        show: bool,
    ) -> None:
        """`started` is a `time.monotonic()`; `carried` is the `state` at a checkpoint."""
        carried = carried or {"wall_seconds": 0, "llm_queries": 0, "recent": [], "log_sizes": {}}
        folder.rewind_logs(carried["log_sizes"])
        self._folder = folder
        self._trainer = trainer
        self._log_every = log_every
        self._started = started - carried["wall_seconds"]
        self._earlier_queries = carried["llm_queries"]
        self._queries = 0
        self._recent: deque[dict[str, float]] = deque(carried["recent"], RECENT_EPISODES)
        self._last_row = self._mark()
        self._events = SummaryWriter(
            str(folder.path / "tensorboard"), flush_secs=10, purge_step=trainer.progress.steps + 1
        )
        self._bar = tqdm(
            total=trainer.plan.steps,
            initial=trainer.progress.steps,
            unit=" steps",
            unit_scale=True,
            bar_format=_BAR,
            smoothing=0.05,
            miniters=0,
            mininterval=0.5 if sys.stderr.isatty() else 15,
            disable=not show,
        )

    def update(self) -> None:
        trainer, steps = self._trainer, self._trainer.progress.steps
        self._folder.append("stats.jsonl", trainer.finished)
        self._recent += (
            {"achievements": unlocked(each), "length": each["length"]} for each in trainer.finished
        )
        trainer.finished.clear()
        due = steps // self._log_every > self._last_row["steps"] // self._log_every
        if due or (trainer.done and steps > self._last_row["steps"]):
            self._log()
        self._bar.set_postfix_str(self._postfix(), refresh=False)
        self._bar.update(steps - self._bar.n)

    def totals(self) -> dict[str, Any]:
        """The figures of the whole run so far."""
        progress, llm = self._trainer.progress, self._trainer.plan.rollout.llm
        if llm:
            self._queries = llm.llm.stats().queries
        wall_seconds = time.monotonic() - self._started
        return {
            "steps": progress.steps,
            "updates": progress.updates,
            "training_episodes": progress.episodes,
            "wall_seconds": wall_seconds,
            "steps_per_second": progress.steps / wall_seconds,
            "cache_hit_rate": self._hit_rate(),
            **{f"lookups_{tier.name.lower()}": progress.lookups[tier] for tier in Tier},
            "llm_queries": self._earlier_queries + self._queries,
        }

    def state(self) -> dict[str, Any]:
        self._events.flush()
        return {
            "wall_seconds": time.monotonic() - self._started,
            "llm_queries": self._earlier_queries + self._queries,
            "recent": list(self._recent),
            "log_sizes": self._folder.log_sizes(),
        }

    def close(self) -> None:
        self._bar.close()
        self._events.close()

    def _log(self) -> None:
        before, now = self._last_row, self._mark()
        self._last_row = now
        steps, seconds = now["steps"] - before["steps"], now["time"] - before["time"]
        row = self.totals() | {
            "steps_per_second": steps / seconds,
            "reward_per_step": (now["reward"] - before["reward"]) / steps,
            "achievements_per_episode": self._mean("achievements"),
            "episode_length": self._mean("length"),
            "epsilon": self._trainer.epsilon,
            "replay_fill": self._trainer.memory.replay.fill,
            **self._trainer.learner.latest(),
        }
        self._folder.append("metrics.jsonl", [row])
        for name, value in row.items():
            if value is not None and name != "steps":
                self._events.add_scalar(name, value, row["steps"])

    def _mark(self) -> dict[str, float]:
        progress = self._trainer.progress
        return {"steps": progress.steps, "reward": progress.reward, "time": time.monotonic()}

    def _mean(self, key: str) -> float | None:
        return fmean(episode[key] for episode in self._recent) if self._recent else None

    def _hit_rate(self) -> float | None:
        lookups = self._trainer.progress.lookups
        return 1 - lookups[Tier.LLM] / sum(lookups) if any(lookups) else None

    def _postfix(self) -> str:
        hit_rate, achievements = self._hit_rate(), self._mean("achievements")
        parts = [] if hit_rate is None else [f"cache {hit_rate:.2%}"]
        if achievements is not None:
            parts.append(f"{achievements:.1f} achievements")
        elif hit_rate is not None and hit_rate < 0.5:
            parts.append("waiting for the LLM")
        return ", ".join(parts)
