"""Gets fragments from the rollout actors, without overshooting the run's steps."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from actors.fragment import Fragment
from ellm_common.errors import RunError, first_line
from learner.rllib.runner import GoalRunner

logger = logging.getLogger("ellm.actors")

WAIT_SECONDS = 0.5
STOP_SECONDS = 5


class LocalSampler:
    """Gets fragments from one actor in this process, with the interface of `RemoteSampler`."""

    restarts = 0
    down: Sequence[int] = ()

    def __init__(self, runner: GoalRunner) -> None:
        self._runner = runner
        self._requests: list[dict[str, Any]] = []

    def order(self, steps_left: int, snapshot: bool, **request: Any) -> list[int]:
        if not steps_left:
            return []
        self._requests = [request | {"max_steps": steps_left, "snapshot": snapshot}]
        return [1]

    def collect(self) -> list[tuple[int, Fragment]]:
        requests, self._requests = self._requests, []
        return [(1, self._runner.sample(**request)) for request in requests]

    def close_envs(self) -> None:
        self._runner.stop()


class RemoteSampler:
    """Gets fragments from Ray actors. One that fails is replaced, and works once it answers a ping.

    RLlib's own recovery would stop the learner for each probe, and would take an actor's
    exception, such as the LLM's refusal, for its death.
    """

    def __init__(
        self,
        runners: Mapping[int, Any],
        create_runner: Callable[[int], Any],
        fragment_steps: int,
        patience: float,
    ) -> None:
        self.restarts = 0
        """How often an actor has come back after a failure."""
        self._runners = dict(runners)
        self._create_runner = create_runner
        self._fragment_steps = fragment_steps
        self._patience = patience
        self._calls = {runner.ping.remote(): actor for actor, runner in runners.items()}
        """The actor behind each call in flight."""
        self._idle: list[int] = []
        self._ordered: dict[int, int] = {}
        """The most steps that each busy actor will deliver."""
        self._failed_at: dict[int, float] = {}
        """When each actor failed, for those that have not delivered since."""
        self._last_failure = ""

    @property
    def down(self) -> Sequence[int]:
        return sorted(self._failed_at)

    def order(self, steps_left: int, snapshot: bool, **request: Any) -> list[int]:
        """Asks each idle actor for a fragment (`GoalRunner.sample`), and returns which."""
        steps_left -= sum(self._ordered.values())
        watched = min([*self._idle, *self._ordered], default=None)
        if len(self._idle) > 1:  # one copy in the object store, not one for each
            request["weights"] = ray.put(request["weights"])
        ordered: list[int] = []
        while self._idle and steps_left > 0:
            actor = self._idle.pop(0)
            ordered.append(actor)
            self._ordered[actor] = min(self._fragment_steps, steps_left)
            steps_left -= self._ordered[actor]
            call = (
                self._runners[actor]
                .sample.options(enable_task_events=False)
                .remote(
                    max_steps=self._ordered[actor],
                    snapshot=snapshot and actor == watched,
                    **request,
                )
            )
            self._calls[call] = actor
        return ordered

    def collect(self) -> list[tuple[int, Fragment]]:
        """Returns the ready fragments as (actor, fragment) pairs, after a brief wait for one."""
        self._check_some_work()
        calls = list(self._calls)
        ray.wait(calls, timeout=WAIT_SECONDS)
        ready, _ = ray.wait(calls, num_returns=len(calls), timeout=0)
        results = [self._finish(call) for call in ready]
        return [result for result in results if result]

    def close_envs(self) -> None:
        """Waits until each actor that is up has ended its fragment, and closed its envs."""
        stops = [self._runners[actor].stop.remote() for actor in (*self._idle, *self._ordered)]
        ray.wait(stops, num_returns=len(stops), timeout=self._patience)

    def close(self) -> None:
        """Ends the actors, after giving each a moment to close its environments."""
        stops = [runner.stop.remote() for runner in self._runners.values()]
        try:
            for stop in ray.wait(stops, num_returns=len(stops), timeout=STOP_SECONDS)[0]:
                _check_stop(stop)
        finally:
            for runner in self._runners.values():
                ray.kill(runner)

    def _finish(self, call: Any) -> tuple[int, Fragment] | None:
        actor = self._calls.pop(call)
        was_working = self._ordered.pop(actor, None) is not None
        try:
            result = ray.get(call)
        except RayTaskError:
            raise
        except RayError as error:
            self._replace(actor, error)
            return None
        self._idle.append(actor)
        if not was_working:
            return None
        self.restarts += self._failed_at.pop(actor, None) is not None
        return actor, result

    def _replace(self, actor: int, error: RayError) -> None:
        self._last_failure = first_line(error)
        logger.warning("Rollout actor %d will be replaced: %s", actor, self._last_failure)
        self._failed_at.setdefault(actor, time.monotonic())
        ray.kill(self._runners[actor])  # it may be merely out of reach
        self._runners[actor] = self._create_runner(actor)
        self._calls[self._runners[actor].ping.remote()] = actor

    def _check_some_work(self) -> None:
        if len(self._failed_at) < len(self._runners):
            return
        outage = time.monotonic() - max(self._failed_at.values())
        if outage > self._patience:
            raise RunError(
                f"every rollout actor has been down for {outage:.0f} s: {self._last_failure}"
            )


def _check_stop(call: Any) -> None:
    """Tells of an env's error in one line, where Ray would print its traceback."""
    try:
        ray.get(call)
    except RayTaskError as error:
        logger.warning("Warning: an actor's envs did not close: %r", error.cause)
    except RayError:  # the actor has died, and its envs with it
        pass
