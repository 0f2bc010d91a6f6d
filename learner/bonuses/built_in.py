"""The exploration bonuses of the paper's baselines, before they are scaled.

Each has networks of its own: in the Q-network's features, which move, old states would look new.
"""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from learner.bonuses.base import Bonus, Trajectories
from learner.dqn.network import Inputs, NetworkSpec
from learner.settings import BonusSettings


class Uniform(Bonus):
    """Pays the same for every action."""

    def forward(self, steps: Trajectories) -> torch.Tensor:
        return torch.ones_like(steps.actions, dtype=torch.float32)


class Novelty(Bonus):
    """Pays for an action when it is first chosen in an episode."""

    counts_first = "actions"

    def forward(self, steps: Trajectories) -> torch.Tensor:
        return steps.firsts[:-1].float()


class Features(nn.Module):
    """Encodes `[time, batch]` states, with their captions if there are any, as feature vectors."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        width, caption_size = spec.width, spec.embedding_inputs.get("caption")
        self.observation = spec.encoder()
        self.caption = nn.Linear(caption_size, width) if caption_size else None
        self.head = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width))
        if self.caption:  # a unit vector then moves the features as much as a whole observation
            nn.init.normal_(self.caption.weight, std=0.15)

    def forward(self, states: Inputs) -> torch.Tensor:
        observations = states["observations"]
        features = self.observation(observations.flatten(0, 1)).unflatten(0, observations.shape[:2])
        if self.caption:
            features = features + self.caption(states["caption"])
        return self.head(features)


class RND(Bonus):
    """Pays a trained network's error in predicting a fixed, random one on the next state."""

    def __init__(self, settings: BonusSettings, spec: NetworkSpec) -> None:
        super().__init__(settings, spec)
        self.target = Features(spec).requires_grad_(False)
        self.predictor = Features(spec)

    def novelty(self, states: Inputs) -> torch.Tensor:
        return (self.predictor(states) - self.target(states)).square().mean(-1)

    def forward(self, steps: Trajectories) -> torch.Tensor:
        return self.novelty(steps.at(slice(1, None)))

    def loss(self, steps: Trajectories) -> torch.Tensor:
        return self.novelty(steps.at(slice(1, 2))).mean()


class NovelD(RND):
    """Pays the rise in RND's novelty over a step, if the next state is new to the episode."""

    counts_first = "observations"
    ALPHA = 0.5
    """The share of a state's novelty that its successor's must exceed."""

    def forward(self, steps: Trajectories) -> torch.Tensor:
        novelty = self.novelty(steps.states)
        rise = novelty[1:] - self.ALPHA * novelty[:-1]
        return rise.clamp(min=0) * steps.firsts[1:]


class APT(Bonus):
    """Pays for the distance from the next state to its nearest neighbours in the batch.

    Distances are in a space that is learned by predicting actions, and their effects.
    """

    NEIGHBOURS = 12

    def __init__(self, settings: BonusSettings, spec: NetworkSpec) -> None:
        super().__init__(settings, spec)
        width, self._action_count = settings.width, spec.action_count
        bounded = nn.LayerNorm(width, elementwise_affine=False), nn.Tanh()
        self.features = nn.Sequential(Features(spec), *bounded)
        self.forward_model = _two_layers(width + spec.action_count, width, width)
        self.inverse_model = _two_layers(2 * width, width, spec.action_count)

    def forward(self, steps: Trajectories) -> torch.Tensor:
        points = self.features(steps.at(slice(1, None)))
        count = min(self.NEIGHBOURS + 1, points.shape[1])
        nearest = torch.cdist(points, points).topk(count, largest=False).values
        return nearest[..., 1:].mean(-1).log1p()  # the very nearest is the point itself

    def loss(self, steps: Trajectories) -> torch.Tensor:
        before, after = self.features(steps.at(slice(2)))
        actions = steps.actions[0]
        chosen = one_hot(actions, self._action_count).float()
        predicted = self.forward_model(torch.cat([before, chosen], 1))
        guessed = self.inverse_model(torch.cat([before, after], 1))
        # With a gradient through its target, the forward model would gain by collapsing the space.
        errors = mse_loss(predicted, after.detach(), reduction="none").mean(1)
        return ((errors + cross_entropy(guessed, actions, reduction="none")) * steps.real[0]).mean()


def _two_layers(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))
