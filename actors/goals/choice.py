"""Decides, from a run's method and strategy, which classes provide its goals."""

from dataclasses import replace
from typing import Any

from actors.envs.description import EnvDescription
from actors.goals.adaptive import AdaptiveGoals, AdaptiveStrategy, Coordinator
from actors.goals.methods import METHOD
from actors.goals.sources import AllDeeds, GoalSource, LLMGoals, ShuffledGoals, Subgoals
from actors.goals.spec import GoalSpec
from llm_service.settings import STRATEGY, GoalSettings


def adaptive_strategy(settings: GoalSettings) -> type[AdaptiveStrategy] | None:
    """Returns the class of `goals.strategy`, if it learns its goals from play."""
    strategy = STRATEGY.load(settings.strategy)
    return strategy if issubclass(strategy, AdaptiveStrategy) else None


def source_class(spec: GoalSpec) -> type[GoalSource]:
    """Returns the class of each actor's goal source."""
    if spec.task:
        named: type[GoalSource] = LLMGoals if spec.llm else Subgoals
    else:
        named = METHOD.load(spec.method).goals or GoalSource
    strategy = adaptive_strategy(spec.goals)
    # The control needs the strategy too, to find the deeds of an environment that lists none.
    finds_deeds = named is AllDeeds and not spec.description.deeds
    if strategy and (named in (LLMGoals, ShuffledGoals) or finds_deeds):
        return strategy.source
    if issubclass(named, LLMGoals) and not spec.llm:  # as in `ellm check`
        return GoalSource
    return named


def create_coordinator(spec: GoalSpec) -> Coordinator | None:
    """Returns the one that the goal sources need, if any, with the spec's `catalogue` in it."""
    strategy = adaptive_strategy(spec.goals)
    if not (strategy and issubclass(source_class(spec), AdaptiveGoals)):
        return None
    coordinator = strategy.coordinator(spec)
    if spec.catalogue:
        coordinator.restore(spec.catalogue)
    return coordinator


def stored_broadcast(spec: GoalSpec) -> Any:
    """Returns what an adaptive strategy's sources go by, if the spec's `catalogue` is final."""
    coordinator = STRATEGY.load(spec.goals.strategy).coordinator(replace(spec, llm=None))
    coordinator.restore(spec.catalogue)
    return coordinator.broadcast


def flag_actions(settings: GoalSettings, env: EnvDescription) -> list[int | None]:
    """Returns the action behind each of the flags that describe a goal to a policy."""
    if env.has_commands:  # its actions have no numbers, so its commands are marked instead
        return []
    return (adaptive_strategy(settings) or AdaptiveStrategy).flag_actions(env)
