"""The interface of a downstream task."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from actors.envs.batched import BatchedEnv, Transitions, Wrapper, one_each
from actors.envs.environment import Environment
from actors.envs.episodes import Episode
from ellm_common.errors import UserCodeError
from ellm_common.parts import Part


class TaskStep(NamedTuple):
    """What a task is judged on, for the environments that have just stepped."""

    envs: Any
    """The `BatchedEnv`; `envs.observe(indices)` gives the states reached."""
    indices: np.ndarray
    """The environments that have just stepped."""
    captions: np.ndarray
    """Their transition captions. A deed with two names comes under one."""
    subgoals_done: np.ndarray
    """Whether each step completed the subgoals, in their order."""


class Task(Part):
    """A downstream task, for `transfer.task`. By default, doing the subgoals in order pays 1."""

    subgoals: Sequence[str] = ()
    """Deeds to do in order. The agent is shown the next one; after the last, the first again."""
    keeps_llm_goals = False
    """Whether a pretrained agent is shown the LLM's goals in place of the subgoals."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        """The `Environment` that the task is set in."""

    def solved(self, step: TaskStep) -> np.ndarray:
        """Tells whether each environment has solved the task, which ends its episode.

        Args:
            step: What the environments just did.
        """
        return step.subgoals_done

    def reward(self, step: TaskStep, solved: np.ndarray) -> np.ndarray:
        """Returns each environment's reward, which is then clipped to between -1 and 1.

        Args:
            step: What the environments just did.
            solved: The result of `solved`.
        """
        return solved.astype(float)

    def batch(self, count: int) -> Any:
        """Returns a `BatchedEnv` that pays for this task.

        Args:
            count: The number of environments.
        """
        return _TaskEnvs(self.environment.batch(count, pays=False), self)


class GameScore(Task):
    """The task whose reward is the environment's own."""

    def batch(self, count: int) -> BatchedEnv:
        return self.environment.batch(count, pays=True)


class _TaskEnvs(Wrapper):
    def __init__(self, envs: BatchedEnv, task: Task) -> None:
        super().__init__(envs)
        unknown = [e for e in task.subgoals if e not in envs.deeds] if envs.deeds else []
        if unknown:
            raise UserCodeError(
                f"the subgoal {unknown[0]!r} is not among the environment's `deeds`"
            )
        self._task = task
        self._subgoals = self._meanings(task.subgoals) if task.subgoals else np.array([None])
        self._names = self._subgoals[:, None] == self._meanings(envs.deeds)
        self._stage = np.zeros(envs.count, int)
        self._solved = np.zeros(envs.count, bool)

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        self.envs.reset(indices, seeds)
        self._stage[indices] = 0

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        captions, terminated, truncated, _ = self.envs.step(indices, actions)
        deeds = self._meanings(captions)
        stage = self._stage[indices]
        stage += deeds == self._subgoals[stage]
        self._stage[indices] = stage % len(self._subgoals)
        step = TaskStep(self.envs, indices, deeds, stage == len(self._subgoals))
        solved = one_each(self._task.solved(step), indices, "solved") > 0
        self._solved[indices] = solved
        rewards = one_each(self._task.reward(step, solved), indices, "reward")
        return Transitions(captions, terminated | solved, truncated & ~solved, rewards)

    def subgoals(self, indices: np.ndarray) -> np.ndarray:
        return self._names[self._stage[indices]]

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        pairs = zip(self.envs.episodes(indices), self._solved[indices].tolist(), strict=True)
        return [episode | {"success": int(solved)} for episode, solved in pairs]

    def _meanings(self, deeds: Sequence[str]) -> np.ndarray:
        return np.array([self.envs.aliases.get(each, each) for each in deeds], object)
