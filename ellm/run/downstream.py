"""Derives a downstream run from a pretrained one."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from actors.goals.choice import adaptive_strategy
from actors.goals.methods import METHOD
from ellm.config.fields import Carried, changed_keys, keys_with, values_of
from ellm.config.loading import merge_settings, name_typed_hosts
from ellm.config.parts import blamed_on
from ellm.config.settings import Settings
from ellm.extensions import extension
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from ellm_common.settings import Role

if TYPE_CHECKING:
    from learner.dqn.frozen import FrozenPolicy

DEFAULTS = {"steps": 300_000, "learner.epsilon_fraction": 0.8}
"""The defaults of a downstream run. With sparse reward, it needs its guide for most of it."""
FINETUNING_RATE = 0.32
"""Fine-tuning takes this share of pretraining's learning rate, as the paper's 2e-5 of 6.25e-5."""

_FIXED = {
    "scratch": keys_with(Role.IDENTITY),
    "guided": keys_with(Role.IDENTITY, Role.INPUT),
    "finetune": keys_with(Role.IDENTITY, Role.INPUT, Role.NETWORK),
    "instructed": keys_with(Role.IDENTITY, Role.INPUT, Role.NETWORK),
}
"""For each mode, the settings that a downstream run cannot change."""


def downstream_settings(
    source: Settings, task: str, mode: str, overrides: Mapping[str, Any]
) -> Settings:
    """Returns the settings of a run that learns `task`, from those of the pretrained run."""
    if source.transfer.task:
        raise InputError("this is a downstream run itself; transfer from the pretrained one")
    inherited = values_of(source, keys_with(Role.INHERITED))
    required = extension(source.env.name, "settings:DOWNSTREAM", {})
    given = required | {"transfer.task": task or "", "transfer.mode": mode or ""}
    if adaptive_strategy(source.goals):  # it shapes the policy's input, and needs no judge now
        inherited |= values_of(source, ("goals.strategy", "goals.options", "goals.max_goals"))
        inherited |= {"reward.matcher": "cosine", "reward.options": {}}
    base = merge_settings(Carried(inherited | DEFAULTS), overrides=given)
    with blamed_on("transfer"):
        asks_llm, learns = base.asks_llm, METHOD.load(source.method).learns
    if asks_llm or base.reward.matcher == "judge":
        base = merge_settings(base, overrides=values_of(source, keys_with(Role.ASKING)))
    mode = str(base.transfer.mode)
    if not learns and mode != "scratch":
        raise InputError(
            f"method={source.method} learns nothing, so it has no agent for --mode {mode}"
        )
    if mode == "instructed" and not source.active_policy.sees_goals:
        raise InputError("this agent was trained without seeing goals, so it cannot be instructed")
    base = merge_settings(base, overrides=_mode_defaults(mode, source))
    settings = merge_settings(base, overrides=overrides)
    name_typed_hosts(overrides)
    changed = [key for key in changed_keys(settings, base) if key in (*_FIXED[mode], *required)]
    if changed:
        raise InputError("\n".join(f"{key}: is fixed for --mode {mode}" for key in changed))
    return settings


def _mode_defaults(mode: str, source: Settings) -> dict[str, float]:
    if mode == "finetune":
        return {"learner.lr": FINETUNING_RATE * source.learner.lr, "learner.epsilon_initial": 0.5}
    return {"learner.epsilon_initial": 0.1} if mode == "instructed" else {}


def with_agent(settings: Settings, source: RunFolder) -> "tuple[Settings, FrozenPolicy | None]":
    """Loads the pretrained agent, if the mode uses it, and returns settings that name it too."""
    if settings.transfer.mode == "scratch":
        return settings, None
    from ellm.agent.compatibility import as_trained
    from ellm.agent.weights import stored_weights
    from learner.dqn.frozen import FrozenPolicy

    agent = FrozenPolicy.from_checkpoint(stored_weights(source))
    settings = as_trained(settings, agent)
    weights = b"".join(agent.weights[name].tobytes() for name in sorted(agent.weights))
    digest = hashlib.sha256(weights).hexdigest()[:16]
    return merge_settings(settings, overrides={"transfer.source": digest}), agent
