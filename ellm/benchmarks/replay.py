"""The bytes that a step takes in a full replay, with its links, priorities and texts."""

from ellm.benchmarks.experience import full_memory, record
from ellm.benchmarks.meters import with_bytes
from ellm.config.loading import merge_settings
from ellm.config.settings import Settings
from ellm.run.services import rollout_services

SIZE = 50_000


def replay_bytes(settings: Settings) -> dict[str, float]:
    return {kind: _per_step(settings, kind) for kind in ("symbols", "pixels")}


def _per_step(settings: Settings, observation: str) -> float:
    settings = merge_settings(settings, overrides={"env.observation": observation, "serial": True})
    with rollout_services(settings) as services:
        fragments = record(services.spec, settings.learner)
        full_memory(services.spec, settings.learner, fragments, SIZE)  # compiles what it needs
        _, held = with_bytes(lambda: full_memory(services.spec, settings.learner, fragments, SIZE))
        return held / SIZE
