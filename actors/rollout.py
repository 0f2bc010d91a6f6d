"""Assembles a goal loop, and runs it to gather fragments or to evaluate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from actors.captioners.captioned import CaptionerAccess, LearnedCaptions
from actors.envs.batched import BatchedEnv, world_seeds
from actors.envs.episodes import Episode
from actors.envs.registry import AllEnvSettings, create_envs, describe_envs, load_environment
from actors.fragment import Fragment, Rows
from actors.goal_loop import GoalLoop
from actors.goals.book import GoalBook
from actors.goals.discovered import DiscoveredGoals, GradedReward, flag_actions
from actors.goals.filter import GoalFilter
from actors.goals.novelty import NoveltyFilter
from actors.goals.practice import NO_DEED, Practice
from actors.goals.rewards import GoalReward
from actors.goals.sources import AllDeeds, GoalSource, LLMGoals, Subgoals
from actors.methods import METHOD, Method
from actors.observers.goal_counts import GoalCounter
from actors.observers.silence import SilenceDetector
from actors.observers.snapshots import SnapshotRecorder
from actors.observers.trace import Tracer
from actors.policy.conditioning import ActorTexts, Conditioning
from actors.policy.dialogues import Dialogues
from actors.policy.epsilon_greedy import EpsilonGreedy, Exploration, QFunction
from actors.settings import ActorSettings, PolicySettings
from ellm_common.parts import Definitions
from llm_service.client import GoalClient, LLMAccess
from llm_service.settings import GoalSettings
from reward_service.reward import Similarity, SimilarityReward
from reward_service.settings import RewardSettings
from reward_service.tables import SPARE_TEXTS, TextTable

WAIT_SECONDS = 0.5
"""How long an actor with every environment parked waits before it reports back."""


@dataclass(frozen=True)
class RolloutSpec:
    """All that a process needs to run the goal loop. It can be sent to another process."""

    method: str
    env: AllEnvSettings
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
    exploration: Exploration = field(default_factory=Exploration)
    keep_caption: bool = False
    """Whether the learner needs each state's caption, even if the policy does not."""
    trace_every: int = 0
    task: str | None = None
    """A downstream task. Its subgoals and its reward take the place of the method's."""
    method_options: Mapping[str, Any] = field(default_factory=dict)
    task_options: Mapping[str, Any] = field(default_factory=dict)
    guide: QFunction | None = None
    instructed: bool = False
    """Whether the network holds the pretrained one, as in `--mode instructed`."""
    captioner: CaptionerAccess | None = None
    """None if all captions are the environment's own."""
    book: GoalBook | None = None
    """Discovered goals to play by, in evaluation. In training, they come from the learner."""
    env_statistics: Any = None
    """The `BatchedEnv.statistics` that new envs start from, if a run has gathered any."""
    definitions: Definitions = field(default_factory=Definitions)

    def create_envs(self, count: int, *, pays: bool) -> BatchedEnv:
        # Each opens an env for a moment, and a simulator may have no room for it later.
        _ = self.flag_actions, self.discovers
        env = self.env
        if METHOD.load(self.method).pays_attempts and not self.task:
            env = env.model_copy(update=load_environment(env).attempt_settings)
        envs = create_envs(env, count, self.task, self.task_options, pays=pays)
        return cast(BatchedEnv, LearnedCaptions(envs, self.captioner)) if self.captioner else envs

    @cached_property
    def discovers(self) -> bool:
        """Whether the goals come from a catalogue. The control needs one in place of `deeds`."""
        if not self.goals.discovered:
            return False
        if self.task:
            return self.llm is not None
        source = METHOD.load(self.method).goals
        return source is LLMGoals or (source is AllDeeds and not describe_envs(self.env).deeds)

    @cached_property
    def flag_actions(self) -> list[int | None]:
        envs = describe_envs(self.env)
        return flag_actions(envs) if self.goals.discovered else list(envs.caption_actions)

    @cached_property
    def conditioning(self) -> Conditioning:
        return Conditioning.create(
            self.policy,
            self.similarity,
            len(self.flag_actions),
            keep_caption=self.keep_caption,
            keep_matches=self.exploration.by_goals > 0,
        )

    @cached_property
    def takes_orders(self) -> bool:
        """Whether the network has heads for orders, which it tells apart by their flags."""
        return self.exploration.by_orders is not None and self.conditioning.settings.goal_matches

    @cached_property
    def learns(self) -> bool:
        return self.task is not None or METHOD.load(self.method).learns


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
        """It makes its `envs`, unless it is given them."""
        kind, game_weight = METHOD.load(spec.method), 0 if spec.task else spec.reward.game_weight
        if envs is None:
            envs = spec.create_envs(env_count, pays=game_weight > 0)
            if spec.env_statistics is not None:
                envs.restore_statistics(spec.env_statistics, frozen=unseen_worlds)
        worlds, exploration = map(np.random.default_rng, seed.spawn(2))
        texts = TextTable()
        method = None if spec.task else METHOD.create(spec.method, spec.method_options, envs)
        pays_for_goals = bool(method and method.goals)
        wanted = GoalFilter(
            spec.goals if spec.llm or pays_for_goals else GoalSettings(), envs.aliases
        )
        source = _goal_source(spec, method, envs, texts)
        self.discovered = source if isinstance(source, DiscoveredGoals) else None
        self._table = ActorTexts(spec.conditioning, spec.similarity, texts, _flags(spec, source))
        once = spec.goals.novelty_filter and kind.novelty_filter
        novel = NoveltyFilter(env_count, texts, envs.achieved_together, enabled=once)
        reward: GoalReward | GradedReward = GoalReward(None, spec.reward, novel, wanted)
        if pays_for_goals and self.discovered:
            reward = GradedReward(self.discovered, spec.reward, novel, wanted)
        elif pays_for_goals and spec.similarity:
            # Pixels cannot tell by which of its names a deed was done.
            aliases = (
                envs.aliases if spec.captioner and "transition" in spec.captioner.kinds else {}
            )
            match = SimilarityReward(spec.similarity, texts, spec.threshold, aliases)
            reward = GoalReward(match, spec.reward, novel, wanted)
        self.loop = GoalLoop(
            envs=envs,
            source=source,
            wanted=wanted,
            novel=novel,
            policy=EpsilonGreedy(
                q_function,
                self._table,
                envs.action_count,
                spec.flag_actions,
                exploration,
                spec.exploration,
                spec.guide,
            ),
            goal_reward=reward,
            method=method,
            texts=texts,
            conditioning=spec.conditioning,
            matches=self._table.matches,
            world_seeds=partial(world_seeds, worlds, unseen=unseen_worlds),
            game_weight=game_weight,
        )
        if spec.takes_orders and pays_for_goals and not unseen_worlds:
            self.loop.practice = _practice(spec, source, exploration)
        if spec.goals.discovered and not unseen_worlds:
            self.loop.dialogues = Dialogues(envs.action_count, exploration)
        self.snapshots = SnapshotRecorder(envs, texts)
        self._tracer = Tracer(envs, texts, spec.trace_every)
        traced = spec.trace_every and pays_for_goals
        self.loop.observers += [self.snapshots, self._tracer] if traced else [self.snapshots]
        self._silence = SilenceDetector(envs, texts, spec.threshold)
        if pays_for_goals and spec.similarity:
            self.loop.observers.append(self._silence)
        self._counter = GoalCounter(source)
        if pays_for_goals and not unseen_worlds:
            self.loop.observers.append(self._counter)
        self._length = spec.actors.fragment_length
        self._texts_sent = 1
        self._lasting_texts = len(texts)
        self._most_texts = len(texts) + SPARE_TEXTS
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
            while len(self.loop.suggest(playing)[0]) < len(self.loop.envs.available(playing)):
                self.loop.source.wait(WAIT_SECONDS)
            self.loop.step(playing)
            episodes.update(self.loop.finished)
            playing = np.setdiff1d(playing, list(episodes))
        return [episodes[index] for index in sorted(episodes)]

    def close(self) -> None:
        self.loop.envs.close()

    def _deliver(self, parts: list[Rows]) -> Fragment:
        fragment = Fragment(
            first=self._first,
            rows=Rows.joined(parts) if parts else None,
            texts=self._table.since(self._texts_sent),
            episodes=[episode for _, episode in self.loop.finished],
            lookups=self.loop.source.lookups.copy(),
            seconds=self.loop.clock.take(),
            snapshot=self.snapshots.take(),
            trace=self._tracer.take(),
            goal_counts=self._counter.take(),
            silence=self._silence.report(),
            sightings=self.discovered.take() if self.discovered else None,
            env_statistics=self.loop.envs.statistics(),
        )
        self._first = False
        self._texts_sent += len(fragment.texts.texts)
        self.loop.finished.clear()
        self.loop.source.lookups[:] = 0
        if len(self.loop.texts) > self._most_texts:
            self._forget_old_texts()
        return fragment

    def _forget_old_texts(self) -> None:
        """Keeps those that it began with, and the goals whose next reward depends on the past."""
        loop = self.loop
        achieved = np.union1d(loop.novel.in_use(), loop.goal_reward.rarity.in_use())
        loop.texts.keep(np.union1d(np.arange(self._lasting_texts), achieved))
        loop.wanted.forget()
        if loop.dialogues:
            loop.dialogues.forget()
        self._texts_sent, self._most_texts = 1, len(loop.texts) + SPARE_TEXTS


def _goal_source(
    spec: RolloutSpec, method: Method | None, envs: BatchedEnv, texts: TextTable
) -> GoalSource:
    if spec.discovers:
        discovered = DiscoveredGoals(envs, texts, spec.goals.max_goals)
        discovered.read(spec.book or GoalBook())
        return discovered
    kind = (method.goals or GoalSource) if method else LLMGoals if spec.llm else Subgoals
    if issubclass(kind, LLMGoals) and not spec.llm:  # `ellm check` asks none
        (source := GoalSource(envs, texts)).width = 1
        return source
    source = kind(envs, texts, method and method.options)
    if isinstance(source, LLMGoals) and spec.llm:
        source.connect(GoalClient(spec.llm, load_environment(spec.env)), spec.goals.max_goals)
    return source


def _practice(spec: RolloutSpec, source: GoalSource, rng: np.random.Generator) -> Practice:
    flags = {deed: flag for flag, deed in enumerate(source.envs.deeds)}
    return Practice(
        source.flag_of if isinstance(source, DiscoveredGoals) else lambda e: flags.get(e, NO_DEED),
        (source.envs.count, len(spec.flag_actions)),
        spec.exploration.by_orders or 0,
        rng,
    )


def _flags(spec: RolloutSpec, source: GoalSource) -> Callable[[Sequence[str]], np.ndarray]:
    if isinstance(source, DiscoveredGoals):
        return source.flags
    if not (deeds := source.envs.deeds) or not (similarity := spec.similarity):
        return lambda goals: np.zeros((len(goals), len(spec.flag_actions)), bool)
    return lambda goals: spec.threshold < similarity.scores(deeds, goals).T
