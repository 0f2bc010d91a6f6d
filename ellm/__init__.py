"""ELLM: pretrain an RL agent on goals that a language model suggests.

Importing this package registers its environments with Gymnasium. It does not load torch or Ray.
"""

# ruff: noqa: E402, F401
from ellm.shadowing import check_imports

check_imports()

import pkgutil
from typing import TYPE_CHECKING, Any

from actors.envs.batched import BatchedEnv, Transitions
from actors.envs.environment import Environment
from actors.envs.grid_view import GridView
from actors.envs.states import State
from actors.envs.task import Task, TaskStep
from actors.goals.adaptive import AdaptiveGoals, AdaptiveStrategy, Coordinator
from actors.goals.explorer import Explorer
from actors.goals.methods import Method, Step
from actors.goals.sources import AllDeeds, GoalSource, LLMGoals, OracleGoals
from ellm.analysis.reports.api import report
from ellm.api import (
    check_environment,
    discoveries,
    doctor,
    evaluate,
    goal_quality,
    inspect_threshold,
    metrics,
    pretrain,
    resume,
    suggest_goals,
    transfer,
    warm_cache,
)
from ellm.captioner.api import evaluate_captioner, train_captioner
from ellm.config.parts import load_settings
from ellm.config.settings import Settings
from ellm.envs.crafter.labels import collect_labels
from ellm.envs.crafter.scoring import score
from ellm.envs.housekeep.api import fetch_housekeep, housekeep_accuracy
from ellm.monitoring.status import status
from ellm.play.api import export_agent, load_agent, play_agent, record_dataset
from ellm.preview.api import preview
from ellm.store.goal_cache import cache_stats, export_cache, import_cache
from ellm.store.run_folder import Run
from ellm.sweeps.api import plan_sweep, sweep
from ellm.sweeps.comparison import Comparison, compare
from ellm.version import __version__
from ellm.wrapper.api import wrap
from ellm_common.errors import InputError, RunError
from ellm_common.settings import Options
from llm_service.backends.base import Backend
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.parsing import Reply
from llm_service.queries import Choice, Completion, YesNo
from llm_service.strategies.base import Strategy
from llm_service.strategies.closed import Candidate
from llm_service.strategies.factored import Vocabulary
from reward_service.matchers import Matcher

if TYPE_CHECKING:
    from ellm.agent.agent import Agent
    from learner.bonuses.base import Bonus, Trajectories
    from learner.dqn.network import Network, NetworkSpec

_WITH_TORCH = {
    "Agent": "ellm.agent.agent",
    **dict.fromkeys(["Bonus", "Trajectories"], "learner.bonuses.base"),
    **dict.fromkeys(["Network", "NetworkSpec"], "learner.dqn.network"),
}
__all__ = [
    *("wrap", "preview", "compare", "Comparison"),
    *("AdaptiveStrategy", "AdaptiveGoals", "Coordinator", "Explorer"),
    *("pretrain", "resume", "evaluate", "transfer", "sweep", "plan_sweep", "status", "Run"),
    *("load_settings", "Settings", "InputError", "RunError", "check_environment", "report"),
    *("suggest_goals", "discoveries", "goal_quality", "inspect_threshold", "score", "doctor"),
    *("load_agent", "Agent", "play_agent", "export_agent", "record_dataset", "metrics"),
    *("cache_stats", "export_cache", "import_cache", "warm_cache"),
    *("collect_labels", "train_captioner", "evaluate_captioner"),
    *("fetch_housekeep", "housekeep_accuracy"),
    # The parts, and what their methods take and give
    *("Options", "Environment", "State", "BatchedEnv", "Transitions", "Task", "TaskStep"),
    *("Method", "Step", "GoalSource", "LLMGoals", "AllDeeds", "OracleGoals", "Matcher"),
    *("Strategy", "Candidate", "Vocabulary", "Choice", "YesNo", "Completion"),
    *("Backend", "Reply", "LLMError", "LLMRefusedError"),
    *("Bonus", "Trajectories", "Network", "NetworkSpec", "GridView"),
]


def __getattr__(name: str) -> Any:
    if name not in _WITH_TORCH:
        raise AttributeError(f"module 'ellm' has no attribute {name!r}")
    return pkgutil.resolve_name(f"{_WITH_TORCH[name]}:{name}")
