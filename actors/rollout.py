"""Assembles a goal loop, and runs it to gather fragments or to evaluate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from actors.conditioning import ActorTexts, Conditioning
from actors.envs.base import CaptionedEnvs, Episode, create_envs
from actors.fragment import Fragment, Rows
from actors.goal_loop import GoalLoop
from actors.goal_sources import FixedGoals, GoalSource, LLMGoals, OracleGoals
from actors.policy import EpsilonGreedy, QFunction
from actors.settings import ActorSettings, EnvSettings, Method, PolicySettings
from llm_service.client import LLMAccess
from reward_service.reward import CosineReward, no_reward
from reward_service.service import Similarity
from reward_service.tables import TextTable

WAIT_SECONDS = 0.5
"""How long an actor with every environment parked waits before it reports back."""

# Training and evaluation draw their worlds' seeds from the two halves of 64 bits.
_HALF = 2**63


@dataclass(frozen=True)
class RolloutSpec:
    """All that a process needs to run the goal loop. It can be sent to another process."""

    method: Method
    env: EnvSettings
    actors: ActorSettings
    policy: PolicySettings
    threshold: float
    similarity: Similarity | None
    """None if the method pays nothing."""
    llm: LLMAccess | None
    """None if the method asks no LLM."""

    @cached_property
    def conditioning(self) -> Conditioning:
        return Conditioning.create(self.policy, self.similarity, create_envs(self.env, 1).all_goals)


class Rollout:
    def __init__(
        self,
        spec: RolloutSpec,
        q_function: QFunction,
        env_count: int,
        seed: np.random.SeedSequence,
        *,
        unseen_worlds: bool = False,
    ) -> None:
        envs = create_envs(spec.env, env_count)
        worlds, exploration = map(np.random.default_rng, seed.spawn(2))
        low = _HALF if unseen_worlds else 0
        self._table = ActorTexts(spec.conditioning, spec.similarity, envs.all_goals, spec.threshold)
        texts = self._table.texts
        self.loop = GoalLoop(
            envs=envs,
            source=_goal_source(spec, envs, texts),
            policy=EpsilonGreedy(q_function, self._table, len(envs.action_names), exploration),
            reward=CosineReward(spec.similarity, texts, spec.threshold)
            if spec.similarity
            else no_reward,
            texts=texts,
            conditioning=spec.conditioning,
            world_seeds=lambda count: worlds.integers(low, low + _HALF, count, np.uint64),
        )
        self._length = spec.actors.fragment_length
        self._texts_sent = 1
        self._first = True

    def fragment(self, epsilon: float, max_steps: int) -> Fragment:
        self.loop.policy.epsilon = epsilon
        everyone = np.arange(self.loop.envs.count)
        parts: list[Rows] = []
        for _ in range(self._length):
            with self.loop.clock("environment"):
                rows = self.loop.step(everyone[:max_steps])
            if not len(rows.envs):
                with self.loop.clock("waiting for the LLM"):
                    self.loop.source.wait(WAIT_SECONDS)
                break
            parts.append(rows)
            if (max_steps := max_steps - rows.steps) == 0:
                break
        return self._deliver(parts)

    def play_once(self, epsilon: float) -> list[Episode]:
        """The first episode of every environment. It does not depend on the LLM's timing."""
        self.loop.policy.epsilon = epsilon
        episodes: dict[int, Episode] = {}
        playing = np.arange(self.loop.envs.count)
        while len(playing):
            while len(self.loop.source.suggest(playing)[0]) < len(playing):
                self.loop.source.wait(WAIT_SECONDS)
            self.loop.step(playing)
            episodes.update(self.loop.finished)
            playing = np.setdiff1d(playing, list(episodes))
        return [episodes[index] for index in sorted(episodes)]

    def _deliver(self, parts: list[Rows]) -> Fragment:
        fragment = Fragment(
            first=self._first,
            rows=Rows(*map(np.concatenate, zip(*parts, strict=True))) if parts else None,
            texts=self._table.since(self._texts_sent),
            episodes=[episode for _, episode in self.loop.finished],
            lookups=self.loop.source.lookups.copy(),
            seconds=self.loop.clock.take(),
            glimpse=self.loop.spotlight.take(),
        )
        self._first = False
        self._texts_sent += len(fragment.texts.texts)
        self.loop.finished.clear()
        self.loop.source.lookups[:] = 0
        return fragment


def _goal_source(spec: RolloutSpec, envs: CaptionedEnvs, texts: TextTable) -> GoalSource:
    if spec.llm is not None:
        return LLMGoals(envs, texts, spec.llm.connect(envs.vocabulary), spec.llm.goals.max_goals)
    if spec.method == "oracle":
        return OracleGoals(envs, texts)
    return FixedGoals(texts.intern(envs.all_goals if spec.method == "everything" else []))
