"""The settings and services from which any process can build the core."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from actors.envs.description import EnvDescription
from actors.envs.settings import EnvSettings
from ellm_common.parts import Definitions
from llm_service.client import LLMAccess
from llm_service.settings import GoalSettings
from reward_service.settings import RewardSettings
from reward_service.similarity import Similarity


@dataclass(frozen=True, kw_only=True)
class GoalSpec:
    """All that decides the goals and their rewards. It can be sent to another process."""

    method: str
    method_options: Mapping[str, Any] = field(default_factory=dict)
    env: EnvSettings
    description: EnvDescription
    goals: GoalSettings = field(default_factory=GoalSettings)
    reward: RewardSettings = field(default_factory=RewardSettings)
    seed: int = 0
    threshold: float
    """The score that a caption must exceed, which is a learned captioner's if there is one."""
    similarity: Similarity | None
    """This is None if the run embeds no text."""
    llm: LLMAccess | None
    """This is None if the method asks no LLM."""
    merges_aliases: bool = False
    """Whether a deed's two names count as one, since pixels cannot tell which was used."""
    task: str | None = None
    """A downstream task. Its subgoals and its reward take the place of the method's."""
    catalogue: Mapping[str, Any] | None = None
    """What an adaptive strategy has learned, if it is to learn no more."""
    definitions: Definitions = field(default_factory=Definitions)
