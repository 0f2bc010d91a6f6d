"""What a wrapper and its program's hub tell each other."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from actors.envs.description import EnvDescription
from actors.envs.episodes import Episode
from actors.observers.recorder import Record
from ellm.config.settings import Settings
from ellm.wrapper.saved import Learned
from ellm_common.parts import Definitions

Call = Callable[..., Any]
"""A function that does as `Hub.call`, wherever the hub is."""


@dataclass(frozen=True)
class Request:
    """Asks for a reward. Wrappers whose requests have the same `key` share theirs."""

    definitions: Definitions
    settings: Settings
    description: EnvDescription
    captioners: tuple[str, ...]
    """The names of the captioners, which tell two environments of one sentence apart."""
    learned: Learned | None
    """What a saved reward is frozen at."""
    out: Path | str | None
    """A run folder, for metrics and the live page."""
    env_name: str
    """What that folder calls the wrapped env."""

    @property
    def key(self) -> str:
        env, learned = self.description, self.learned and self.learned.model_dump()
        parts = self.settings.model_dump(), env.action_count, env.deeds, self.captioners
        return json.dumps([*parts, learned, self.out], sort_keys=True, default=str)


class Update(NamedTuple):
    """A wrapper's steps since its last update."""

    steps: int
    rewards: list[float]
    """Those that were not 0."""
    episodes: list[Episode]
    record: Record
    urgent: bool
    """Whether the wrapper waits for verdicts on all that it has met."""


class Reply(NamedTuple):
    broadcast: Any
    """The coordinator's, if it is new to this wrapper."""
