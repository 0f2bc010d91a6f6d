"""Describes what a trained network relies on in an environment, for a checkpoint to keep."""

from typing import Any

from gymnasium.spaces import Dict, Discrete, MultiDiscrete, Tuple

from actors.envs.adapter import GymnasiumEnvs
from actors.envs.batched import BatchedEnv


def env_signature(envs: BatchedEnv) -> dict[str, Any]:
    """Returns the deeds and the env's own spaces as JSON. The learner's may hide a change."""
    signature: dict[str, Any] = {"deeds": list(envs.deeds)}
    if isinstance(envs, GymnasiumEnvs) and not envs.has_commands:
        signature["actions"] = _layout(Discrete(envs.action_count, start=envs.first_action))
        if not envs.sees_render:
            signature["observations"] = _layout(envs.own_space)
    return signature


def _layout(space: Any) -> str:
    """Describes a space, without a `Box`'s bounds and type, which do not change its meaning."""
    if isinstance(space, Dict):
        return f"Dict({', '.join(f'{key}: {_layout(part)}' for key, part in space.items())})"
    if isinstance(space, Tuple):
        return f"Tuple({', '.join(map(_layout, space))})"
    if isinstance(space, Discrete | MultiDiscrete):
        levels = space.n if isinstance(space, Discrete) else space.nvec
        start = f", start={space.start.tolist()!r}" if space.start.any() else ""
        return f"{'Multi' * isinstance(space, MultiDiscrete)}Discrete({levels.tolist()!r}{start})"
    return f"an array of the shape {space.shape}"
