"""The rollout actor: RLlib's `EnvRunner` round a `Rollout`."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.env.env_runner import EnvRunner

from actors.fragment import Fragment
from actors.goals.adaptive import AdaptiveGoals
from actors.rollout import Rollout
from actors.spec import RolloutSpec


class Shared:
    """Lets a value through RLlib's deep copies of its config, as itself."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, memo: object) -> "Shared":
        return self


class GoalRunner(EnvRunner):
    """A rollout actor, which reads its `RolloutSpec` from `config.env_config["spec"]`."""

    def __init__(self, *, config: AlgorithmConfig, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self._spec: RolloutSpec = config.env_config["spec"].value
        self._rollout: Rollout | None = None

    def sample(self, **request: Any) -> Fragment:
        """Plays a fragment, given `weights`, `epsilon`, `max_steps` and the run's `steps_done`.

        `snapshot` asks for one, and `broadcast` is the coordinator's latest. A new actor's envs
        start from `env_statistics`.
        """
        self.module.set_state(request["weights"])
        if self._rollout is None:
            # With the run's progress in the seed, a replaced actor does not replay old worlds.
            seed = np.random.SeedSequence(
                [self.config.seed, self.worker_index, request["steps_done"]]
            )
            spec = replace(self._spec, env_statistics=request.get("env_statistics"))
            self._rollout = Rollout(spec, self._q_values, spec.actors.envs, seed)
        source = self._rollout.actor.core.source
        if isinstance(source, AdaptiveGoals) and request.get("broadcast") is not None:
            source.receive(request["broadcast"])
        self._rollout.recorder.snapshots.wanted |= request["snapshot"]
        return self._rollout.fragment(request["epsilon"], request["max_steps"])

    @cached_property
    def module(self) -> Any:
        specs = self.config.get_multi_rl_module_spec(spaces=self.get_spaces(), inference_only=True)
        return specs[DEFAULT_MODULE_ID].build()

    def get_spaces(self) -> dict[str, Any]:
        return {DEFAULT_MODULE_ID: (self.config.observation_space, self.config.action_space)}

    def stop(self) -> None:
        if self._rollout:
            self._rollout.close()
            self._rollout = None

    def assert_healthy(self) -> None:
        """Does nothing, since a runner that answers is healthy."""

    def set_state(self, state: dict[str, Any]) -> None:
        """Ignores RLlib's broadcasts, since the weights come with each request."""

    def _q_values(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.module.forward_inference({"obs": inputs})["qf_preds"]
