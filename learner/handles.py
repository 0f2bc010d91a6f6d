"""Reaches the trainer, in this process or as a Ray actor beside a GPU, through one interface."""

import time
from contextlib import ExitStack
from typing import Any

import ray
import torch
from ray.exceptions import RayError, RayTaskError

from learner.algorithm import start_trainer
from learner.checkpoint import Checkpoint
from learner.errors import LearnerLostError
from learner.report import Report
from learner.trainer import Plan

REMOTE_ROUND_SECONDS = 0.25


class LearnerActor:
    """The trainer, built from a plan. Ray is optional: `RemoteLearner` adds it."""

    def __init__(self, plan: Plan, *, serial: bool) -> None:
        with ExitStack() as stack:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(plan.learner.threads)
            # RLlib's seeding turns this on, for the whole of what may be the user's process.
            deterministic = torch.are_deterministic_algorithms_enabled()
            stack.callback(torch.use_deterministic_algorithms, deterministic)
            self._trainer, self._step = stack.enter_context(start_trainer(plan, serial=serial))
            self._stack = stack.pop_all()

    def advance(self, seconds: float = 0) -> Report:
        """At least one round of fragments and updates."""
        deadline = time.monotonic() + seconds
        self._step()
        while not self._trainer.done and time.monotonic() < deadline:
            self._step()
        return self.report()

    def report(self) -> Report:
        return self._trainer.report()

    def snapshot(self) -> Checkpoint:
        return self._trainer.snapshot()

    def restore(self, checkpoint: Checkpoint) -> None:
        self._trainer.restore(checkpoint)

    def close(self) -> None:
        self._stack.close()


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

    def snapshot(self) -> Checkpoint:
        return self._result(self._actor.snapshot.remote())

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


Learner = LearnerActor | RemoteLearner
