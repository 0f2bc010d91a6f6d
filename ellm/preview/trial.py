"""Tries one reward on some recorded episodes, as a run would pay them."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from actors.envs.description import DescribedEnvs, EnvDescription
from actors.goals.adaptive import AdaptiveGoals, Coordinator
from actors.goals.choice import create_coordinator
from actors.goals.core import GoalCore
from actors.goals.discover.options import idle_grades
from actors.goals.spec import GoalSpec
from ellm.config.fields import value_of
from ellm.config.settings import Settings
from ellm.preview.loops import paying_loops
from ellm.preview.plays import Play
from ellm.run.local_services import local_models
from ellm.run.models import goal_fields

NOTE_STEPS = 512
LONG_RUN = 10**9
"""The coordinator is told of so many steps, so that its whole budget is free."""
_ONLY = np.arange(1)


class _Recorded(DescribedEnvs):
    state = ""

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        return [self.state] * len(indices)


def try_reward(
    settings: Settings, env: EnvDescription, plays: list[Play], seconds: float
) -> dict[str, Any]:
    """Pays the episodes. Once the LLM has loaded, it is asked for about so many `seconds`."""
    with local_models(settings, served=False) as models:
        spec = GoalSpec(**goal_fields(settings, models, env))
        coordinator, rows, warning = create_coordinator(spec), [], None
        if coordinator:
            _show(coordinator, GoalCore(spec, _Recorded(env, 1)), plays)
            is_whole = _consult(coordinator, seconds)
            spec = replace(spec, catalogue=coordinator.export())
            rows, warning = (
                coordinator.describe(spec.catalogue or {})["captions"],
                coordinator.fault,
            )
        core, rewards, deadline = GoalCore(spec, _Recorded(env, 1)), [], None
        for play in plays:
            rewards.append(_pay(core, play))
            deadline = deadline or time.monotonic() + seconds
            if not coordinator:
                is_whole = len(rewards) == len(plays)
                if time.monotonic() > deadline:
                    break
    grades = value_of(settings, "goals.grades")
    return {
        "model": settings.llm.model if settings.asks_llm else None,
        "steps": sum(map(len, rewards)),
        "is_whole": is_whole,
        "warning": warning or idle_grades(grades, [each["caption"] for each in rows]),
        "captions": _with_totals(rows, plays, rewards),
        "loops": paying_loops(plays, rewards),
    }


def _show(coordinator: Coordinator, core: GoalCore, plays: list[Play]) -> None:
    """Gives the coordinator the notes that an actor would have taken of the episodes."""
    assert isinstance(core.source, AdaptiveGoals)
    steps = 0
    for play in plays:
        steps += len(_pay(core, play))
        if steps >= NOTE_STEPS or play is plays[-1]:
            coordinator.add(core.source.take_notes())
            steps = 0


def _consult(coordinator: Coordinator, seconds: float) -> bool:
    """Has the coordinator ask its questions. Returns whether there was time for them all."""
    deadline, first = None, coordinator.broadcast
    while not coordinator.is_finished and time.monotonic() < (deadline or float("inf")):
        before = coordinator.broadcast
        coordinator.finish(LONG_RUN)
        if not deadline and first is not before is not coordinator.broadcast:  # its first answers
            deadline = time.monotonic() + seconds
    return coordinator.is_finished


def _pay(core: GoalCore, play: Play) -> list[float]:
    envs, rewards = core.envs, []
    assert isinstance(envs, _Recorded)
    core.start_episodes([0])
    for moment in play:
        envs.state = moment.state
        episodes = core.await_goals(_ONLY)
        envs.state = moment.after
        [payment] = core.pay(episodes, [None], [moment.caption], [moment is play[-1]])
        rewards.append(float(payment.reward))
    return rewards


def _with_totals(
    rows: list[dict[str, Any]], plays: list[Play], rewards: list[list[float]]
) -> list[dict[str, Any]]:
    """Returns a row for each caption met, commonest first, with what it earned in all."""
    earned: defaultdict[str, list[float]] = defaultdict(list)
    for play, paid in zip(plays, rewards, strict=False):
        for moment, reward in zip(play, paid, strict=True):
            earned[" ".join(moment.caption.split())].append(reward)
    earned.pop("", None)
    graded = {each["caption"]: each for each in rows}
    return [
        {"caption": caption, "reward": round(max(each) if max(each) > 0 else min(each), 3)}
        | graded.get(caption, {})
        | {"count": len(each), "paid": sum(e > 0 for e in each), "total": round(sum(each), 3)}
        for caption, each in sorted(earned.items(), key=lambda pair: -len(pair[1]))
    ]
