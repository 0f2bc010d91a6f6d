"""The LLM and the reward model of a run, wherever they are, and the core's spec that uses them."""

from typing import Any, NamedTuple

from actors.envs.description import EnvDescription
from actors.envs.ids import find_env
from actors.envs.settings import is_gymnasium_id
from ellm.config.parts import own_parts, run_templates
from ellm.config.settings import Settings
from ellm_common.parts import DEFINED, Definitions
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import CacheSource
from llm_service.client import LLMAccess, LLMHandle
from llm_service.judge import LLMJudge
from reward_service.similarity import Similarity


class Models(NamedTuple):
    """A run's LLM, reward model and cache. Each is None if the settings have no use for it."""

    llm: LLMAccess | None = None
    similarity: Similarity | None = None
    cache: CacheAddress | None = None


def llm_access(settings: Settings, cache: CacheSource, llm: LLMHandle) -> LLMAccess:
    patience = settings.cluster.patience_seconds
    return LLMAccess(settings.goals, run_templates(settings), cache, llm, settings.llm, patience)


def judge_by(llm: LLMAccess | None) -> LLMJudge | None:
    return LLMJudge(llm) if llm else None


def definitions(settings: Settings) -> Definitions:
    """Returns the user's parts that another process could not import by their names."""
    names = own_parts(settings).values()
    found = {name: DEFINED[name] for name in names if name in DEFINED}
    env = settings.env.name
    if is_gymnasium_id(env) and ":" not in env:  # a script may have registered it
        found[env] = find_env(env)
    return Definitions(found)


def goal_fields(settings: Settings, models: Models, env: EnvDescription) -> dict[str, Any]:
    """Returns the arguments of a `GoalSpec`."""
    return {
        "method": settings.method,
        "method_options": settings.method_options,
        "env": settings.env,
        "description": env,
        "goals": settings.goals,
        "reward": settings.reward,
        "seed": settings.seed,
        "threshold": settings.threshold,
        "similarity": models.similarity,
        "llm": models.llm if settings.asks_llm else None,
        "merges_aliases": "transition" in settings.learned_captions,
        "task": settings.transfer.task,
        "definitions": definitions(settings),
    }
