"""Assembles a goal loop, and runs it to gather fragments or to evaluate."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from actors.captioners.captioned import CaptionerAccess
from actors.conditioning import ActorTexts, Conditioning
from actors.envs.base import CaptionedEnvs, Episode, world_seeds
from actors.envs.registry import create_envs, load_environment
from actors.fragment import Fragment, Rows
from actors.goal_filter import GoalFilter
from actors.goal_loop import GoalLoop, Reward
from actors.goal_sources import FilteredGoals, FixedGoals, FlaggedGoals, GoalSource, LLMGoals
from actors.novelty import NoveltyFilter
from actors.policy import EpsilonGreedy, Exploring, QFunction
from actors.rewards import GoalReward, task_reward
from actors.settings import (
    ActorSettings,
    EnvSettings,
    Method,
    PolicySettings,
    pays_for_goals,
)
from actors.spotlight import Spotlight
from actors.trace import Tracer
from llm_service.client import LLMAccess
from llm_service.settings import GoalSettings
from reward_service.reward import CosineReward
from reward_service.service import Similarity
from reward_service.settings import RewardSettings
from reward_service.tables import TextTable

WAIT_SECONDS = 0.5
"""How long an actor with every environment parked waits before it reports back."""


@dataclass(frozen=True)
class RolloutSpec:
    """All that a process needs to run the goal loop. It can be sent to another process."""

    method: Method
    env: EnvSettings
    actors: ActorSettings
    policy: PolicySettings
    threshold: float
    similarity: Similarity | None
    """None if the run embeds no text."""
    llm: LLMAccess | None
    """None if the method asks no LLM."""
    goals: GoalSettings = field(default_factory=GoalSettings)
    reward: RewardSettings = field(default_factory=RewardSettings)
    """Its threshold may have given way to a learned captioner's."""
    exploring: Exploring = field(default_factory=Exploring)
    keep_caption: bool = False
    """Whether the learner needs each state's caption, even if the policy does not."""
    trace_every: int = 0
    task: str | None = None
    """A downstream task. Its subgoals and its reward take the place of the method's."""
    guide: QFunction | None = None
    captioner: CaptionerAccess | None = None
    """None if all captions are the environment's own."""

    @cached_property
    def conditioning(self) -> Conditioning:
        deeds = create_envs(self.env, 1).deeds
        return Conditioning.create(
            self.policy,
            self.similarity,
            deeds,
            keep_caption=self.keep_caption,
            keep_matches=self.exploring.by_goals > 0,
        )

    @property
    def pays_for_goals(self) -> bool:
        return pays_for_goals(self.method, self.task)

    @property
    def learns(self) -> bool:
        return self.task is not None or self.method != "random"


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
        envs = _environments(spec, env_count)
        if spec.captioner:
            envs = spec.captioner.attach(envs)
        worlds, exploration = map(np.random.default_rng, seed.spawn(2))
        self._table = ActorTexts(spec.conditioning, spec.similarity, envs.deeds, spec.threshold)
        texts = self._table.texts
        wanted = GoalFilter(
            spec.goals if spec.llm or spec.pays_for_goals else GoalSettings(), envs.aliases
        )
        source = _goal_source(spec, envs, texts)
        once = spec.goals.novelty_filter and spec.method != "uniform"
        novel = NoveltyFilter(env_count, texts, envs.settles, enabled=once)
        self.loop = GoalLoop(
            envs=envs,
            source=FilteredGoals(source, envs, texts, wanted) if wanted else source,
            novel=novel,
            policy=EpsilonGreedy(
                q_function, self._table, envs, exploration, spec.exploring, spec.guide
            ),
            reward=_reward(spec, envs, texts, novel, wanted),
            texts=texts,
            conditioning=spec.conditioning,
            matches=self._table.matches,
            world_seeds=partial(world_seeds, worlds, unseen=unseen_worlds),
        )
        self.spotlight = Spotlight(envs, texts)
        self._tracer = Tracer(envs, texts, spec.trace_every)
        traced = spec.trace_every and spec.pays_for_goals
        self.loop.observers += [self.spotlight, self._tracer] if traced else [self.spotlight]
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
            glimpse=self.spotlight.take(),
            trace=self._tracer.take(),
        )
        self._first = False
        self._texts_sent += len(fragment.texts.texts)
        self.loop.finished.clear()
        self.loop.source.lookups[:] = 0
        return fragment


def _environments(spec: RolloutSpec, count: int) -> CaptionedEnvs:
    if spec.task:
        return create_envs(spec.env, count, spec.task)
    if spec.method in ("novelty", "uniform"):
        return create_envs(spec.env.model_copy(update={"success": "always"}), count)
    return create_envs(spec.env, count)


def _goal_source(spec: RolloutSpec, envs: CaptionedEnvs, texts: TextTable) -> GoalSource:
    if spec.llm is not None:
        client = spec.llm.connect(load_environment(spec.env))
        return LLMGoals(envs, texts, client, spec.llm.goals.max_goals)
    if spec.task and not envs.deeds:  # a policy that was shown goals still needs that input
        return FixedGoals(texts.intern([""]))
    if spec.task:
        return FlaggedGoals(texts.intern(envs.deeds), envs.subgoals, most=1 + len(envs.aliases))
    if spec.method == "oracle":
        return FlaggedGoals(texts.intern(envs.deeds), envs.oracle)
    return FixedGoals(texts.intern(envs.deeds if spec.pays_for_goals else []))


def _reward(
    spec: RolloutSpec,
    envs: CaptionedEnvs,
    texts: TextTable,
    novel: NoveltyFilter,
    wanted: GoalFilter,
) -> Reward:
    if not (spec.pays_for_goals and spec.similarity):
        return task_reward
    # Pixels cannot tell by which of its names a deed was done.
    learned = spec.captioner and "transition" in spec.captioner.kinds
    cosine = CosineReward(spec.similarity, texts, spec.threshold, envs.aliases if learned else None)
    return GoalReward(cosine, spec.reward, novel, wanted)
