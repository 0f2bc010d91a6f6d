"""ELLM: pretrain an RL agent on goals that a language model suggests.

Importing this package registers `ellm/Crafter-v0` and `ellm/Housekeep-v0` with Gymnasium. It does
not load torch or Ray.
"""

# ruff: noqa: E402
from ellm.shadowing import check_imports

check_imports()

import gymnasium

from actors.envs.environment import Environment, State
from ellm.api import (
    check_environment,
    evaluate,
    goal_quality,
    inspect_threshold,
    pretrain,
    resume,
    suggest_goals,
    transfer,
    warm_cache,
)
from ellm.captioner.api import collect_labels, evaluate_captioner, train_captioner
from ellm.config import load_settings
from ellm.errors import InputError, RunError
from ellm.goal_cache import cache_stats, export_cache, import_cache
from ellm.housekeep.api import fetch_housekeep, housekeep_accuracy
from ellm.reports.api import report
from ellm.run_folder import Run
from ellm.scoring import score
from ellm.settings import Settings
from ellm.sweeps.api import plan_sweep, sweep
from ellm.watch.reading import status
from llm_service.closed import Candidate
from llm_service.factored import Vocabulary

__version__ = "0.1.0"
__all__ = [
    "Candidate",
    "Environment",
    "InputError",
    "Run",
    "RunError",
    "Settings",
    "State",
    "Vocabulary",
    "cache_stats",
    "check_environment",
    "collect_labels",
    "evaluate",
    "evaluate_captioner",
    "export_cache",
    "fetch_housekeep",
    "goal_quality",
    "housekeep_accuracy",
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
    "train_captioner",
    "transfer",
    "warm_cache",
]

gymnasium.register(
    "ellm/Crafter-v0",
    entry_point="actors.envs.crafter.gymnasium:CrafterEnv",
    vector_entry_point="actors.envs.crafter.gymnasium:CrafterVectorEnv",
)
gymnasium.register("ellm/Housekeep-v0", entry_point="actors.envs.housekeep.gymnasium:HousekeepEnv")
