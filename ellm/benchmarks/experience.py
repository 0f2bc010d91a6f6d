"""Records an untrained agent's experience, and fills replays with it for benchmarks."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from actors.fragment import Fragment
from actors.rollout import Rollout
from actors.spec import RolloutSpec
from learner.memory import Memory
from learner.plan import network_spec
from learner.settings import LearnerSettings

RECORDED_STEPS = 10_000


def untrained_rollout(spec: RolloutSpec, learner: LearnerSettings, envs: int) -> Rollout:
    return Rollout(spec, network_spec(spec, learner).build(), envs, np.random.SeedSequence(0))


def record(spec: RolloutSpec, learner: LearnerSettings) -> list[Fragment]:
    """Records fragments of random play, which can be added to a replay over and over."""
    rollout = untrained_rollout(spec, learner, spec.actors.envs)
    fragments, steps = [], 0
    while steps < RECORDED_STEPS:
        fragment = rollout.fragment(1.0, RECORDED_STEPS)
        fragments.append(fragment)
        steps += fragment.steps
    return fragments


def full_memory(
    spec: RolloutSpec, learner: LearnerSettings, fragments: Sequence[Fragment], size: int
) -> Memory:
    frames = network_spec(spec, learner).frames
    sized = learner.model_copy(update={"replay_size": size})
    memory = Memory(sized, spec.conditioning, frames[0] if frames else 1)
    endless = cycle(fragments)
    while memory.replay.fill < 1:
        memory.add(0, next(endless))
    return memory
