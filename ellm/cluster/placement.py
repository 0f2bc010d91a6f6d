"""Decides who gets a GPU, and makes sure that the cluster has room for the run."""

import logging
import math
import sys
import time
from collections import Counter
from collections.abc import Iterable, Mapping

import ray
from ray._private.worker import global_worker
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply
from ray.util.placement_group import placement_group, remove_placement_group

from ellm.config.settings import Settings
from ellm_common.errors import RunError

logger = logging.getLogger("ellm.cluster")

LLM_GPUS, REWARD_GPUS = 0.8, 0.1
PROMPT_SECONDS, AUTOSCALER_SECONDS = 5, 1800
REMIND_EVERY_SECONDS = 15
VERDICT_SECONDS = 30

Demand = tuple[str, dict[str, float]]
"""The name of a setting, and the resources that it asks for one process."""


def cluster_gpus(settings: Settings) -> float:
    """Counts the cluster's GPUs, with any that the run could use and an autoscaler can add."""
    if sys.platform == "darwin":  # Ray counts Apple's GPU, which is used only on request
        return 0
    present = ray.cluster_resources().get("GPU", 0)
    ideal = assign_gpus(settings, math.inf)
    # The reward actor alone is not worth a node.
    if settings.llm.gpus is None and ideal.llm.gpus and _has_autoscaler():
        demands = service_demands(ideal) + learner_demands(ideal, actors=0)
        wanted = math.ceil(round(sum(each["GPU"] for _, each in demands), 4))
        for count in range(wanted, int(present), -1):
            if _can_scale_to(count):
                return count
    return present


def _can_scale_to(gpus: int) -> bool:
    """Tells whether the autoscaler can provide this many GPUs, by asking for them on trial.

    An autoscaler does not publish its node types, but says which demands it can never meet.
    """
    trial = placement_group([{"GPU": 1}] * gpus)
    client = global_worker.gcs_client
    deadline, asked_at = time.monotonic() + VERDICT_SECONDS, math.inf
    try:
        while not trial.wait(1):
            status = GetClusterStatusReply.FromString(client.get_cluster_status())
            state, verdicts = status.cluster_resource_state, status.autoscaling_state
            if any(trial.id.hex() in e.details for e in state.pending_gang_resource_requests):
                asked_at = min(asked_at, state.cluster_resource_state_version)
            if verdicts.last_seen_cluster_resource_state_version > asked_at:
                refused = verdicts.infeasible_gang_resource_requests
                return not any(trial.id.hex() in each.details for each in refused)
            if time.monotonic() > deadline:
                logger.warning("Warning: the autoscaler does not say if it has GPUs; set llm.gpus")
                return False
        return True
    finally:
        remove_placement_group(trial)


def assign_gpus(settings: Settings, present: float) -> Settings:
    """Returns the settings with each service's share of GPUs, which is 0 if it loads no model."""
    llm, reward = settings.llm.gpus, settings.reward.gpus
    free = present - settings.learner.gpus - (reward or 0) - _captioner_gpus(settings)
    if not settings.needs_llm or not settings.llm.loads_model:
        llm = 0
    elif llm is None:
        llm = LLM_GPUS if round(free, 4) >= LLM_GPUS else 0
    if not settings.embeds_text:
        reward = 0
    elif reward is None:
        reward = REWARD_GPUS if round(free - llm, 4) >= REWARD_GPUS else 0
    return settings.model_copy(
        update={
            "llm": settings.llm.model_copy(update={"gpus": llm}),
            "reward": settings.reward.model_copy(update={"gpus": reward}),
        }
    )


def service_demands(assigned: Settings) -> list[Demand]:
    shares = {"llm.gpus": assigned.llm.gpus, "reward.gpus": assigned.reward.gpus}
    shares["captioner.gpus"] = _captioner_gpus(assigned)
    return [(name, {"GPU": share}) for name, share in shares.items() if share]


def _captioner_gpus(settings: Settings) -> float:
    return settings.captioner.gpus if settings.learned_captions else 0


def learner_demands(settings: Settings, actors: int) -> list[Demand]:
    gpus = settings.learner.gpus
    learner: list[Demand] = [("learner.gpus", {"CPU": 1, "GPU": gpus})] if gpus else []
    return learner + [("actors.count", {"CPU": settings.actors.cpus})] * actors


def local_needs(settings: Settings) -> tuple[int, dict[str, int]]:
    """Returns the CPUs that a private Ray must offer, and the processes of each setting."""
    cpus = math.ceil(settings.actors.count * settings.actors.cpus) + (settings.learner.gpus > 0)
    return cpus, {"actors.count": settings.actors.count}


def await_resources(demands: list[Demand], seconds: float | None) -> None:
    """Has Ray place the demands on trial, which also prompts an autoscaler to add nodes."""
    scales = _has_autoscaler()
    if seconds is None:
        seconds = AUTOSCALER_SECONDS if scales else PROMPT_SECONDS
    deadline = time.monotonic() + seconds
    trial = placement_group([resources for _, resources in demands])
    try:
        pause = 2
        while not trial.wait(pause):
            left = deadline - time.monotonic()
            if left < 1:
                raise RunError(_shortage(demands))
            whom = "the autoscaler" if scales else "resources"
            logger.info("Waiting up to %.0f s for %s: %s", left, whom, _shortage(demands))
            pause = min(REMIND_EVERY_SECONDS, round(left))
    finally:
        remove_placement_group(trial)


def _has_autoscaler() -> bool:
    """Tells whether the cluster has an autoscaler, by whether its nodes have a type.

    Nodes that `ray up` or KubeRay started have a type; those started by hand have none.
    """
    nodes = get_cluster_resource_state(global_worker.gcs_client).node_states
    return any(node.ray_node_type_name for node in nodes)


def _shortage(demands: list[Demand]) -> str:
    def total(amounts: Iterable[Mapping[str, float]]) -> str:
        sums: Counter[str] = sum(map(Counter, amounts), Counter())
        return f"{sums['CPU']:g} CPU and {sums['GPU']:g} GPU"

    return (
        f"the run needs {total(each for _, each in demands)} "
        f"(by {', '.join(dict(demands))}); the cluster has {total([ray.cluster_resources()])}, "
        f"of which {total([ray.available_resources()])} are free"
    )
