"""The Q-network and its target, as RLlib wants them."""

import copy
import logging
from typing import Any, Self

import torch
from ray.rllib.algorithms.dqn.dqn_learner import QF_PREDS, QF_TARGET_NEXT_PREDS
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import InferenceOnlyAPI, QNetAPI, TargetNetworkAPI
from ray.rllib.core.rl_module.torch import TorchRLModule

from learner.network import QNetwork

Tensors = dict[str, Any]

# RLlib warns that its own constructor is deprecated.
logging.getLogger("ray._common.deprecation").addFilter(
    lambda record: "RLModuleConfig" not in record.getMessage()
)


class OnlineAndTarget:
    """RLlib's calls for the target network, for a module that has an `online` one."""

    online: QNetwork

    def make_target_networks(self) -> None:
        self.target = copy.deepcopy(self.online).requires_grad_(False)

    def get_target_network_pairs(self) -> list[tuple[Any, Any]]:
        return [(self.online, self.target)]

    def get_non_inference_attributes(self) -> list[str]:
        return ["target"]


class QModule(OnlineAndTarget, TorchRLModule, QNetAPI, TargetNetworkAPI, InferenceOnlyAPI):
    """`model_config["network"]` holds the arguments of `QNetwork`."""

    def setup(self) -> None:
        self.online = QNetwork(**self.model_config["network"])

    def compute_q_values(self, batch: Tensors) -> Tensors:
        return {QF_PREDS: self.online(batch[Columns.OBS])}

    def forward_target(self, batch: Tensors) -> Tensors:
        return {QF_PREDS: self.target(batch[Columns.OBS])}

    def _forward(self, batch: Tensors, **kwargs: Any) -> Tensors:
        return self.compute_q_values(batch)

    def _forward_train(self, batch: Tensors, **kwargs: Any) -> Tensors:
        """The value of each action taken, and the target's value of the online network's next."""
        with torch.no_grad():
            best_next = self.online(batch[Columns.NEXT_OBS]).max(1).indices
            q_next = self.target(batch[Columns.NEXT_OBS], best_next)
        q = self.online(batch[Columns.OBS], batch[Columns.ACTIONS].long())
        return {QF_PREDS: q, QF_TARGET_NEXT_PREDS: q_next}

    @torch.no_grad()
    def lag(self, batch: Tensors) -> torch.Tensor:
        """How far each action taken is behind the best one, by the target network."""
        values = self.target(batch[Columns.OBS])
        return values.amax(1) - values.gather(1, batch[Columns.ACTIONS].long()[:, None])[:, 0]

    def train(self, mode: bool = True) -> Self:
        """No layer has two modes, and RLlib would visit them all round every pass."""
        return self
