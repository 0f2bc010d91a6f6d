"""Runs a goal loop, to gather fragments for the learner or to evaluate."""

from functools import partial

import numpy as np

from actors.actor import Actor
from actors.envs.batched import BatchedEnv, world_seeds
from actors.envs.episodes import Episode
from actors.fragment import Fragment, Rows
from actors.goal_loop import GoalLoop
from actors.goals.choice import adaptive_strategy
from actors.observers.recorder import Recorder
from actors.policy.epsilon_greedy import QFunction
from actors.spec import RolloutSpec
from llm_service.client import WAIT_SECONDS


class Rollout:
    def __init__(
        self,
        spec: RolloutSpec,
        q_function: QFunction | None,
        env_count: int,
        seed: np.random.SeedSequence,
        *,
        unseen_worlds: bool = False,
        envs: BatchedEnv | None = None,
    ) -> None:
        """Makes its `envs` unless it is given them. With `unseen_worlds`, it only evaluates."""
        envs = envs or spec.create_envs(env_count, frozen=unseen_worlds)
        worlds, exploration = map(np.random.default_rng, seed.spawn(2))
        strategy = adaptive_strategy(spec.goals)
        explorers = list(spec.explorers)
        if strategy and strategy.explorer:
            explorers.append(strategy.explorer)
        self.actor = Actor(spec, envs, q_function, exploration, () if unseen_worlds else explorers)
        seeds = partial(world_seeds, worlds, unseen=unseen_worlds)
        self.loop = GoalLoop(spec, envs, self.actor, seeds)
        self.recorder = Recorder(self.actor.core, spec.threshold, spec.trace_every)
        if not unseen_worlds:
            self.actor.core.observers += self.recorder.observers
        self._length = spec.actors.fragment_length
        self._first = True

    def fragment(self, epsilon: float, max_steps: int) -> Fragment:
        """Plays for `actors.fragment_length` rounds, or until all wait for the LLM."""
        self.actor.policy.epsilon = epsilon
        everyone = np.arange(self.loop.envs.count)
        parts: list[Rows] = []
        for _ in range(self._length):
            with self.loop.clock("environment"):
                rows = self.loop.step(everyone[:max_steps])
            if not len(rows.envs):
                with self.loop.clock("waiting for the LLM"):
                    self.actor.core.source.wait(WAIT_SECONDS)
                break
            parts.append(rows)
            max_steps -= rows.steps
            if max_steps == 0:
                break
        return self._deliver(parts)

    def play_once(self, epsilon: float) -> list[Episode]:
        """Plays the first episode of every environment. The LLM's timing does not change them."""
        self.actor.policy.epsilon = epsilon
        episodes: dict[int, Episode] = {}
        playing = np.arange(self.loop.envs.count)
        while len(playing):
            self.actor.core.await_goals(self.loop.envs.available(playing))
            self.loop.step(playing)
            self.actor.texts.trim()
            episodes.update(self.loop.finished)
            playing = np.setdiff1d(playing, list(episodes))
        return [episodes[index] for index in sorted(episodes)]

    def close(self) -> None:
        self.loop.envs.close()

    def _deliver(self, parts: list[Rows]) -> Fragment:
        fragment = Fragment(
            first=self._first,
            rows=Rows.joined(parts) if parts else None,
            texts=self.actor.texts.take_new(),
            episodes=[episode for _, episode in self.loop.finished],
            record=self.recorder.take(),
            seconds=self.loop.clock.take(),
            env_statistics=self.loop.envs.statistics(),
        )
        self._first = False
        self.loop.finished.clear()
        return fragment
