"""The learner's loop: take in fragments, order more, and make the updates that they pay for."""

from dataclasses import asdict, dataclass, field

import numpy as np

from actors.envs.base import Episode
from actors.fragment import Fragment, NewTexts
from actors.rollout import RolloutSpec
from learner.checkpoint import Checkpoint
from learner.learning import QLearner
from learner.memory import Memory
from learner.sampling import Sampler
from learner.settings import LearnerSettings
from llm_service.client import Tier


@dataclass(frozen=True)
class Plan:
    rollout: RolloutSpec
    learner: LearnerSettings
    steps: int
    seed: int


@dataclass
class Progress:
    """Totals since the start of the run."""

    steps: int = 0
    updates: int = 0
    episodes: int = 0
    reward: float = 0.0
    lookups: list[int] = field(default_factory=lambda: [0] * len(Tier))


class Trainer:
    def __init__(self, plan: Plan, learner: QLearner, sampler: Sampler) -> None:
        self.plan = plan
        self.progress = Progress()
        self.finished: list[Episode] = []
        """Episodes that have ended. The caller empties this."""
        self.memory = Memory(plan.learner, plan.rollout.conditioning)
        self.learner = learner
        self._sampler = sampler
        self._schedule_steps = plan.steps
        """Kept when a run is extended, so that epsilon does not rise again."""
        self._rng = np.random.default_rng(plan.seed)

    def step(self) -> None:
        for actor, fragment in self._sampler.collect():
            self._take(actor, fragment)
        self._sampler.order(  # before the updates, so that the actors work during them
            self.plan.steps - self.progress.steps,
            weights=self.learner.policy_weights(),
            epsilon=self.epsilon,
            steps_done=self.progress.steps,
        )
        for _ in range(self._updates_due()):
            if (drawn := self.memory.batch(self.plan.learner.batch_size, self._rng)) is None:
                break
            batch, slots = drawn
            self.memory.replay.reprioritise(slots, self.learner.learn(batch))
            self.progress.updates += 1

    @property
    def done(self) -> bool:
        return self.progress.steps >= self.plan.steps

    @property
    def epsilon(self) -> float:
        if self.plan.rollout.method == "random":
            return 1.0
        return self.plan.learner.epsilon(self.progress.steps, self._schedule_steps)

    def snapshot(self) -> Checkpoint:
        return Checkpoint(
            state={
                "network": self.learner.network_arguments(),
                "progress": asdict(self.progress),
                "schedule_steps": self._schedule_steps,
                "rng": self._rng.bit_generator.state,
                "texts": self.memory.texts.texts[1:],
            },
            arrays={
                "learner": self.learner.export(),
                "replay": self.memory.replay.export(),
                "texts": {"vectors": self.memory.embeddings.vectors[1:]},
            },
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        state, arrays = checkpoint.state, checkpoint.arrays
        self.progress = Progress(**state["progress"])
        self._schedule_steps = state["schedule_steps"]
        self._rng.bit_generator.state = state["rng"]
        self.memory.learn_texts(NewTexts(1, state["texts"], arrays["texts"]["vectors"]))
        self.memory.replay.restore(arrays["replay"])
        self.learner.restore(arrays["learner"])

    def _take(self, actor: int, fragment: Fragment) -> None:
        self.memory.add(actor, fragment)
        self.finished += fragment.episodes
        progress = self.progress
        progress.episodes += len(fragment.episodes)
        progress.lookups = (fragment.lookups + progress.lookups).tolist()
        if fragment.rows:
            progress.steps += fragment.rows.steps
            progress.reward += float(fragment.rows.rewards.sum())

    def _updates_due(self) -> int:
        if self.plan.rollout.method == "random":
            return 0
        settings = self.plan.learner
        samples = (self.progress.steps - settings.learning_starts) * settings.samples_per_insert
        return int(samples / settings.batch_size) - self.progress.updates
