"""Starts the cache, the LLM and the reward model in this process, without Ray."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from actors.envs.registry import describe_env, load_environment
from actors.goals.filter import GoalFilter
from ellm.config.loading import as_pretraining
from ellm.config.settings import Settings
from ellm.run.models import Models, judge_by, llm_access
from ellm.run.pinning import pin_models
from ellm.store.goal_cache import goal_cache
from ellm_common.errors import RunError
from llm_service.client import GoalClient, LLMAccess
from llm_service.local import LocalLLM
from reward_service.service import SimilarityService


@contextmanager
def local_models(settings: Settings, *, served: bool = True) -> Iterator[Models]:
    """Starts the models in this process, for pinned settings. Each loads when first asked.

    Unless it is `served`, a private cache is its file, without a Redis in front.
    """
    llm = similarity = cache = None
    with ExitStack() as stack:
        if settings.needs_llm:
            cache = stack.enter_context(goal_cache(settings, served=served))
            handle = stack.enter_context(closing(LocalLLM.create(settings.llm, cache)))
            llm = llm_access(settings, cache, handle)
        if settings.embeds_text:
            similarity = SimilarityService(settings.reward, verdicts=judge_by(llm))
        yield Models(llm, similarity, cache)


@contextmanager
def local_llm(settings: Settings, *, served: bool = True) -> Iterator[LLMAccess]:
    """Starts the LLM, whatever the settings' method."""
    with local_models(pin_models(as_pretraining(settings, "ellm")), served=served) as models:
        assert models.llm is not None
        yield models.llm


def ask_llm(settings: Settings, captions: Sequence[str]) -> list[list[str]]:
    """Returns the goals that an actor would be given for each caption."""
    with local_llm(settings) as access:
        wanted = GoalFilter(settings.goals, describe_env(settings.env).aliases)
        answers = GoalClient(access, load_environment(settings.env)).goals(captions)
        stats = access.llm.stats().result()
    if settings.llm.asks_server and 0 < stats.queries == stats.unreadable:
        raise RunError(f"no reply of {settings.llm.url} made sense: {stats.last_unreadable}")
    return [list(wanted.allowed(*pair)) for pair in zip(answers, captions, strict=True)]
