"""Runs the goal loop for one env that someone else steps."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch

from actors.envs.batched import BatchedEnv, Wrapper
from actors.envs.registry import describe_envs
from actors.envs.states import State
from actors.goals.novelty import ActiveGoals
from actors.policy.conditioning import NetworkInput
from actors.policy.epsilon_greedy import QFunction
from actors.policy.stuck import LoopBreaker
from actors.rollout import WAIT_SECONDS, Rollout, RolloutSpec
from ellm.play.world import ONLY, World
from ellm_common.errors import InputError
from learner.prerequisites import Prerequisites
from reward_service.tables import NO_TEXT

DETOUR_SHARE = 0.8
"""Of its value, what an action keeps if it is for a goal that the order does not need."""


class _Mirror(Wrapper):
    """It looks at a world, and never moves it."""

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        pass

    def available(self, indices: np.ndarray) -> np.ndarray:
        return indices


class Follower:
    def __init__(
        self,
        spec: RolloutSpec,
        policy: QFunction,
        seed: np.random.SeedSequence,
        prerequisites: Prerequisites,
    ) -> None:
        self._prerequisites = prerequisites
        self._own = describe_envs(spec.env)
        self._adopts = self._own.adopts and not (spec.task or spec.captioner)
        self._mirror, self._policy = _Mirror(self._own), policy
        self.loop = Rollout(spec, policy, 1, seed, envs=cast(BatchedEnv, self._mirror)).loop
        self._takes_orders = spec.takes_orders and not spec.task
        self.loop.observers.clear()
        self.reset()

    def reset(self) -> None:
        self.loop.goal_reward.end_episodes(ONLY)
        self.loop.restart(ONLY)
        self.goals: list[str] = []
        """Those that the policy was last shown."""
        self.achieved: list[str] = []
        self._acted: tuple[ActiveGoals, int] | None = None
        self._done: set[int] = set()
        """The flags of the episode's deeds."""
        self._loop_breaker = LoopBreaker(self._without_detours)

    def see(self, observation: Any, info: dict[str, Any]) -> None:
        """Takes in the state that the last action has led to."""
        active, action = self._acted or (None, None)
        if isinstance(world := info.get("world"), World):
            self._mirror.envs, caption = world.envs, info["transition"]
        elif self._adopts:
            self._mirror.envs = self._own
            caption = self._own.adopt(State(observation, info), action)
        else:
            raise InputError("this agent needs the `info` of an env from its make_env()")
        self._acted = None
        if active is not None:
            succeeded = self.loop.envs.succeeded(ONLY)
            if caption and succeeded[0] and self.loop.practice:
                self._done.add(self.loop.practice.flag_of(caption))
            rewarded = self.loop.goal_reward([caption], active)
            self.achieved += self.loop.texts.names(rewarded.achieved[succeeded])
            for observer in self.loop.observers:
                observer.after_step(active, [caption], rewarded)

    def choose(self, orders: Sequence[str] | None, epsilon: float) -> int:
        """Under `orders` that it knows, or with None, under the goals of its training."""
        loop, self._flags = self.loop, None
        if orders is None:
            while not len(suggested := loop.suggest(ONLY)[1]):
                loop.source.wait(WAIT_SECONDS)
            goals = loop.novel(ONLY, suggested)
            aims = loop.aims(ONLY, goals)
        else:
            aims = goals = suggested = (
                loop.texts.intern(orders)[None] if orders else np.full((1, 1), NO_TEXT)
            )
            loop.novel(ONLY, goals)  # so that it has room for them
            self._flags = self._next_steps(goals) if self._takes_orders else None
        self.states = loop.states(ONLY, suggested, goals)
        self.goals, active = loop.texts.names(goals[0]), ActiveGoals(ONLY, suggested, goals)
        for observer in loop.observers:
            observer.before_step(active)
        loop.policy.epsilon = epsilon
        breaks_loops = self._flags is not None and epsilon > 0
        loop.policy.q_function = self._loop_breaker if breaks_loops else self._policy
        self._acted = active, int(loop.policy(ONLY, self.states, aims, self._flags)[0])
        return self._acted[1]

    def plan(self, goal: str, known: Sequence[str]) -> list[str]:
        """Those of the `known` goals that it has learned to achieve before this one, in order."""
        flags = self.loop.matches(self.loop.texts.intern([goal, *known])[:, None])
        needed = (
            e for deed in np.flatnonzero(flags[0]).tolist() for e in self._prerequisites.of(deed)
        )
        names = (known[at] for each in needed for at in np.flatnonzero(flags[1:, each])[:1])
        return list(dict.fromkeys(names))

    def _next_steps(self, goals: np.ndarray) -> np.ndarray:
        """The orders' flags. One whose prerequisites are not done yet gives way to those."""
        flags = np.zeros_like(ordered := self.loop.matches(goals))
        for deed in np.flatnonzero(ordered).tolist():
            flags[0, self._prerequisites.next_steps(deed, self._done)] = True
        return flags

    def _without_detours(self, inputs: NetworkInput) -> torch.Tensor:
        """So that it does another deed on the way only where that clearly helps."""
        values, actions = self._policy(inputs).clone(), self.loop.policy.flag_actions
        ordered, learned = np.flatnonzero(inputs["orders"].numpy()).tolist(), self._prerequisites
        needed = {actions[each] for deed in ordered for each in (deed, *learned.of(deed))}
        others = {actions[each] for each in learned.deeds} - needed
        detours = [each for each in others if each is not None]
        values[0, detours] -= values[0, detours].abs() * (1 - DETOUR_SHARE)
        return values

    def inputs(self) -> NetworkInput:
        """The network's, for the last choice."""
        return self.loop.policy.texts.inputs(self.states, self._flags)

    @torch.inference_mode()
    def q_values(self) -> np.ndarray:
        return self._policy(self.inputs())[0].numpy()
