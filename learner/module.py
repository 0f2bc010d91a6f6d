"""The Q-network and its target, as RLlib wants them."""

import copy
from typing import Any

import torch
from ray.rllib.algorithms.dqn.dqn_learner import QF_NEXT_PREDS, QF_PREDS, QF_TARGET_NEXT_PREDS
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import InferenceOnlyAPI, QNetAPI, TargetNetworkAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.util.debug import log_once

from learner.network import QNetwork

Tensors = dict[str, Any]

log_once("RLModuleConfig")  # uses up a warning that RLlib gives about its own code


class QModule(TorchRLModule, QNetAPI, TargetNetworkAPI, InferenceOnlyAPI):
    """`model_config["network"]` holds the arguments of `QNetwork`."""

    def setup(self) -> None:
        self.online = QNetwork(**self.model_config["network"])

    def make_target_networks(self) -> None:
        self.target = copy.deepcopy(self.online).requires_grad_(False)

    def get_target_network_pairs(self) -> list[tuple[Any, Any]]:
        return [(self.online, self.target)]

    def get_non_inference_attributes(self) -> list[str]:
        return ["target"]

    def compute_q_values(self, batch: Tensors) -> Tensors:
        return {QF_PREDS: self.online(batch[Columns.OBS])}

    def forward_target(self, batch: Tensors) -> Tensors:
        return {QF_PREDS: self.target(batch[Columns.OBS])}

    def _forward(self, batch: Tensors, **kwargs: Any) -> Tensors:
        return self.compute_q_values(batch)

    def _forward_train(self, batch: Tensors, **kwargs: Any) -> Tensors:
        after = {Columns.OBS: batch[Columns.NEXT_OBS]}
        with torch.no_grad():
            bootstrap = {
                QF_NEXT_PREDS: self.compute_q_values(after)[QF_PREDS],
                QF_TARGET_NEXT_PREDS: self.forward_target(after)[QF_PREDS],
            }
        return self.compute_q_values(batch) | bootstrap
