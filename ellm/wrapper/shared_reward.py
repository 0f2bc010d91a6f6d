"""What all the wrappers of one reward have in common: its models, catalogue, totals and page."""

import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from actors.goals.adaptive import Coordinator
from actors.goals.choice import create_coordinator
from actors.goals.spec import GoalSpec
from actors.observers.silence import Silence, why_nothing_pays
from ellm.config.settings import Settings
from ellm.run.models import Models, goal_fields
from ellm.wrapper.messages import Reply, Request, Update
from ellm.wrapper.saved import Learned, query_key
from learner.report import Activity, Progress, Report
from llm_service.client import QueryClient, Tier
from llm_service.queries import Goals, Query

logger = logging.getLogger("ellm")

FEW_STEPS = 100
"""A wrapper that is closed sooner, as by a checker, has not had its chance to be paid."""


class Log(Protocol):
    """Where a reward's progress is shown."""

    failure: BaseException | None

    def update(self, report: Report, coordinator: Coordinator | None) -> None: ...


class SharedReward:
    """Any thread may call it."""

    def __init__(self, request: Request, settings: Settings, models: Models) -> None:
        """`settings` are those of the request, pinned."""
        self.members: set[int] = set()
        self.resources = ExitStack()
        """What ends with it."""
        self.failure: BaseException | None = None
        """What has ended the program of one of its wrappers."""
        self._models = models
        self._frozen = request.learned is not None
        self._learned = request.learned or Learned()
        self._judges = settings.reward.matcher == "judge"
        spec = GoalSpec(**goal_fields(settings, models, request.description))
        self._coordinator = None if self._frozen else create_coordinator(spec)
        self._progress = Progress()
        self._silences: dict[int, Silence | None] = {}
        self._broadcasts: dict[int, Any] = {}
        """The latest that each wrapper was sent."""
        self._cache_hits = 0
        self._warnings: set[str] = set()
        self._lock = threading.RLock()
        self._log: Log | None = None
        if request.out is not None:
            from ellm.wrapper.run_log import run_log

            log = run_log(request.out, request.env_name, settings, spec, models.cache)
            self._log = self.resources.enter_context(log)

    def answer(self, queries: list[Query]) -> list[Goals]:
        """Returns the LLM's answers or, in a saved reward, those that it gave before."""
        if self._models.llm is None:
            return [self._saved_answer(query) for query in queries]
        client = QueryClient(self._models.llm)
        _, tiers = client.poll(queries)
        answers = client.answers(queries)
        with self._lock:
            self._cache_hits += Tier.LLM not in tiers.values()
            self._learned.answers.update({query_key(query): answers[query] for query in queries})
        return [answers[query] for query in queries]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        assert self._models.similarity is not None
        return self._models.similarity.embed(texts)

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        judged = self._learned.judged
        if self._judges and self._frozen:
            rows = ((caption, judged.get(caption, {})) for caption in captions)
            return np.array([[row.get(e, float(e == text)) for e in goals] for text, row in rows])
        assert self._models.similarity is not None
        scores = self._models.similarity.scores(captions, goals)
        if self._judges:
            with self._lock:
                for caption, row in zip(captions, scores.tolist(), strict=True):
                    judged.setdefault(caption, {}).update(zip(goals, row, strict=True))
        return scores

    def update(self, member: int, update: Update) -> Reply:
        """Takes in a wrapper's latest steps, and has the LLM judge what is due."""
        with self._lock:
            record, progress, coordinator = update.record, self._progress, self._coordinator
            self._credit_cache(record.lookups)
            progress.add(update.steps, update.rewards, len(update.episodes), record.lookups)
            activity = Activity()
            activity.add(1, progress.steps, update.steps, update.episodes, record)
            self._silences[member] = record.silence
            if coordinator:
                coordinator.add(record.notes)
                self._consult_llm(to_the_end=update.urgent)
                activity.goals.exchanges |= coordinator.new_exchanges(record.goal_counts.suggested)
            self._report(activity, done=False)
            broadcast = coordinator and coordinator.broadcast
            is_new = broadcast is not self._broadcasts.get(member)
            self._broadcasts[member] = broadcast
            return Reply(broadcast if is_new else None)

    def learned(self, finish: bool) -> Learned:
        """Returns what a saved reward needs. With `finish`, every caption is graded first."""
        with self._lock:
            if self._coordinator:
                if finish:
                    self._consult_llm(to_the_end=True)
                self._learned.catalogue = self._coordinator.export()
            return self._learned.model_copy(deep=True)

    def close(self) -> None:
        with self._lock, self.resources:
            if self._coordinator and self._log:
                self._consult_llm(to_the_end=True)
            if self._log:
                self._log.failure = self.failure
            self._report(Activity(), done=True)

    def _consult_llm(self, *, to_the_end: bool) -> None:
        coordinator, steps = self._coordinator, self._progress.steps
        assert coordinator is not None
        while to_the_end and not coordinator.is_finished:
            coordinator.finish(steps)
        coordinator.advance(steps)
        while coordinator.holds_actors:
            coordinator.advance(steps)

    def _report(self, activity: Activity, *, done: bool) -> None:
        progress, coordinator = self._progress, self._coordinator
        never_paid = done and progress.first_reward_at is None and progress.steps >= FEW_STEPS
        warning = why_nothing_pays(self._silences.values(), coordinator, never_paid=never_paid)
        if warning and self._frozen:
            warning += " A saved reward has only the goals that it had found when it was saved."
        if self._log:
            rows = coordinator.rows() if coordinator else None
            report = Report(replace(progress), activity, done, warning=warning, discoveries=rows)
            self._log.update(report, coordinator)
        elif warning:
            self._warn("silence", warning)

    def _credit_cache(self, lookups: list[int]) -> None:
        """A wrapper takes all that it asks for to be the LLM's work."""
        hits = min(self._cache_hits, lookups[Tier.LLM])
        self._cache_hits -= hits
        lookups[Tier.LLM] -= hits
        lookups[Tier.CACHE] += hits

    def _saved_answer(self, query: Query) -> Goals:
        answer = self._learned.answers.get(query_key(query))
        if answer is None:
            question = " ".join(query.question.split())[-120:]
            self._warn(
                "unsaved", f"the saved reward gives no goal for a new question: {question!r}"
            )
        return query.undecided if answer is None else answer

    def _warn(self, kind: str, warning: str) -> None:
        if kind not in self._warnings:
            self._warnings.add(kind)
            logger.warning("Warning: %s", warning)
