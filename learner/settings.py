"""Settings of the DQN learner."""

from pydantic import BaseModel, ConfigDict, Field


class LearnerSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    lr: float = Field(default=5e-4, gt=0)
    """Adam's learning rate."""
    gamma: float = Field(default=0.97, ge=0, lt=1)
    """The discount."""
    n_step: int = Field(default=3, ge=1, le=100)
    """Rewards summed before bootstrapping."""
    batch_size: int = Field(default=256, ge=2)
    """Transitions per update."""
    samples_per_insert: float = Field(default=3.0, gt=0)
    """How often a transition is replayed, on average."""
    replay_size: int = Field(default=500_000, ge=1000)
    """States kept for replay."""
    priority_exponent: float = Field(default=0.6, ge=0, le=1)
    """How much a larger TD error raises the chance of replay. 0 is uniform replay."""
    importance_exponent: float = Field(default=0.4, ge=0, le=1)
    """How much of the bias of prioritised replay the loss undoes."""
    learning_starts: int = Field(default=5000, ge=0)
    """Steps before the first update."""
    target_every: int = Field(default=250, ge=1)
    """Updates between two copies to the target network."""
    grad_clip: float = Field(default=10.0, gt=0)
    """The largest gradient norm."""
    epsilon_final: float = Field(default=0.05, ge=0, le=1)
    """The share of random actions, once it has fallen from 1."""
    epsilon_fraction: float = Field(default=0.2, gt=0, le=1)
    """The share of the run over which it falls."""
    width: int = Field(default=256, ge=1)
    """Units in each of the Q-network's two hidden layers."""
    text_width: int = Field(default=64, ge=1)
    """Features that a sentence embedding is reduced to, on its way into the first."""
    gpus: float = Field(default=0.0, ge=0, le=1)
    """The learner's share of a GPU. With one, it and the replay move to that GPU's node."""

    def epsilon(self, steps_done: int, total_steps: int) -> float:
        progress = min(1.0, steps_done / (self.epsilon_fraction * total_steps))
        return 1 + progress * (self.epsilon_final - 1)
