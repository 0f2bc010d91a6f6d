"""The hub as a Ray actor, whose LLM actor, Redis and reward actor serve a whole job."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray._private.state import jobs
from ray.exceptions import RayActorError, RayTaskError

from ellm.wrapper.messages import Call
from ellm_common.errors import RunError, first_line

NAMESPACE = "ellm-wrapper-hubs"
MOST_CALLS = 256
"""So many wrappers can wait for the LLM at once, which then batches their questions."""
LOOK_EVERY_SECONDS = 2


class HubActor:
    """Ray names its process after this class."""

    def __init__(self, job: str) -> None:
        from ellm.wrapper.hub import Hub

        self._hub = Hub(_cluster_models)
        actor = ray.get_runtime_context().current_actor
        threading.Thread(target=self._end_with, args=(job, actor), daemon=True).start()

    def call(self, *arguments: Any) -> Any:
        return self._hub.call(*arguments)

    def _end_with(self, job: str, actor: Any) -> None:
        """Frees the models once the job is over, since Ray leaves a detached actor running."""
        try:
            while any(each["JobID"] == job and not each["IsDead"] for each in jobs()):
                time.sleep(LOOK_EVERY_SECONDS)
            self._hub.close()
        finally:
            ray.kill(actor)


def cluster_hub() -> Call:
    """Returns the job's hub. It is detached, so that it outlives the worker that asked first."""
    job = ray.get_runtime_context().get_job_id()
    actor_class: Any = ray.remote(HubActor)
    options = {"num_cpus": 0, "max_concurrency": MOST_CALLS, "enable_task_events": False}
    named = {"namespace": NAMESPACE, "name": job, "get_if_exists": True}
    actor = actor_class.options(lifetime="detached", **named, **options).remote(job)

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
