"""Reads from a checkpoint which goals its agent can be given as orders."""

from collections.abc import Mapping
from typing import Any

from actors.goals.adaptive import AdaptiveGoals
from actors.goals.choice import adaptive_strategy
from actors.goals.sources import GoalSource


def known_goals(state: Mapping[str, Any], source: GoalSource) -> list[str]:
    """Returns the goals reached in training or, if none were counted, the goals given."""
    if isinstance(source, AdaptiveGoals) and source.known_goals():
        return list(source.known_goals())
    counts, given = _goal_counts(state), state["texts"]
    reached = [goal for goal in counts if any(counts[goal]["reached"])]
    return sorted(reached or {*given} & {*source.envs.deeds} or given)


def listed_goals(state: Mapping[str, Any], source: GoalSource) -> dict[str, str | None]:
    """Maps every goal and deed that a run lists, reached or not, to the goal it is played as.

    That is None for a deed which was never a goal, such as a denied or a harmful one.
    """
    envs, strategy = source.envs, adaptive_strategy(source.spec.goals)
    if strategy and isinstance(source, AdaptiveGoals) and source.known_goals():
        met = strategy.coordinator.describe(state["catalogue"])["captions"]
        deeds, known = [*envs.deeds, *(row["caption"] for row in met)], {*source.known_goals()}
        return {deed: deed if deed in known else None for deed in deeds}
    goals = {*_goal_counts(state), *known_goals(state, source)}
    listed: dict[str, str | None] = dict.fromkeys(envs.deeds)
    for alias, goal in envs.aliases.items():
        listed[alias] = goal if goal in goals else None
        listed[goal] = alias if alias in goals else listed.get(goal)
    return listed | {goal: goal for goal in sorted(goals)}


def _goal_counts(state: Mapping[str, Any]) -> dict[str, Any]:
    return state.get("monitor", {}).get("goals", {}).get("goals", {})
