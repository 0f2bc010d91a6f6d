"""The defaults for an environment that nobody has tuned."""

from typing import Any

from actors.envs.description import EnvDescription
from actors.envs.families import family_name, load_family
from ellm.config.settings import Settings

SHORT = 200_000
"""A run of fewer steps has fewer envs and smaller batches."""
BATCH = 128
LEAST_UPDATES = 4000
LEAST_REPLAYS, MOST_REPLAYS = 4, 32
TEXT_REPLAY_SIZE = 100_000


def untuned_defaults(settings: Settings, env: EnvDescription, named: set[str]) -> dict[str, Any]:
    """Returns those of its length and of its family, given the keys that the user has `named`."""
    family = load_family(family_name(env.packages))
    defaults = _by_length(settings.steps, env) | dict(family.defaults)
    has_bonus = settings.method_bonus or any(key.startswith("bonus.") for key in named)
    if settings.reward.game_weight and settings.pays_for_goals and not has_bonus:
        defaults |= family.sparse_defaults
    return defaults


def _by_length(steps: int, env: EnvDescription) -> dict[str, Any]:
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
    return defaults
