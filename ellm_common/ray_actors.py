"""What the services' Ray actors have in common."""

import time
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ellm_common.errors import RunError, first_line

RETRY_SECONDS = 0.5


def start_service(actor_class: type, *arguments: Any, **options: Any) -> Any:
    """Starts a Ray actor that reserves no CPU, and that Ray restarts whenever it dies."""
    remote: Any = ray.remote(actor_class)
    options |= {"num_cpus": 0, "max_restarts": -1, "enable_task_events": False}
    return remote.options(**options).remote(*arguments)


def call_patiently(method: Any, *arguments: Any, patience: float, name: str) -> Any:
    """Repeats a remote call while its actor is down, for at most `patience` seconds."""
    down_since = None
    while True:
        try:
            return method.remote(*arguments).future().result()
        except RayTaskError:
            raise
        except RayError as error:
            down_since = down_since or time.monotonic()
            outage = time.monotonic() - down_since
            if outage > patience:
                reason = first_line(error)
                raise RunError(f"{name} has been down for {outage:.0f} s: {reason}") from None
            time.sleep(RETRY_SECONDS)
