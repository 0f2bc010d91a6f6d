"""A run's status as gauges of `ray.util.metrics`, which Ray serves to Prometheus."""

import os
import string
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from ray.util.metrics import Gauge

# By key in the status: the label that tells its values apart, if it has several, and its meaning.
GAUGES = {
    "steps": (None, "Environment steps so far"),
    "steps_per_second": (None, "Environment steps per second, over all actors"),
    "actor_steps_per_second": ("actor", "Environment steps per second of one actor"),
    "updates_per_second": (None, "Gradient updates per second"),
    "cache_hit_rate": (None, "Share of all goal look-ups so far that did without the LLM"),
    "cache_tiers": ("tier", "Share of recent goal look-ups that a tier served"),
    "llm_queries": (None, "Prompts sent to the LLM so far"),
    "llm_prompt_tokens": (None, "Tokens of the prompts sent to an LLM server so far"),
    "llm_reply_tokens": (None, "Tokens of its replies so far"),
    "llm_unreadable": (None, "Replies of the LLM that could not be understood"),
    "llm_batch_size": (None, "Prompts per LLM batch"),
    "llm_queue": (None, "Prompts that await the LLM's answer"),
    "llm_latency_seconds": (None, "Time from a prompt's arrival to its answer"),
    "reward_batch_size": (None, "Caption-goal pairs per batch of the reward actor"),
    "policy_lag": (None, "Updates between an actor's weights and its fragment's arrival"),
    "replay_fill": (None, "Share of the replay that is filled"),
    "restarts": ("part", "Restarts since this process began"),
    "learner_time": ("part", "Share of the learner's time"),
    "actor_time": ("part", "Share of the actors' time"),
    "achievements_per_episode": (None, "Unique achievements, over the last 100 episodes"),
}


class Gauges:
    """A run's Prometheus gauges. Ray forgets one that is not set again every few seconds."""

    def __init__(self, run: str) -> None:
        self._gauges = {
            key: Gauge(f"ellm_{key}", meaning, ("run", label) if label else ("run",))
            for key, (label, meaning) in GAUGES.items()
        }
        # Ray takes a label of up to 255 printable ASCII characters.
        self._run = {"run": quote(os.fsencode(run), safe=string.punctuation + " ")[:255]}

    def set(self, status: Mapping[str, Any]) -> None:
        for key, (label, _) in GAUGES.items():
            if label:
                for name, value in status[key].items():
                    self._gauges[key].set(value, self._run | {label: name})
            elif status[key] is not None:
                self._gauges[key].set(status[key], self._run)
