"""The trainer as a Ray actor, beside a GPU."""

from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from learner.checkpoint import Checkpoint
from learner.dqn.torch_state import Arrays
from learner.plan import Plan
from learner.replay.changes import apply_changes, changes_since
from learner.report import Report
from learner.rllib.sampling import STOP_SECONDS
from learner.trainer import Trainer

REMOTE_ROUND_SECONDS = 0.25


class LearnerLostError(RuntimeError):
    """The learner's process or node has died, and the replay with it."""


class LearnerActor(Trainer):
    """The trainer as a Ray actor. Ray names its process after this class."""

    def checkpoint_since(self, inserted: int) -> Checkpoint:
        checkpoint = self.checkpoint()
        checkpoint.arrays["replay"] = changes_since(checkpoint.arrays["replay"], inserted)
        return checkpoint


class RemoteLearner:
    """A handle to the learner's Ray actor, whose rollout actors end with it."""

    def __init__(self, plan: Plan) -> None:
        actor_class: Any = ray.remote(LearnerActor)
        self._actor = actor_class.options(
            num_cpus=1, num_gpus=plan.learner.gpus, enable_task_events=False
        ).remote(plan, serial=False)
        self._replay: Arrays = {}
        """The replay at the last checkpoint, kept so that each row crosses the network once."""
        self._reporting: Any = None
        """The call whose report has yet to be taken. It outlasts an interruption of the wait."""

    def advance(self) -> Report:
        self._reporting = self._actor.advance.remote(REMOTE_ROUND_SECONDS)
        return self.report()

    def report(self) -> Report:
        if self._reporting is None:
            self._reporting = self._actor.report.remote()
        ray.wait([self._reporting])
        call, self._reporting = self._reporting, None
        return _result(call)

    def finish(self) -> bool:
        return self._call("finish")

    def weights(self) -> Checkpoint:
        return self._call("weights")

    def checkpoint(self) -> Checkpoint:
        """Returns a checkpoint, whose replay arrays are valid only until the next call."""
        checkpoint = self._call("checkpoint_since", int(self._replay.get("inserted", 0)))
        self._replay = apply_changes(self._replay, checkpoint.arrays["replay"])
        checkpoint.arrays["replay"] = self._replay
        return checkpoint

    def close_envs(self) -> None:
        self._call("close_envs")

    def restore(self, checkpoint: Checkpoint) -> None:
        self._call("restore", checkpoint)

    def close(self) -> None:
        try:
            ray.wait([self._actor.close.remote()], timeout=2 * STOP_SECONDS)
        finally:
            ray.kill(self._actor)

    def _call(self, method: str, *arguments: Any) -> Any:
        return _result(getattr(self._actor, method).remote(*arguments))


def _result(call: Any) -> Any:
    try:
        return ray.get(call)
    except RayTaskError:
        raise
    except RayError as error:
        raise LearnerLostError(" ".join(str(error).split())) from error


Learner = Trainer | RemoteLearner
