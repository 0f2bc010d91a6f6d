"""One gradient step: the optimiser, and the target network's schedule."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.algorithms.dqn.torch.dqn_torch_learner import DQNTorchLearner
from ray.rllib.core import DEFAULT_MODULE_ID

from ellm_common.devices import choose_device
from learner.checkpoint import AVERAGE, ONLINE
from learner.dqn.averaging import WeightAverage
from learner.dqn.cuda_graph import RecordedUpdate
from learner.dqn.loss import dqn_targets
from learner.dqn.torch_state import Arrays, as_arrays, export_state, restore_state


class QLearner(DQNTorchLearner):
    """RLlib's DQN learner without its per-update bookkeeping, which costs as much as the update."""

    def build(self) -> None:
        super().build()
        self._device = choose_device(self.config.learner_config_dict["gpus"], "learner")
        self._q.to(self._device)  # in place, so the optimiser keeps its parameters
        # RLlib's seeding turns on a debugging aid that writes to every new tensor.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        self.updates = 0
        self._average = WeightAverage(self._q.online)
        self._latest: dict[str, torch.Tensor] = {}
        self._reader: Future[Any] | None = None
        self._step: Callable[[Any], object] = lambda e: self._update({DEFAULT_MODULE_ID: e})
        self._recorded = self.device.type == "cuda" and self._q.online.static
        if self._recorded:
            self._step = RecordedUpdate(self._step)

    @property
    def shares_networks(self) -> bool:
        """Whether `with_targets` may run in another thread, during an update."""
        return self.device.type == "cpu" and self._q.online.static

    def with_targets(self, batch: dict[str, Any]) -> dict[str, Any]:
        q = self._q
        return batch | {"targets": dqn_targets(q.online, q.target, batch, **q.model_config["loss"])}

    def learn(self, batch: dict[str, Any], reader: Future[Any] | None = None) -> np.ndarray:
        """Makes one update, and returns its TD errors. No weight changes until `reader` is done."""
        self._reader = reader
        self._adam.param_groups[0]["capturable"] = self._recorded  # a checkpoint may reset it
        self._step(self.on_device(batch))
        if self._recorded and not self._gradient_norm.isfinite():  # a recording cannot check
            raise RuntimeError("the gradient is non-finite")
        self.updates += 1
        self._average.update(self.updates)
        if self.updates % self.config.learner_config_dict["target_every"] == 0:
            self._q.target.load_state_dict(self._q.online.state_dict())
        return self._td_errors.cpu().numpy()

    @property
    def network(self) -> Any:
        """The online network."""
        return self._q.online

    def on_device(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Moves a batch to the learner's device, without waiting for a copy to CUDA."""

        def moved(array: Any) -> torch.Tensor:
            tensor, to_cuda = torch.as_tensor(array), self.device.type == "cuda"
            tensor = tensor.pin_memory() if to_cuda and tensor.is_cpu else tensor
            return tensor.to(self.device, non_blocking=to_cuda)

        return tree.map_structure(moved, batch)

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        parameters = list(self.module[module_id].online.parameters())
        self._adam = torch.optim.Adam(parameters, lr=config.lr, fused=True)
        self.register_optimizer(module_id=module_id, optimizer=self._adam, params=parameters)

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: Any, fwd_out: Any
    ) -> torch.Tensor:
        self._td_errors = fwd_out["td_errors"]
        self._latest = {name: fwd_out[name].detach() for name in ("loss", "q_mean")}
        return fwd_out["loss"]

    def postprocess_gradients(self, gradients_dict: Any) -> Any:
        parameters = self._adam.param_groups[0]["params"]
        self._gradient_norm = torch.nn.utils.clip_grad_norm_(
            parameters, self.config.grad_clip, error_if_nonfinite=not self._recorded, foreach=True
        )
        return gradients_dict

    def apply_gradients(self, gradients_dict: Any) -> None:
        if self._reader:
            self._reader.result()
        self._adam.step()

    def latest(self) -> dict[str, float]:
        return {name: float(value) for name, value in self._latest.items()}

    def policy_weights(self) -> Arrays:
        return as_arrays(self._q.online.state_dict(prefix=ONLINE))

    def agent_weights(self) -> Arrays:
        """Returns the weights for playing outside training, which are the recent average."""
        return self.policy_weights() | self._average.export(ONLINE)

    def export(self) -> Arrays:
        """Returns the state of both networks, the average and the optimiser, as arrays."""
        own = self._average.export(AVERAGE) | {"updates": np.array(self.updates)}
        return export_state(self._q, self._adam) | own

    def restore(self, arrays: Arrays) -> None:
        self.updates = int(arrays["updates"].item())
        names = (each for each in arrays if not each.startswith(("updates", AVERAGE)))
        restore_state(self._q, self._adam, {name: arrays[name] for name in names})
        self._average.restore(arrays, AVERAGE)

    def start_from(self, weights: dict[str, torch.Tensor]) -> None:
        self._q.online.start_from(weights)
        self._q.target.start_from(weights)
        self._average = WeightAverage(self._q.online)

    @property
    def _q(self) -> Any:
        return self.module[DEFAULT_MODULE_ID]
