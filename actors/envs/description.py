"""Describes an environment's spaces and deeds, for code that has no instance of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from actors.envs.batched import BatchedEnv, EnvView
from actors.envs.signature import env_signature


@dataclass(frozen=True)
class EnvDescription:
    """Plain data, which can be sent to another process. `BatchedEnv` explains its fields."""

    action_count: int
    """The number of actions, or 0 if they are not `Discrete`."""
    deeds: Sequence[str] = ()
    caption_actions: Sequence[int | None] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    first_action: int = 0
    observation_space: Any = None
    history: int = 1
    hidden_symbols: Sequence[int] = ()
    gymnasium_space: Any = None
    """The observations of the `Environment`'s Gymnasium env, if an agent can act on those."""
    signature: Mapping[str, Any] = field(default_factory=dict)
    """What a trained network relies on, for a checkpoint to keep."""
    has_commands: bool = False
    packages: Sequence[str] = ()
    """The top-level modules that the env's code is from."""

    @classmethod
    def of(cls, envs: BatchedEnv) -> Self:
        own_space = getattr(envs, "own_space", envs.observation_space)
        return cls(
            action_count=envs.action_count,
            deeds=tuple(envs.deeds),
            caption_actions=tuple(envs.caption_actions),
            aliases=dict(envs.aliases),
            first_action=envs.first_action,
            observation_space=envs.observation_space,
            history=envs.history,
            hidden_symbols=tuple(envs.hidden_symbols),
            gymnasium_space=own_space if envs.follows_gymnasium else None,
            signature=env_signature(envs),
            has_commands=envs.has_commands,
            packages=tuple(getattr(envs, "env_packages", ())),
        )


class DescribedEnvs(EnvView):
    """Environments of which only the description is at hand. A subclass may add their states."""

    def __init__(self, description: EnvDescription, count: int) -> None:
        self.count = count
        self.action_count = description.action_count
        self.has_commands = description.has_commands
        self.deeds = description.deeds
        self.caption_actions = description.caption_actions
        self.aliases = description.aliases
        self.observation_space = description.observation_space
