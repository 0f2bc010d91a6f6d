"""Times what `ellm.wrap` adds to a step, once its cache is warm, without the captioners' time."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import cycle
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from actors.envs.states import State
from ellm.benchmarks.meters import Workload, rates
from ellm.config.fields import FIELDS, values_of
from ellm.config.settings import Settings
from ellm.wrapper.api import wrap

BATCH, EPISODE_STEPS, WARM_STEPS = 64, 200, 20_000
ABOUT = "You are doing the housework in a small flat."
STATES = ("You stand by the sink.", "You stand by the window.", "You stand by the bin.")
EVENTS = ("You wash the dishes.", "You break the window.", "You take out the rubbish.")
CAPTIONS = (*EVENTS, *[""] * 27)
"""What each action does, so that one step in ten has a caption."""
_OBSERVATIONS = Box(0, 1, (8,), np.float32)
_ACTIONS: gymnasium.Space[Any] = Discrete(len(CAPTIONS))


class _Idle(gymnasium.Env[Any, Any]):
    observation_space, action_space = _OBSERVATIONS, _ACTIONS
    _steps, _seen = 0, np.zeros(8, np.float32)

    def reset(self, **_: Any) -> Any:
        return self._seen, {}

    def step(self, action: Any) -> Any:
        self._steps += 1
        return self._seen, 0.0, self._steps % EPISODE_STEPS == 0, False, {}


class _IdleBatch(VectorEnv[Any, Any, Any]):
    metadata: ClassVar = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]
    num_envs, single_observation_space, single_action_space = BATCH, _OBSERVATIONS, _ACTIONS
    observation_space, action_space = (batch_space(e, BATCH) for e in (_OBSERVATIONS, _ACTIONS))
    _steps, _seen = np.arange(BATCH) * 3, np.zeros((BATCH, 8), np.float32)

    def reset(self, **_: Any) -> Any:
        return self._seen, {}

    def step(self, actions: Any) -> Any:
        self._steps = self._steps + 1
        ended = self._steps % EPISODE_STEPS == 0
        return self._seen, np.zeros(BATCH), ended, np.zeros(BATCH, bool), {}


def measure_wrapper(settings: Settings, seconds: float) -> dict[str, float]:
    """Returns microseconds a step: of the wrapped env, less the bare one with its captioners."""
    services = [key for key in FIELDS if key.startswith(("llm.", "cache."))]
    states = cycle(STATES)
    captioners: dict[str, Any] = {
        "caption_state": lambda state: next(states),
        "caption_transition": lambda before, action, after: CAPTIONS[action],
    }
    workloads: dict[tuple[str, bool], Workload] = {}
    with ExitStack() as stack:
        for name, kind in {"one env": _Idle, f"a batch of {BATCH}": _IdleBatch}.items():
            env = wrap(kind(), ABOUT, **captioners, overrides=values_of(settings, services))
            workloads[name, True] = _play(stack.enter_context(closing(env)), {})
            workloads[name, False] = _play(kind(), captioners)
            warmed = 0.0
            while warmed < WARM_STEPS:
                warmed += next(workloads[name, True])
        speeds = rates(workloads, seconds / len(workloads))
    return {name: 1e6 / speeds[name, True] - 1e6 / speeds[name, False] for name, _ in workloads}


def _play(env: Any, captioners: dict[str, Any]) -> Iterator[float]:
    """Plays at random, and calls the `captioners` as a wrapper would, if it is given them."""
    count, state = getattr(env, "num_envs", 1), State(None, {})
    draws = np.random.default_rng(0).integers(len(CAPTIONS), size=(100, count))
    actions = list(draws) if count > 1 else draws[:, 0].tolist()
    of_state, of_transition = map(captioners.get, ("caption_state", "caption_transition"))
    env.reset()
    while True:
        for action in actions:
            terminated = env.step(action)[2]
            if count == 1 and terminated:
                env.reset()
        for each in draws.ravel().tolist() if of_state and of_transition else ():
            of_state(state)  # type: ignore[misc]
            of_transition(state, each, state)  # type: ignore[misc]
        yield draws.size
