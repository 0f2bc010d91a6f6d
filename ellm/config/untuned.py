"""The defaults for an environment that nobody has tuned."""

from typing import Any

from actors.envs.description import EnvDescription
from actors.envs.families import family_name, load_family

SHORT = 200_000
"""A run of fewer steps has fewer envs and smaller batches."""
BATCH = 128
LEAST_UPDATES = 4000
LEAST_REPLAYS, MOST_REPLAYS = 4, 32
TEXT_REPLAY_SIZE = 100_000


def untuned_defaults(steps: int, env: EnvDescription) -> dict[str, Any]:
    """Lets a short run, as of a slow simulator, start sooner and learn more from each step."""
    defaults: dict[str, Any] = {}
    if env.has_commands:  # its states are large, and so are its updates
        defaults |= {"learner.replay_size": TEXT_REPLAY_SIZE, "learner.batch_size": BATCH}
        defaults |= {"actors.envs": 16}
    if steps < SHORT:
        defaults |= {"actors.envs": 16, "learner.batch_size": BATCH}
        defaults["learner.learning_starts"] = min(5000, steps // 20)
    if steps < SHORT and len(env.observation_space.shape) == 1:  # an image costs too much for that
        replays = min(max(LEAST_UPDATES * BATCH // steps, LEAST_REPLAYS), MOST_REPLAYS)
        defaults["learner.samples_per_insert"] = replays
    return defaults | dict(load_family(family_name(env.packages)).defaults)
