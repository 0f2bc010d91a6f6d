"""Pays a bonus on each batch as it is drawn, so that the replay holds no stale novelty."""

import numpy as np
import torch
from torch import nn

from actors.policy.conditioning import NetworkInput
from ellm_common.errors import UserCodeError
from learner.bonuses.base import Trajectories
from learner.dqn.network import NetworkSpec
from learner.dqn.torch_state import Arrays, export_state, restore_state
from learner.replay.buffer import Paths
from learner.settings import BONUS, BonusSettings

MEAN_RATE = 0.01
"""How fast the running mean follows a bonus, per update."""


class ScaledBonus(nn.Module):
    """Scales and trains a bonus, since bonuses differ greatly in size and shrink as they learn.

    Each is divided by its running mean, and then scaled so that its discounted sum is
    `bonus.weight`. It is clipped at 1.
    """

    mean: torch.Tensor
    batches: torch.Tensor

    def __init__(
        self, settings: BonusSettings, spec: NetworkSpec, gamma: float, device: torch.device
    ) -> None:
        super().__init__()
        self.bonus = BONUS.create(settings.name, settings.options, settings, spec)
        self.register_buffer("mean", torch.zeros(1))
        self.register_buffer("batches", torch.zeros(1))
        self.to(device)
        self._per_step = settings.weight * (1 - gamma)
        trained = [each for each in self.parameters() if each.requires_grad]
        self._adam = torch.optim.Adam(trained, settings.lr, fused=True) if trained else None

    def returns(self, paths: Paths, inputs: NetworkInput) -> np.ndarray:
        """Returns the discounted bonus along each path, and then trains the bonus on the paths."""
        actions, firsts, discounts = (
            torch.as_tensor(each, device=self.mean.device)
            for each in (paths.actions, paths.firsts, paths.discounts)
        )
        states = {
            name: tensor.to(self.mean.device).unflatten(0, firsts.shape)
            for name, tensor in inputs.items()
        }
        steps = Trajectories(states, actions.long(), firsts, discounts > 0)
        with torch.no_grad():
            rewards = self._scaled(self.bonus(steps), steps.real)
        if self._adam:
            self._adam.zero_grad()
            self.bonus.loss(steps).backward()
            self._adam.step()
        return (discounts * rewards).sum(0).cpu().numpy()

    def export(self) -> Arrays:
        return export_state(self, self._adam)

    def restore(self, arrays: Arrays) -> None:
        restore_state(self, self._adam, arrays)

    def _scaled(self, raw: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        if raw.shape != real.shape or not raw.isfinite().all():
            raise UserCodeError(f"a bonus must be finite, as {[*real.shape]}; it is {[*raw.shape]}")
        self.batches += 1
        mean = (raw * real).sum() / real.sum().clamp(min=1)
        self.mean.lerp_(mean, self.batches.reciprocal().clamp(min=MEAN_RATE))
        return (raw * self._per_step / self.mean.clamp(min=1e-12)).clamp(max=1)
