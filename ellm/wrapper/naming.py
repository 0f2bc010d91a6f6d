"""Names a wrapped env, so that a report keeps the runs of different envs apart."""

from typing import Any

import gymnasium


def name_of(env: Any) -> str:
    """Returns the id or else the class of an env, or of the first env of a batch."""
    inner = env.unwrapped
    if isinstance(inner, gymnasium.Env):
        text = str(inner)
    elif type(inner).__name__ in ("SyncVectorEnv", "AsyncVectorEnv"):
        text = inner.call("__str__")[0]
    elif type(inner).__name__ in ("DummyVecEnv", "SubprocVecEnv"):
        text = inner.env_method("__str__", indices=0)[0]
    else:
        text = getattr(getattr(inner, "spec", None), "id", type(inner).__name__)
    return text.rstrip(">").rpartition("<")[2].removesuffix(" instance")
