"""ELLM: pretrain an RL agent on goals that a language model suggests.

Importing this package registers `ellm/Crafter-v0` with Gymnasium. It does not load torch or Ray.
"""

import gymnasium

from ellm.api import (
    evaluate,
    goal_quality,
    inspect_threshold,
    pretrain,
    resume,
    suggest_goals,
    transfer,
    warm_cache,
)
from ellm.config import load_settings
from ellm.errors import InputError, RunError
from ellm.goal_cache import cache_stats, export_cache, import_cache
from ellm.reports.api import report
from ellm.run_folder import Run
from ellm.scoring import score
from ellm.settings import Settings
from ellm.sweeps.api import plan_sweep, sweep
from ellm.watch.reading import status

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Run",
    "RunError",
    "Settings",
    "cache_stats",
    "evaluate",
    "export_cache",
    "goal_quality",
    "import_cache",
    "inspect_threshold",
    "load_settings",
    "plan_sweep",
    "pretrain",
    "report",
    "resume",
    "score",
    "status",
    "suggest_goals",
    "sweep",
    "transfer",
    "warm_cache",
]

gymnasium.register(
    "ellm/Crafter-v0",
    entry_point="actors.envs.crafter.gymnasium:CrafterEnv",
    vector_entry_point="actors.envs.crafter.gymnasium:CrafterVectorEnv",
)
