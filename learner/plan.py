"""What a learner is to do. It can be sent to another process."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from gymnasium.spaces import Box

from actors.envs.description import EnvDescription
from actors.envs.registry import load_environment
from actors.spec import RolloutSpec
from learner.bonuses.scaled import ScaledBonus
from learner.dqn.frozen import FrozenPolicy
from learner.dqn.network import NetworkSpec
from learner.dqn.orders.learning import head_count, order_columns
from learner.grids import view_in_use
from learner.memory import ExtraColumns, Memory
from learner.settings import BonusSettings, LearnerSettings


@dataclass(frozen=True)
class Plan:
    rollout: RolloutSpec
    learner: LearnerSettings
    steps: int
    seed: int
    patience: float
    """How many seconds all actors may be down before the run fails."""
    bonus: BonusSettings = field(default_factory=BonusSettings)
    initial: FrozenPolicy | None = None
    """The pretrained agent, if the network starts from it."""


def network_spec(spec: RolloutSpec, settings: LearnerSettings) -> NetworkSpec:
    envs = spec.description
    space, policy = envs.observation_space, spec.conditioning.settings
    view = view_in_use(settings, load_environment(spec.env), space)
    return NetworkSpec(
        grid=view.plain() if view else None,
        **observation_fields(envs),
        orders=head_count(spec, settings),
        action_count=envs.action_count,
        embedding_inputs=spec.conditioning.embedding_inputs,
        caption_actions=spec.flag_actions if policy.goal_matches else [],
        ignored=list(envs.hidden_symbols) if policy.goal_pointer and not spec.task else [],
        instructed=("goals" if spec.llm else "orders") if spec.instructed else None,
        name=settings.network,
        **settings.model_dump(
            include={"width", "blocks", "text_width", "cnn_dtype", "tile", "options"}
        ),
    )


def observation_fields(envs: EnvDescription) -> dict[str, Any]:
    """Returns the fields of a `NetworkSpec` that describe the observations."""
    space = envs.observation_space
    if envs.has_commands:
        return {"commands": True}
    return {
        "levels": [] if isinstance(space, Box) else space.nvec.tolist(),
        "frames": [envs.history, *space.shape] if envs.history > 1 else [],
        "numbers": space.shape[0] if isinstance(space, Box) and len(space.shape) == 1 else 0,
        "colour": list(space.shape) if len(space.shape) == 3 else [],
    }


def create_memory(plan: Plan, network: NetworkSpec, device: torch.device) -> Memory:
    """Builds the replay memory, with the plan's exploration bonus if it has one."""
    conditioning, bonus = plan.rollout.conditioning, None
    if plan.bonus.name != "none":
        sizes = {"caption": conditioning.embedding_size} if plan.bonus.captions else {}
        shapes = network.action_count, network.levels, network.frames, network.numbers
        spec = NetworkSpec(*shapes, embedding_inputs=sizes, width=plan.bonus.width)
        spec = replace(spec, colour=network.colour, tile=network.tile, commands=network.commands)
        bonus = ScaledBonus(plan.bonus, spec, plan.learner.gamma, device)
    extra_columns: list[ExtraColumns] = []
    if network.orders:
        extra_columns.append(partial(order_columns, plan.learner.gamma))
    if network.grid and network.colour:
        extra_columns.append(lambda replay, sample: {"arrivals": replay.arrivals(sample.slots)})
    return Memory(
        plan.learner, conditioning, plan.rollout.description.history, bonus, extra_columns
    )
