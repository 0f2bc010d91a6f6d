"""Settings of the DQN learner, and of its exploration bonus."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ellm_common.parts import NO_OPTIONS, OptionValues, PartKind, PartSection
from ellm_common.settings import OnlyWith, Options, Role

NETWORK = PartKind(
    "learner.network",
    "learner.options",
    "learner.dqn.network:Network",
    {"dueling": "learner.dqn.dueling:DuelingNetwork"},
    {"dueling": "learner.dqn.orders.options:OrderOptions"},
)
BONUS = PartKind(
    "bonus.name",
    "bonus.options",
    "learner.bonuses.base:Bonus",
    {"none": None}
    | {
        e.lower(): f"learner.bonuses.built_in:{e}"
        for e in ("Novelty", "Uniform", "RND", "NovelD", "APT")
    },
)

GRAD_CLIP = 10.0
"""The largest gradient norm."""
IMPORTANCE_EXPONENT = 0.4
"""How much of the bias of prioritised replay the loss undoes."""
EPSILON_STEPS, EPSILON_MOST_SHARE = 20_000, 0.4
"""Epsilon falls over a number of steps, so that a short run still explores once it learns."""

_WITH_BONUS = OnlyWith("a bonus", lambda run: run.bonus.name != "none" or run.method_bonus)


def _may_see(*observations: str) -> OnlyWith:
    """Returns the condition for an image setting. A user's env may have images under `symbols`."""

    def holds(run: Any) -> bool:
        own = run.env.name not in run.env.kind.built_in and run.env.observation == "symbols"
        return own or run.env.observation in observations

    return OnlyWith(f"env.observation={' or '.join(observations)}", holds)


class LearnerSettings(PartSection):
    kind: ClassVar = NETWORK

    network: Annotated[str, NETWORK, Role.NETWORK] = "dueling"
    """The Q-network: `dueling`, or your own `module:Class`."""
    options: Annotated[OptionValues, Role.NETWORK] = NO_OPTIONS
    """Your network's own settings."""
    lr: float = Field(default=1.2e-3, gt=0)
    """Adam's learning rate."""
    gamma: float = Field(default=0.97, ge=0, lt=1)
    """The discount."""
    n_step: int = Field(default=3, ge=1, le=100)
    """Rewards summed before bootstrapping."""
    gap: float = Field(default=0.6, ge=0, lt=1)
    """Advantage learning: an action's target is lowered by this times (max Q - its Q)."""
    double: bool = False
    """Double DQN. Without it, the online network gives the gap, and an update is far cheaper."""
    batch_size: int = Field(default=256, ge=2)
    """Transitions per update."""
    samples_per_insert: float = Field(default=4.0, gt=0)
    """How often a transition is replayed, on average."""
    replay_size: int = Field(default=500_000, ge=1000)
    """States kept for replay."""
    priority_exponent: float = Field(default=0.6, ge=0, le=1)
    """How much a larger TD error raises the chance of replay. 0 is uniform replay."""
    learning_starts: int = Field(default=5000, ge=0)
    """Steps before the first update."""
    target_every: int = Field(default=40, ge=1)
    """Updates between two copies to the target network."""
    epsilon_initial: float = Field(default=1.0, ge=0, le=1)
    """The share of exploratory actions at the start."""
    epsilon_final: float = Field(default=0.1, ge=0, le=1)
    """That share, once it has fallen."""
    epsilon_fraction: float | None = Field(default=None, gt=0, le=1)
    """The share of the run over which it falls. By default 20k steps, or 40% of a shorter run."""
    epsilon_stretch: float = Field(default=1.0, ge=1)
    """For how many steps, on average, an agent keeps to exploring or not; in evaluation too."""
    epsilon_rut: int | None = Field(default=None, ge=2, le=100)
    """An agent that has lately had one observation this often explores; in evaluation too."""
    epsilon_goals: float = Field(default=0.75, ge=0, le=1)
    """The share of exploratory actions drawn from those that could achieve a current goal."""
    width: Annotated[int, Role.NETWORK] = Field(default=128, ge=1)
    """Units in each of the Q-network's two hidden layers."""
    blocks: Annotated[int, Role.NETWORK] = Field(default=1, ge=0, le=16)
    """Residual blocks of two more layers, between the `dueling` network's encoder and the rest."""
    grid: Annotated[bool, Role.NETWORK] = True
    """Symbols: whether the `dueling` network uses the environment's `grid_view`, if it has one."""
    tile_grid: Annotated[bool, Role.NETWORK] = True
    """Colour frames: the same, if that `grid_view` has a `picture`."""
    text_width: Annotated[int, Role.NETWORK] = Field(default=64, ge=1)
    """Features that a sentence embedding is reduced to, on its way into the first."""
    tile: Annotated[int, Role.NETWORK, _may_see("colour")] = Field(default=0, ge=0, le=32)
    """Colour frames without a grid: the side of tiles that share one layer. 0 takes a CNN."""
    cnn_dtype: Annotated[Literal["float32", "bfloat16"], _may_see("pixels", "colour")] = "float32"
    """Pixels: precision of the CNN's arithmetic. bfloat16 is faster only where hardware has it."""
    threads: Annotated[int, Role.PLACEMENT] = Field(default=1, ge=1)
    """CPU threads for an update. Pixels gain from more; the network for symbols does not."""
    gpus: Annotated[float, Role.PLACEMENT] = Field(default=0.0, ge=0, le=1)
    """The learner's share of a GPU. With one, it and the replay move to that GPU's node."""

    def epsilon(self, steps_done: int, total_steps: int) -> float:
        """Returns the share of exploratory actions at this point of a run."""
        if self.epsilon_fraction is None:
            falls_over = min(EPSILON_STEPS, EPSILON_MOST_SHARE * total_steps)
        else:
            falls_over = self.epsilon_fraction * total_steps
        progress = min(1.0, steps_done / falls_over)
        return self.epsilon_initial + progress * (self.epsilon_final - self.epsilon_initial)


class BonusSettings(Options):
    name: Annotated[str, BONUS] = "none"
    """A bonus to add to the method's reward. `method=rnd`, `noveld` and `apt` have their own."""
    options: OptionValues = NO_OPTIONS
    """Your bonus's own settings."""
    weight: Annotated[float, _WITH_BONUS] = Field(default=1.0, gt=0)
    """The bonus is scaled so that its discounted sum is this, on average. A goal pays 1."""
    captions: Annotated[bool, _WITH_BONUS] = False
    """RND, NovelD and APT: whether they see the state caption's embedding too."""
    lr: Annotated[float, _WITH_BONUS] = Field(default=5e-4, gt=0)
    """Adam's learning rate for their networks."""
    width: Annotated[int, _WITH_BONUS] = Field(default=64, ge=1)
    """Units in their hidden layers, and features in their outputs."""
