"""Settings of the DQN learner."""

from pydantic import BaseModel, ConfigDict, Field


class LearnerSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    lr: float = Field(5e-4, gt=0)
    """Adam's learning rate."""
    gamma: float = Field(0.97, ge=0, lt=1)
    """The discount."""
    n_step: int = Field(3, ge=1, le=100)
    """Rewards summed before bootstrapping."""
    batch_size: int = Field(256, ge=2)
    """Transitions per update."""
    samples_per_insert: float = Field(4.0, gt=0)
    """How often a transition is replayed, on average."""
    replay_size: int = Field(500_000, ge=1000)
    """States kept for replay."""
    priority_exponent: float = Field(0.6, ge=0, le=1)
    """How much a larger TD error raises the chance of replay. 0 is uniform replay."""
    importance_exponent: float = Field(0.4, ge=0, le=1)
    """How much of the bias of prioritised replay the loss undoes."""
    learning_starts: int = Field(5000, ge=0)
    """Steps before the first update."""
    target_every: int = Field(250, ge=1)
    """Updates between two copies to the target network."""
    grad_clip: float = Field(10.0, gt=0)
    """The largest gradient norm."""
    epsilon_final: float = Field(0.05, ge=0, le=1)
    """The share of random actions, once it has fallen from 1."""
    epsilon_fraction: float = Field(0.2, gt=0, le=1)
    """The share of the run over which it falls."""
    width: int = Field(256, ge=1)
    """Units in each of the Q-network's two hidden layers."""
    text_width: int = Field(64, ge=1)
    """Features that a sentence embedding is reduced to, on its way into the first."""

    def epsilon(self, steps_done: int, total_steps: int) -> float:
        progress = min(1.0, steps_done / (self.epsilon_fraction * total_steps))
        return 1 + progress * (self.epsilon_final - 1)
