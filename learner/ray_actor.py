"""The trainer as a Ray actor, beside a GPU."""

from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from learner.checkpoint import Checkpoint
from learner.errors import LearnerLostError
from learner.local import LocalLearner
from learner.plan import Plan
from learner.report import Report

REMOTE_ROUND_SECONDS = 0.25


class LearnerActor(LocalLearner):
    """Ray names its process after this class."""


class RemoteLearner:
    """Its rollout actors are its own, and end with it."""

    def __init__(self, plan: Plan) -> None:
        actor_class: Any = ray.remote(LearnerActor)
        self._actor = actor_class.options(
            num_cpus=1, num_gpus=plan.learner.gpus, enable_task_events=False
        ).remote(plan, serial=False)

    def advance(self) -> Report:
        return self._result(self._actor.advance.remote(REMOTE_ROUND_SECONDS))

    def report(self) -> Report:
        return self._result(self._actor.report.remote())

    def checkpoint(self) -> Checkpoint:
        return self._result(self._actor.checkpoint.remote())

    def restore(self, checkpoint: Checkpoint) -> None:
        self._result(self._actor.restore.remote(checkpoint))

    def close(self) -> None:
        ray.kill(self._actor)

    def _result(self, call: Any) -> Any:
        try:
            return ray.get(call)
        except RayTaskError:
            raise
        except RayError as error:
            raise LearnerLostError(" ".join(str(error).split())) from error


Learner = LocalLearner | RemoteLearner
