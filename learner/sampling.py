"""Gets fragments from the rollout actors, without overshooting the run's steps."""

import time
from typing import Any, Protocol

from actors.fragment import Fragment
from actors.runner import GoalRunner

WAIT_SECONDS = 1.0
POLL_SECONDS = 0.005


class Sampler(Protocol):
    def order(self, steps_left: int, **request: Any) -> None:
        """Sets each idle actor to work on one fragment. See `GoalRunner.sample`."""

    def collect(self) -> list[tuple[int, Fragment]]:
        """The fragments that are ready, each after its actor's number. Waits briefly for one."""


class LocalSampler:
    def __init__(self, runner: GoalRunner) -> None:
        self._runner = runner
        self._ready: list[tuple[int, Fragment]] = []

    def order(self, steps_left: int, **request: Any) -> None:
        if steps_left:
            self._ready = [(0, self._runner.sample(max_steps=steps_left, **request))]

    def collect(self) -> list[tuple[int, Fragment]]:
        fragments, self._ready = self._ready, []
        return fragments


class RemoteSampler:
    def __init__(self, runner_group: Any, fragment_steps: int) -> None:
        self._runners = runner_group
        self._fragment_steps = fragment_steps
        self._ordered: dict[int, int] = {}
        """The most steps that each busy actor will deliver."""

    def order(self, steps_left: int, **request: Any) -> None:
        healthy = self._runners.healthy_worker_ids()
        self._ordered = {actor: steps for actor, steps in self._ordered.items() if actor in healthy}
        for actor in healthy:
            steps = min(self._fragment_steps, steps_left - sum(self._ordered.values()))
            if actor in self._ordered or steps <= 0:
                continue
            if self._runners.foreach_env_runner_async(
                "sample",
                "sample",
                kwargs={"max_steps": steps, **request},
                remote_worker_ids=[actor],
            ):
                self._ordered[actor] = steps

    def collect(self) -> list[tuple[int, Fragment]]:
        deadline = time.monotonic() + WAIT_SECONDS
        # RLlib's own time-out would wait for all the actors, not for the first.
        while not (fragments := self._runners.fetch_ready_async_reqs(tags="sample")):
            if not self._ordered or time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        for actor, _ in fragments:
            del self._ordered[actor]
        return fragments
