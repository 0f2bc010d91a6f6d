"""Derives a downstream run from a pretrained one."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from actors.methods import METHOD
from ellm.config.loading import (
    changed_keys,
    flat_settings,
    keys_with,
    load_settings,
    name_typed_hosts,
    values_of,
)
from ellm.config.parts import blamed_on
from ellm.config.settings import Settings
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from ellm_common.settings import Role

if TYPE_CHECKING:
    from learner.dqn.frozen import FrozenPolicy

DEFAULTS = {"steps": 300_000, "learner.epsilon_fraction": 0.8}
"""With one reward in an episode at most, a new agent needs its guide for most of the run."""
MODE_DEFAULTS: dict[str, dict[str, float]] = {
    "finetune": {"learner.lr": 2e-5, "learner.epsilon_initial": 0.5},
    "instructed": {"learner.epsilon_initial": 0.1},
}

# By the start of their keys: the settings that a downstream run takes from the pretrained one,
_INHERITED = (
    *("method", "seed", "env.", "reward.", "captioner."),
    *("policy.", "learner.", "actors.", "eval."),
)
# those too if it goes on asking the LLM,
_ASKING = ("goals.", "llm.", "cache.")
# and those that it cannot change, since that run's network depends on them.
_FIXED_FOR_ALL = ("method", "env.name", "transfer.task", "transfer.mode", "transfer.source")
_INPUTS = (*_FIXED_FOR_ALL, *keys_with(Role.INPUT), "policy.", "reward.encoder")
_NETWORK = (
    *_INPUTS,
    *("learner.width", "learner.text_width", "learner.tile", "learner.orders"),
    *("learner.blocks", "learner.grid", "learner.network", "learner.options"),
)
_FIXED = {
    "scratch": _FIXED_FOR_ALL,
    "guided": _INPUTS,
    "finetune": _NETWORK,
    "instructed": _NETWORK,
}


def downstream_settings(
    source: Settings, task: str, mode: str, overrides: Mapping[str, Any]
) -> Settings:
    if source.transfer.task:
        raise InputError("this is a downstream run itself; transfer from the pretrained one")
    inherited = values_of(source, _INHERITED)
    given = source.env.downstream | {"transfer.task": task or "", "transfer.mode": mode or ""}
    if source.goals.discovered:  # it shapes the policy's input, and needs no judge now
        inherited |= {"goals.strategy": "discover", "reward.matcher": "cosine"}
        inherited |= {"goals.max_goals": source.goals.max_goals, "reward.options": {}}
    base = load_settings(inherited | DEFAULTS, overrides=given)
    with blamed_on("transfer"):
        asks_llm, learns = base.asks_llm, METHOD.load(source.method).learns
    if asks_llm or base.reward.matcher == "judge":
        base = load_settings(base, overrides=values_of(source, _ASKING))
    mode = str(base.transfer.mode)
    if not learns and mode != "scratch":
        raise InputError(
            f"method={source.method} learns nothing, so it has no agent for --mode {mode}"
        )
    if mode == "instructed" and not source.active_policy.sees_goals:
        raise InputError("this agent was trained without seeing goals, so it cannot be instructed")
    settings = load_settings(base, overrides=MODE_DEFAULTS.get(mode, {}) | flat_settings(overrides))
    name_typed_hosts(overrides)
    fixed = (*_FIXED[mode], *source.env.downstream)
    if changed := [key for key in changed_keys(settings, base) if key.startswith(fixed)]:
        raise InputError("\n".join(f"{key}: is fixed for --mode {mode}" for key in changed))
    return settings


def with_agent(settings: Settings, source: RunFolder) -> "tuple[Settings, FrozenPolicy | None]":
    """The pretrained agent, if the mode uses it, and settings that name it."""
    if settings.transfer.mode == "scratch":
        return settings, None
    from ellm.agent.agent import stored_weights
    from ellm.agent.compatibility import as_trained
    from learner.dqn.frozen import FrozenPolicy

    agent = FrozenPolicy.from_checkpoint(stored_weights(source))
    settings = as_trained(settings, agent)
    weights = b"".join(agent.weights[name].tobytes() for name in sorted(agent.weights))
    digest = hashlib.sha256(weights).hexdigest()[:16]
    return load_settings(settings, overrides={"transfer.source": digest}), agent
