"""The Q-network and its target, as RLlib wants them."""

import copy
import logging
from typing import Any, Self

from ray.rllib.algorithms.dqn.dqn_learner import QF_PREDS
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import InferenceOnlyAPI, QNetAPI, TargetNetworkAPI
from ray.rllib.core.rl_module.torch import TorchRLModule

from learner.dqn.loss import dqn_loss
from learner.dqn.network import Network

Tensors = dict[str, Any]

# RLlib warns that its own constructor is deprecated.
logging.getLogger("ray._common.deprecation").addFilter(
    lambda record: "RLModuleConfig" not in record.getMessage()
)


class OnlineAndTarget:
    """RLlib's calls for the target network, for a module that has an `online` one."""

    online: Network

    def make_target_networks(self) -> None:
        self.target = copy.deepcopy(self.online).requires_grad_(False).eval()

    def get_target_network_pairs(self) -> list[tuple[Any, Any]]:
        return [(self.online, self.target)]

    def get_non_inference_attributes(self) -> list[str]:
        return ["target"]


class QModule(OnlineAndTarget, TorchRLModule, QNetAPI, TargetNetworkAPI, InferenceOnlyAPI):
    """The RLlib module of a Q-network. Its `model_config` has the `network` spec and the `loss`."""

    def setup(self) -> None:
        self.online = self.model_config["network"].build().train(not self.inference_only)

    def compute_q_values(self, batch: Tensors) -> Tensors:
        return {QF_PREDS: self.online.allowed_values(batch[Columns.OBS])}

    def forward_target(self, batch: Tensors) -> Tensors:
        return {QF_PREDS: self.target.allowed_values(batch[Columns.OBS])}

    def _forward(self, batch: Tensors, **kwargs: Any) -> Tensors:
        return self.compute_q_values(batch)

    def _forward_train(self, batch: Tensors, **kwargs: Any) -> Tensors:
        return dqn_loss(self.online, self.target, batch, **self.model_config["loss"])

    def train(self, mode: bool = True) -> Self:
        """Leaves each network in its mode, since RLlib would visit all layers round every pass."""
        return self
