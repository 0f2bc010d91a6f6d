"""ELLM's loop, for a batch of environments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from actors.envs.batched import BatchedEnv, Transitions, one_each
from actors.envs.episodes import Episode
from actors.fragment import Kind, Rows, States
from actors.goals.discovered import DiscoveredGoals, GradedReward
from actors.goals.filter import GoalFilter
from actors.goals.novelty import ActiveGoals, NoveltyFilter
from actors.goals.practice import NO_DEED, Practice
from actors.goals.rewards import GoalReward
from actors.goals.sources import GoalSource
from actors.methods import Method, Step
from actors.policy.conditioning import Conditioning
from actors.policy.dialogues import Dialogues
from actors.policy.epsilon_greedy import EpsilonGreedy
from actors.policy.frames import FrameStack
from actors.stopwatch import Stopwatch
from reward_service.reward import GoalRewards
from reward_service.tables import NO_TEXT, TextTable


class Observer(Protocol):
    """Code that only looks on, such as a trace or a video."""

    def before_step(self, active: ActiveGoals) -> None: ...

    def after_step(
        self, active: ActiveGoals, captions: list[str], rewarded: GoalRewards
    ) -> None: ...


@dataclass
class GoalLoop:
    envs: BatchedEnv
    source: GoalSource
    wanted: GoalFilter
    novel: NoveltyFilter
    policy: EpsilonGreedy
    goal_reward: GoalReward | GradedReward
    method: Method | None
    """None downstream, where the task pays."""
    texts: TextTable
    conditioning: Conditioning
    matches: Callable[[np.ndarray], np.ndarray]
    """For rows of goals, which transition captions would achieve one."""
    world_seeds: Callable[[int], np.ndarray]
    """Seeds for that many new episodes."""
    game_weight: float = 0.0
    practice: Practice | None = None
    dialogues: Dialogues | None = None

    def __post_init__(self) -> None:
        self.finished: list[tuple[int, Episode]] = []
        """Each episode that has ended, after the index of its environment."""
        self.clock = Stopwatch(rest="waiting for the learner")
        self.observers: list[Observer] = []
        shape = self.envs.observation_space.shape
        self._frames = FrameStack(self.envs.count, self.envs.history, shape)
        self._out_of_time = np.zeros(self.envs.count, bool)
        self.restart(np.arange(self.envs.count))

    def step(self, indices: np.ndarray) -> Rows:
        """Advances those of `indices` that are not waiting for the LLM."""
        with self.clock("goals"):
            ready, suggested = self.suggest(indices)
            goals = self.novel(ready, suggested)
        with self.clock("policy"):
            states = self.states(ready, suggested, goals)
            orders = self.practice.orders(ready) if self.practice else None
            actions = self.policy(ready, states, aims := self.aims(ready, goals), orders)

        live = ~self._out_of_time[ready]
        acting, active = ready[live], ActiveGoals(ready[live], suggested[live], goals[live])
        if self.dialogues:
            explores = self.policy.explored[live]
            actions[live] = self.dialogues.steer(acting, aims[live], actions[live], explores)
        for observer in self.observers:
            observer.before_step(active)
        transitions = self.envs.step(acting, actions[live])
        with self.clock("reward"):
            rewarded = self._reward(active, actions[live], transitions)
        for observer in self.observers:
            observer.after_step(active, transitions.captions, rewarded)

        rewards, kinds = np.zeros(len(ready), np.float32), np.full(len(ready), Kind.FINAL, np.uint8)
        rewards[live] = rewarded.rewards
        if self.game_weight:
            rewards[live] += self.game_weight * one_each(transitions.rewards, acting, "step")
        kinds[live] = np.where(transitions.terminated, Kind.TERMINAL, Kind.STEP)
        deeds = None
        if self.practice:
            deeds = np.full(len(ready), NO_DEED, np.int32)
            deeds[live] = self.practice.note(acting, transitions.captions, rewarded.achieved)
            self.practice.end_episodes(ready[kinds != Kind.STEP])

        # After the time limit, an environment stays for one more turn: the learner bootstraps
        # from its last state, which needs goals like any other.
        self._out_of_time[acting] = transitions.truncated
        if len(ended := acting[transitions.terminated | transitions.truncated]):
            self.finished += zip(ended.tolist(), self.envs.episodes(ended), strict=True)
        self.goal_reward.end_episodes(over := ready[kinds != Kind.STEP])
        self.restart(over)
        stored = states._replace(observations=self._frames.newest(states.observations))
        return Rows(ready, *stored, actions, rewards, kinds, deeds)

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `indices` that can take a turn, and the goals of each."""
        ready, goals = self.source.suggest(indices := self.envs.available(indices))
        if self.envs.lockstep and len(ready) < len(indices):
            ready, goals = ready[:0], goals[:0]
        if self.wanted:
            goals = self.wanted.apply(self.texts, self.envs.captions_for_llm(ready), goals)
        return ready, goals

    def aims(self, indices: np.ndarray, goals: np.ndarray) -> np.ndarray:
        if isinstance(self.source, DiscoveredGoals):
            return np.where(self.source.relevant[indices], goals, NO_TEXT)
        return goals

    def _reward(self, active: ActiveGoals, actions: np.ndarray, done: Transitions) -> GoalRewards:
        paid = self.goal_reward(done.captions, active)
        if isinstance(self.source, DiscoveredGoals):
            self.source.note(active.indices, actions, done.captions, paid.achieved)
        if self.dialogues:
            self.dialogues.note(active.indices, actions, done.captions, paid.achieved)
        if self.method is None:
            return paid._replace(rewards=one_each(done.rewards, actions, "step").clip(-1, 1))
        ended = done.terminated | done.truncated
        step = Step(active.indices, actions, done.captions, paid.rewards, ended)
        return paid._replace(rewards=one_each(self.method.reward(step), actions, "reward"))

    def states(self, indices: np.ndarray, suggested: np.ndarray, goals: np.ndarray) -> States:
        """What the policy sees. Call it once for each step, since it stacks frames."""
        unused = np.zeros((len(indices), 0), np.int32)
        captions = unused
        if self.conditioning.keeps_caption:
            captions = self.texts.intern(self.envs.captions_for_policy(indices))[:, None]
        shown = goals if self.conditioning.shows_goals else unused
        seen = np.asarray(self.envs.observe(indices))
        seen = seen.astype(np.float32, copy=False) if seen.dtype.kind == "f" else seen
        if self.conditioning.settings.goal_pointer:
            self.envs.point_out(indices, seen, self.matches(suggested))
        return States(self._frames.push(indices, seen), shown, captions)

    def restart(self, indices: np.ndarray) -> None:
        if len(indices):
            self.envs.reset(indices, self.world_seeds(len(indices)))
            self._frames.reset(indices)
            self._out_of_time[indices] = False
            if self.dialogues:
                self.dialogues.end_episodes(indices)
