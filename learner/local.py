"""The trainer in this process."""

import time
from contextlib import ExitStack

import torch

from learner.checkpoint import Checkpoint
from learner.plan import Plan
from learner.report import Report
from learner.trainer import start_trainer


class LocalLearner:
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

    def checkpoint(self) -> Checkpoint:
        return self._trainer.checkpoint()

    def restore(self, checkpoint: Checkpoint) -> None:
        self._trainer.restore(checkpoint)

    def close(self) -> None:
        self._stack.close()
