"""The learner's loop: take in fragments, order more, and make the updates that they pay for."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import numpy as np

from actors.fragment import Fragment, NewTexts
from actors.goals.choice import create_coordinator
from actors.observers.silence import Silence, why_nothing_pays
from actors.stopwatch import Stopwatch
from ellm_common.signals import undisturbed
from learner.checkpoint import Checkpoint
from learner.dqn.orders.learning import OrderLearning
from learner.plan import Plan, create_memory, network_spec
from learner.report import Activity, Progress, Report
from learner.rllib.algorithm import start_dqn

MAX_UPDATES_PER_STEP = 32
"""A cap that gives the caller a turn to report or stop, however many actors deliver at once."""
SNAPSHOT_SECONDS = 1.0


class Trainer:
    """Trains the Q-network. Unless `serial`, it starts rollout actors, which end when it closes."""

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
        """The length of epsilon's schedule. An extended run keeps it, so epsilon stays low."""
        self._rng = np.random.default_rng(plan.seed)
        self._behind = False
        self._ordered_at: dict[int, int] = {}
        """The update whose weights each actor has."""
        self._activity = Activity()
        self._silences: dict[int, Silence | None] = {}
        self._clock = Stopwatch(rest="logs and checkpoints")
        frozen = plan.rollout.catalogue is not None
        self._coordinator = None if frozen else create_coordinator(plan.rollout)
        self._priced_by: Any = None
        """The coordinator's broadcast, as of which the replay's events are priced."""
        self._finished = False
        learns_orders = self._network.orders and not self._network.instructed
        self._orders = OrderLearning(learner.network.orders) if learns_orders else None
        self._env_statistics = plan.rollout.env_statistics
        self._restarts_reported = 0
        self._snapshot_at = 0.0

    def advance(self, seconds: float = 0) -> Report:
        """Runs rounds of fragments and updates for `seconds`, at least one, and reports."""
        deadline = time.monotonic() + seconds
        self._step()
        while not self.done and time.monotonic() < deadline:
            self._step()
        return self.report()

    def finish(self) -> bool:
        """Gives the last captions their verdicts. To stop a run early, call it until it is true."""
        if self._coordinator and not self._coordinator.is_finished:
            with self._clock("discoveries"):
                self._coordinator.finish(self.progress.steps)
        self._finished = not self._coordinator or self._coordinator.is_finished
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
        self._reprice()
        able = self._update(min(self._updates_due(), MAX_UPDATES_PER_STEP))
        self._behind = able and self._updates_due() > 0

    def _reprice(self) -> None:
        coordinator = self._coordinator
        if coordinator and coordinator.broadcast is not self._priced_by:
            self._priced_by = coordinator.broadcast
            self.memory.events.reprice(coordinator.worth, self.plan.rollout.reward.penalty)

    def _prepare_fragments(self) -> None:
        if self._coordinator:
            with self._clock("discoveries"):
                self._coordinator.advance(self.progress.steps)
        if not (self._coordinator and self._coordinator.holds_actors):
            with self._clock("sending weights"):
                self._order()

    @property
    def done(self) -> bool:
        grading = self._coordinator and not self._coordinator.is_finished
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
        never_paid = self._finished and self.progress.first_reward_at is None
        return Report(
            progress=deepcopy(self.progress),
            activity=activity,
            done=self.done,
            epsilon=self.epsilon,
            replay_fill=self.memory.replay.fill,
            latest=self.learner.latest(),
            warning=why_nothing_pays(
                self._silences.values(), self._coordinator, never_paid=never_paid
            ),
            actors_down=list(self._sampler.down),
            discoveries=self._coordinator.rows() if self._coordinator else None,
        )

    def weights(self) -> Checkpoint:
        """Returns a checkpoint with only what is needed to act: no replay and no optimiser."""
        state = {
            "network": asdict(self._network),
            "progress": asdict(self.progress),
            "texts": self.memory.texts.texts[1:],
            "env_statistics": self._env_statistics,
            "env_signature": self.plan.rollout.description.signature,
        }
        catalogue = self._coordinator.export() if self._coordinator else self.plan.rollout.catalogue
        if catalogue is not None:
            state["catalogue"] = catalogue
        if self.memory.replay.has_masks:
            state["has_masks"] = True
        if self._orders:
            state |= self._orders.export()
        return Checkpoint(state, {"learner": self.learner.agent_weights()})

    def checkpoint(self) -> Checkpoint:
        bonus = self.memory.bonus
        schedule = {"schedule_steps": self._schedule_steps, "rng": self._rng.bit_generator.state}
        return Checkpoint(
            state=self.weights().state | schedule | {"events": self.memory.events.export()},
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
        self.memory.events.restore(state.get("events", ()))
        self.learner.restore(arrays["learner"])
        if self._orders:
            self._orders.restore(state)
        if self._coordinator:
            self._coordinator.resume(state["catalogue"])
        if self.memory.bonus:
            self.memory.bonus.restore(arrays["bonus"])

    def _take(self, actor: int, fragment: Fragment) -> None:
        self.memory.add(actor, fragment)
        self._env_statistics = fragment.env_statistics
        if self._orders:
            self._orders.take(actor, fragment)
        if self._coordinator:
            self._coordinator.add(fragment.record.notes)
        self._count(actor, fragment)

    def _count(self, actor: int, fragment: Fragment) -> None:
        """Adds a fragment to the totals, and to what the next report tells."""
        progress, activity, record = self.progress, self._activity, fragment.record
        rewards = fragment.rows.rewards if fragment.rows else np.zeros(0)
        progress.add(fragment.steps, rewards, len(fragment.episodes), record.lookups)
        activity.add(actor, progress.steps, fragment.steps, fragment.episodes, record)
        activity.lags.append(progress.updates - self._ordered_at[actor])
        activity.actor_seconds.update(fragment.seconds)
        if self._coordinator:
            suggested = record.goal_counts.suggested
            activity.goals.exchanges |= self._coordinator.new_exchanges(suggested)
        self._silences[actor] = record.silence
        if record.snapshot:
            self._snapshot_at = time.monotonic() + SNAPSHOT_SECONDS

    def _order(self) -> None:
        actors = self._sampler.order(
            self.plan.steps - self.progress.steps,
            snapshot=time.monotonic() >= self._snapshot_at,
            weights=self.learner.policy_weights(),
            epsilon=self.epsilon,
            steps_done=self.progress.steps,
            broadcast=self._coordinator and self._coordinator.broadcast,
            env_statistics=self._env_statistics,
        )
        self._ordered_at |= dict.fromkeys(actors, self.progress.updates)

    def _update(self, count: int) -> bool:
        """Makes `count` updates. Returns False if the replay has no complete transition yet."""
        ahead = None
        for left in reversed(range(count)):
            with self._clock("replay"):
                drawn = ahead or self._draw()
                if drawn is None:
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
        drawn = self.memory.batch(self.plan.learner.batch_size, self._rng)
        if drawn is None:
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
