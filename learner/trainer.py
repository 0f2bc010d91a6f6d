"""The learner's loop: take in fragments, order more, and make the updates that they pay for."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import numpy as np

from actors.envs.registry import describe_envs
from actors.envs.signature import env_signature
from actors.fragment import Fragment, NewTexts
from actors.goals.practice import NO_DEED
from actors.observers.silence import Silence
from actors.stopwatch import Stopwatch
from ellm_common.signals import undisturbed
from learner.checkpoint import Checkpoint
from learner.discovery.curator import Curator
from learner.plan import Plan, create_memory, network_spec
from learner.prerequisites import Prerequisites
from learner.report import Activity, Progress, Report
from learner.rllib.algorithm import start_dqn

MAX_UPDATES_PER_STEP = 32
"""However many actors deliver at once, the caller soon gets a turn: to report, or to stop."""
SNAPSHOT_SECONDS = 1.0


class Trainer:
    """Unless `serial`, it starts rollout actors of its own, which end when it is closed."""

    def __init__(self, plan: Plan, *, serial: bool) -> None:
        with ExitStack() as stack:
            learner, self._sampler, self._step = stack.enter_context(
                start_dqn(plan, self._train, serial)
            )
            self._network = network_spec(plan.rollout, plan.learner)
            self.memory = create_memory(plan, self._network, learner.device)
            self._prefetcher = stack.enter_context(ThreadPoolExecutor(1))
            self._stack = stack.pop_all()
        self._targets_ahead = learner.shares_networks and not serial
        self.prefetches = self._targets_ahead or learner.device.type != "cpu"
        """Whether another thread gets the next batch ready during an update.

        On a CPU, it works out the batch's targets too, so those are one update old.
        """
        self.plan = plan
        self.progress = Progress()
        if plan.initial:
            learner.start_from(plan.initial.state_dict())
        self.learner = learner
        self._schedule_steps = plan.steps
        """Kept when a run is extended, so that epsilon does not rise again."""
        self._rng = np.random.default_rng(plan.seed)
        self._behind = False
        self._ordered_at: dict[int, int] = {}
        """The update whose weights each actor has."""
        self._activity = Activity()
        self._silences: dict[int, Silence | None] = {}
        self._clock = Stopwatch(rest="logs and checkpoints")
        self._curator = Curator(plan.rollout) if plan.rollout.discovers else None
        if self._curator and plan.catalogue:
            self._curator.restore(plan.catalogue)
        self._finished = False
        self._prerequisites = Prerequisites()
        self._env_statistics = plan.rollout.env_statistics
        self._env_signature = env_signature(describe_envs(plan.rollout.env))
        self._restarts_reported = 0
        self._snapshot_at = 0.0

    def advance(self, seconds: float = 0) -> Report:
        """At least one round of fragments and updates."""
        deadline = time.monotonic() + seconds
        self._step()
        while not self.done and time.monotonic() < deadline:
            self._step()
        return self.report()

    def finish(self) -> bool:
        """Gives the last captions their verdicts. To stop a run early, call it until it is true."""
        if self._curator and not self._curator.is_finished:
            with self._clock("discoveries"):
                self._curator.finish(self.progress.steps)
        self._finished = not self._curator or self._curator.is_finished
        return self._finished

    def close_envs(self) -> None:
        """Has the actors close their envs. They start new episodes with their next fragment."""
        self._sampler.close_envs()

    def close(self) -> None:
        self._stack.close()

    def _train(self) -> None:
        if not self._behind:
            with self._clock("waiting for actors"):
                fragments = self._sampler.collect()
            with undisturbed(), self._clock("replay"):
                for actor, fragment in fragments:
                    self._take(actor, fragment)
            if self.progress.steps >= self.plan.steps:
                self.finish()
            else:
                self._prepare_fragments()  # before the updates, so that actors work during them
        able = self._update(min(self._updates_due(), MAX_UPDATES_PER_STEP))
        self._behind = able and self._updates_due() > 0

    def _prepare_fragments(self) -> None:
        if self._curator and not self.plan.catalogue:
            with self._clock("discoveries"):
                self._curator.advance(self.progress.steps)
        if not (self._curator and self._curator.holds_actors):
            with self._clock("sending weights"):
                self._order()

    @property
    def done(self) -> bool:
        grading = self._curator and not self._curator.is_finished
        return self.progress.steps >= self.plan.steps and not (self._behind or grading)

    @property
    def epsilon(self) -> float:
        if not self.plan.rollout.learns:
            return 1.0
        return self.plan.learner.epsilon(self.progress.steps - self._waited, self._schedule_steps)

    @property
    def _waited(self) -> int:
        """The steps for which a guided agent has put off learning: until its first reward."""
        if self.plan.rollout.guide is None:
            return 0
        first = self.progress.first_reward_at
        return self.progress.steps if first is None else first

    def report(self) -> Report:
        activity, self._activity = self._activity, Activity()
        activity.learner_seconds.update(self._clock.take())
        activity.actor_restarts = self._sampler.restarts - self._restarts_reported
        self._restarts_reported = self._sampler.restarts
        return Report(
            progress=deepcopy(self.progress),
            activity=activity,
            done=self.done,
            epsilon=self.epsilon,
            replay_fill=self.memory.replay.fill,
            latest=self.learner.latest(),
            warning=self._warning(),
            actors_down=list(self._sampler.down),
            discoveries=self._curator.rows if self._curator else None,
        )

    def _warning(self) -> str | None:
        """Says why nothing pays, if the LLM is of no use or every actor is silent."""
        if self._curator and self._curator.fault:
            return self._curator.fault
        silences = list(self._silences.values())
        never = self._finished and self.progress.first_reward_at is None
        known = [each for each in silences if each and (each.long or never)]
        if not known or len(known) < len(silences):
            return None
        return (self._curator and self._curator.explanation()) or known[0].explanation

    def weights(self) -> Checkpoint:
        """Enough of a checkpoint to act by."""
        state = {
            "network": asdict(self._network),
            "progress": asdict(self.progress),
            "texts": self.memory.texts.texts[1:],
            "env_statistics": self._env_statistics,
            "env_signature": self._env_signature,
            **({"catalogue": self._curator.catalogue.export()} if self._curator else {}),
            **({"prerequisites": self._prerequisites.export()} if self._network.orders else {}),
        }
        return Checkpoint(state, {"learner": self.learner.policy_weights()})

    def checkpoint(self) -> Checkpoint:
        bonus = self.memory.bonus
        schedule = {"schedule_steps": self._schedule_steps, "rng": self._rng.bit_generator.state}
        return Checkpoint(
            state=self.weights().state | schedule,
            arrays={
                "learner": self.learner.export(),
                "replay": self.memory.replay.export(),
                "texts": {"vectors": self.memory.embeddings.vectors[1:]},
                **({"bonus": bonus.export()} if bonus else {}),
            },
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        state, arrays = checkpoint.state, checkpoint.arrays
        self.progress = Progress(**state["progress"])
        self._schedule_steps = state["schedule_steps"]
        self._env_statistics = state.get("env_statistics")
        self._rng.bit_generator.state = state["rng"]
        self.memory.add_texts(NewTexts(1, state["texts"], arrays["texts"]["vectors"]))
        self.memory.replay.restore(arrays["replay"])
        self.learner.restore(arrays["learner"])
        self._prerequisites = Prerequisites(state.get("prerequisites", ()))
        if self._curator and not self.plan.catalogue:
            self._curator.resume(state["catalogue"])
        if self.memory.bonus:
            self.memory.bonus.restore(arrays["bonus"])

    def _take(self, actor: int, fragment: Fragment) -> None:
        self.memory.add(actor, fragment)
        self._env_statistics = fragment.env_statistics
        if fragment.first:
            self._prerequisites.end_streams(actor)
        if self._curator and fragment.sightings and not self.plan.catalogue:
            self._curator.add(fragment.sightings)
        progress, activity = self.progress, self._activity
        progress.episodes += len(fragment.episodes)
        progress.lookups = (fragment.lookups + progress.lookups).tolist()
        if fragment.rows:
            if (deeds := fragment.rows.deeds) is not None:
                self.learner.add_orders(np.unique(deeds[deeds != NO_DEED]).tolist())
                self._prerequisites.add(actor, fragment.rows, deeds)
            progress.steps += fragment.rows.steps
            progress.reward += float(fragment.rows.rewards.sum())
            activity.actor_steps[actor] += fragment.rows.steps
            if progress.first_reward_at is None and (fragment.rows.rewards > 0).any():
                progress.first_reward_at = progress.steps
        activity.trace += [{"steps": progress.steps} | row for row in fragment.trace]
        activity.episodes += fragment.episodes
        if counts := fragment.goal_counts:
            activity.goals.add(counts)
            if self._curator:
                activity.goals.exchanges |= self._curator.new_exchanges(counts.suggested)
        self._silences[actor] = fragment.silence
        activity.lags.append(progress.updates - self._ordered_at[actor])
        activity.actor_seconds.update(fragment.seconds)
        if fragment.snapshot:
            activity.snapshot = fragment.snapshot
            self._snapshot_at = time.monotonic() + SNAPSHOT_SECONDS

    def _order(self) -> None:
        actors = self._sampler.order(
            self.plan.steps - self.progress.steps,
            snapshot=time.monotonic() >= self._snapshot_at,
            weights=self.learner.policy_weights(),
            epsilon=self.epsilon,
            steps_done=self.progress.steps,
            book=self._curator and self._curator.book,
            env_statistics=self._env_statistics,
        )
        self._ordered_at |= dict.fromkeys(actors, self.progress.updates)

    def _update(self, count: int) -> bool:
        """False if the replay has no complete transition yet."""
        ahead = None
        for left in reversed(range(count)):
            with self._clock("replay"):
                if (drawn := ahead or self._draw()) is None:
                    return False
                batch, slots = drawn
                drawing = self._prefetcher.submit(self._draw) if self.prefetches and left else None
                with self._clock("updates"):
                    errors = self.learner.learn(batch, drawing if self._targets_ahead else None)
                ahead = drawing.result() if drawing else None  # before the priorities change
                self.memory.replay.reprioritise(slots, errors)
            self.progress.updates += 1
        return True

    def _draw(self) -> tuple[dict[str, Any], np.ndarray] | None:
        if (drawn := self.memory.batch(self.plan.learner.batch_size, self._rng)) is None:
            return None
        batch = self.learner.on_device(drawn[0])
        return self.learner.with_targets(batch) if self._targets_ahead else batch, drawn[1]

    def _updates_due(self) -> int:
        if not self.plan.rollout.learns:
            return 0
        settings = self.plan.learner
        steps = self.progress.steps - max(settings.learning_starts, self._waited)
        return (
            int(steps * settings.samples_per_insert / settings.batch_size) - self.progress.updates
        )
