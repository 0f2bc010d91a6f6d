"""How the learner and its actors fail."""

from ellm_common.errors import RunError


class ActorsDownError(RunError):
    """No rollout actor has worked for too long."""


class LearnerLostError(RuntimeError):
    """The learner's process or node has died, and the replay with it."""
