"""The hub as a Ray actor, whose LLM actor, Redis and reward actor serve a whole job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError

from ellm.wrapper.messages import Call
from ellm_common.errors import RunError, first_line

NAME = "ellm-wrapper-hub"
MOST_CALLS = 256
"""So many wrappers can wait for the LLM at once, which then batches their questions."""


class HubActor:
    """Ray names its process after this class."""

    def __init__(self) -> None:
        from ellm.wrapper.hub import Hub

        self._hub = Hub(_cluster_models)

    def call(self, *arguments: Any) -> Any:
        return self._hub.call(*arguments)


def cluster_hub() -> Call:
    """Returns the job's hub. It belongs to the first process that asks, and ends with that."""
    actor_class: Any = ray.remote(HubActor)
    options = {"num_cpus": 0, "max_concurrency": MOST_CALLS, "enable_task_events": False}
    actor = actor_class.options(name=NAME, get_if_exists=True, **options).remote()

    def call(*arguments: Any) -> Any:
        try:
            return ray.get(actor.call.remote(*arguments))
        except RayTaskError as error:
            raise error.cause from error
        except RayActorError as error:
            raise RunError(f"the job's LLM is gone: {first_line(error)}") from error

    return call


@contextmanager
def _cluster_models(settings: Any) -> Iterator[Any]:
    from ellm.cluster.placement import assign_gpus, cluster_gpus
    from ellm.run.ray_services import model_actors
    from ellm.store.goal_cache import goal_cache

    with ExitStack() as stack:
        cache = stack.enter_context(goal_cache(settings)) if settings.needs_llm else None
        placed = assign_gpus(settings, cluster_gpus(settings))
        yield stack.enter_context(model_actors(placed, cache, other_nodes=True))
