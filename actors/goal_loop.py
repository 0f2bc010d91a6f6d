"""ELLM's loop, for a batch of environments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from actors.conditioning import Conditioning
from actors.envs.base import CaptionedEnvs, Episode, Transitions
from actors.fragment import Kind, Rows, States
from actors.frames import FrameStack
from actors.goal_sources import GoalSource
from actors.novelty import NoveltyFilter
from actors.observers import Observer, Standing
from actors.policy import EpsilonGreedy
from actors.stopwatch import Stopwatch
from reward_service.reward import Payout
from reward_service.tables import TextTable

Reward = Callable[[Transitions, Standing], Payout]
"""Pays for transitions, given the goals that stood before each."""


@dataclass
class GoalLoop:
    envs: CaptionedEnvs
    source: GoalSource
    novel: NoveltyFilter
    policy: EpsilonGreedy
    reward: Reward
    texts: TextTable
    conditioning: Conditioning
    matches: Callable[[np.ndarray], np.ndarray]
    """For rows of goals, which transition captions would achieve one."""
    world_seeds: Callable[[int], np.ndarray]
    """Seeds for that many new episodes."""

    def __post_init__(self) -> None:
        self.finished: list[tuple[int, Episode]] = []
        """Each episode that has ended, after the index of its environment."""
        self.clock = Stopwatch(rest="waiting for the learner")
        self.observers: list[Observer] = []
        shape = self.envs.observation_space.shape
        self._frames = FrameStack(self.envs.count, self.envs.history, shape)
        self._out_of_time = np.zeros(self.envs.count, bool)
        self._restart(np.arange(self.envs.count))

    def step(self, indices: np.ndarray) -> Rows:
        """Advances those of `indices` that are not waiting for the LLM."""
        with self.clock("goals"):
            ready, suggested = self.source.suggest(indices)
            goals = self.novel(ready, suggested)
        with self.clock("policy"):
            states = self._states(ready, suggested, goals)
            actions = self.policy(ready, states, goals)

        live = ~self._out_of_time[ready]
        acting, standing = ready[live], Standing(ready[live], suggested[live], goals[live])
        for observer in self.observers:
            observer.before_step(standing)
        transitions = self.envs.step(acting, actions[live])
        with self.clock("reward"):
            payout = self.reward(transitions, standing)
            self.novel.mark(acting, payout.achieved)
        for observer in self.observers:
            observer.after_step(standing, transitions.captions, payout)

        rewards, kinds = np.zeros(len(ready), np.float32), np.full(len(ready), Kind.FINAL, np.uint8)
        rewards[live] = payout.rewards
        kinds[live] = np.where(transitions.terminated, Kind.TERMINAL, Kind.STEP)

        # After the time limit, an environment stays for one more turn: the learner bootstraps
        # from its last state, which needs goals like any other.
        self._out_of_time[acting] = transitions.truncated
        if len(ended := acting[transitions.terminated | transitions.truncated]):
            self.finished += zip(ended.tolist(), self.envs.episodes(ended), strict=True)
        self.novel.end_episodes(over := ready[kinds != Kind.STEP])
        self._restart(over)
        stored = states._replace(observations=self._frames.newest(states.observations))
        return Rows(ready, *stored, actions, rewards, kinds)

    def _states(self, indices: np.ndarray, suggested: np.ndarray, goals: np.ndarray) -> States:
        unused = np.zeros((len(indices), 0), np.int32)
        captions = unused
        if self.conditioning.keeps_caption:
            captions = self.texts.intern(self.envs.captions_for_policy(indices))[:, None]
        shown = goals if self.conditioning.shows_goals else unused
        seen = self.envs.observe(indices)
        if self.conditioning.settings.goal_pointer:
            self.envs.point_out(indices, seen, self.matches(suggested))
        return States(self._frames.push(indices, seen), shown, captions)

    def _restart(self, indices: np.ndarray) -> None:
        if len(indices):
            self.envs.reset(indices, self.world_seeds(len(indices)))
            self._frames.reset(indices)
            self._out_of_time[indices] = False
