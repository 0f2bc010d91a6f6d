"""`ellm check`: plays an environment at random, and tries each part that is the user's own."""

import difflib
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

import numpy as np

from actors.envs.batched import BatchedEnv
from actors.envs.environment import Environment
from actors.envs.random_play import random_play
from actors.envs.registry import load_environment
from actors.envs.settings import ENVIRONMENT
from actors.envs.survey import Survey
from actors.goals.adaptive import AdaptiveStrategy
from actors.goals.rewards import may_repeat
from ellm.analysis.grid_moves import doubtful_moves
from ellm.config.parts import blamed_on, offered_strategies, own_parts, run_strategy
from ellm.config.settings import Settings
from ellm.run.fit import check_fit
from ellm_common.errors import UserCodeError
from ellm_common.parts import import_name
from learner.grids import view_in_use
from llm_service.queries import Choice, Goals, Query
from llm_service.settings import STRATEGY
from llm_service.strategies.base import Strategy
from llm_service.strategies.closed import Closed

EXAMPLES = 3
REPEATED_STEPS = 50


def check(settings: Settings, steps: int) -> dict[str, Any]:
    """Plays `steps` random steps, tries the user's parts, and returns figures and warnings.

    It loads no model, unless a matcher or a backend of the user's does.
    """
    settings = check_fit(settings, is_new=True)
    with blamed_on("environment"), ExitStack() as stack:
        environment = load_environment(settings.env)
        offered = offered_strategies(settings)
        repeats = all(map(np.array_equal, _observations(environment), _observations(environment)))
        envs = stack.enter_context(closing(environment.batch(1, pays=False)))
        started = time.process_time()
        states, deeds, episodes, within = _play(envs, steps)
        seconds = time.process_time() - started
        view = view_in_use(settings.learner, environment, envs.observation_space)
        eager = settings.learner.model_copy(update={"grid": True, "tile_grid": True})
        has_use = view_in_use(eager, environment, envs.observation_space)
        is_unread = environment.grid_view and not has_use and settings.env.observation == "symbols"
        astray = doubtful_moves(envs, view) if view else []
        unlisted = [deed for deed in deeds if deed not in envs.deeds] if envs.deeds else []
        if unlisted:
            raise UserCodeError(f"caption_transition() gave {unlisted[0]!r}, which `deeds` lacks")
    queries, unpayable, per_state = None, [], False
    if settings.asks_llm:
        with blamed_on(STRATEGY.setting):
            strategy = run_strategy(settings)
            queries = _try_strategy(strategy, list(states))
            per_state = strategy.asks_per_state
            if isinstance(strategy, AdaptiveStrategy):  # its questions depend on play
                queries = None
            if isinstance(strategy, Closed) and envs.deeds:
                goals = (each.goal for state in states for each in strategy.candidates(state))
                unpayable = [goal for goal in goals if goal not in envs.deeds]
    own = own_parts(settings)
    if own.keys() - {ENVIRONMENT, STRATEGY}:
        from ellm.analysis.trials import try_parts

        try_parts(settings, list(deeds), queries or [])
    doubts = {
        "the same seed and actions gave two different episodes": not repeats,
        "no transition had a caption, so random play would never be paid": (
            settings.pays_for_goals and not deeds
        ),
        "an observation was outside its own space, in a way that does no harm": not within,
        "a state's caption was empty": "" in states,
        f"no episode ended; a Gymnasium env has max_steps={environment.max_steps:,}": not episodes,
        "no state had any candidate": queries == [],
        "most states had a caption of their own, and each costs a prompt": (
            per_state and 2 * len(queries or ()) > steps
        ),
        f"some candidates, such as {unpayable[:1]}, are not among `deeds`": bool(unpayable),
        f"the moves {astray} do not shift the view as grid_view says": bool(astray),
        "grid_view is not used: it needs symbols, or a `picture` and images from 32 by 32": bool(
            is_unread
        ),
    }
    for pattern in settings.reward.once if envs.deeds else ():
        idle = all(may_repeat(deed, (pattern,)) for deed in envs.deeds)
        doubts[f"{pattern!r} in reward.once matches none of `deeds`"] = idle
    for kind, name in own.items():
        doubts |= dict.fromkeys(_misspellings(kind.load(name), import_name(kind.base)), True)
    return {
        "environment": settings.env.name,
        "observation": _described(envs),
        "actions": None if envs.has_commands else envs.action_count,
        "fields": _fields(settings.env.survey),
        "strategies": offered,
        "parts": {kind.setting: name for kind, name in own.items()},
        "steps": steps,
        "episodes": episodes,
        "steps_per_second": steps / seconds if seconds else None,
        "state_captions": len(states),
        "commonest_states": [caption for caption, _ in states.most_common(EXAMPLES)],
        "transition_captions": dict(deeds.most_common()),
        "prompts": None if queries is None else len(queries),
        "warnings": [doubt for doubt, holds in doubts.items() if holds],
    }


def _fields(survey: Survey | None) -> list[dict[str, Any]]:
    """Describes each field that the default captioners have used or left."""
    if survey and survey.family:
        kind = f"read by the captioners for {survey.family}"
        return [{"name": "observation", "kind": kind, "left": None}]
    return [e.model_dump(include={"name", "kind", "left"}) for e in survey.fields] if survey else []


def _try_strategy(strategy: Strategy, captions: list[str]) -> list[Query]:
    """Runs a strategy as if the LLM had no preference, and returns its distinct queries."""
    answers: dict[Query, Goals] = {}
    for caption in captions:
        for query in strategy.queries(caption):
            if not isinstance(query, Query):
                raise UserCodeError(
                    f"queries() must give Choice, YesNo or Completion: {query!r:.80}"
                )
            answers[query] = (
                query.read([0] * len(query.continuations)) if isinstance(query, Choice) else ()
            )
        goals = strategy.goals(caption, answers)
        if isinstance(goals, str) or not all(isinstance(goal, str) for goal in goals):
            raise UserCodeError("goals() must give a str for each goal")
    return list(answers)


def _misspellings(part: type, base: type) -> Iterator[str]:
    """Yields a warning for each method whose name is a near miss of one in the interface."""
    inherited = [name for name in vars(base) if getattr(part, name) is getattr(base, name)]
    for name, value in vars(part).items():
        near = difflib.get_close_matches(name, inherited, 1, 0.85)
        if near and callable(value) and name[0].islower() and not hasattr(base, name):
            yield f"{part.__name__}.{name} is not in the interface; did you mean {near[0]}?"


def _observations(environment: Environment) -> list[np.ndarray]:
    seen: list[np.ndarray] = []
    with closing(environment.batch(1, pays=False)) as envs:
        play = random_play(envs, lambda each: seen.append(envs.observe(each).copy()))
        list(islice(play, REPEATED_STEPS))
    return seen


def _play(envs: BatchedEnv, steps: int) -> tuple[Counter[str], Counter[str], int, bool]:
    states, deeds, episodes = Counter[str](), Counter[str](), 0

    within: set[bool] = set()

    def look(indices: np.ndarray) -> None:
        within.add(envs.check_observation(0))
        states.update(envs.captions_for_llm(indices))

    for step in islice(random_play(envs, look), steps):
        deeds.update(filter(None, step.captions))
        episodes += bool(step.terminated[0] or step.truncated[0])
    return states, deeds, episodes, all(within)


def _described(envs: BatchedEnv) -> str:
    space = envs.observation_space
    if envs.has_commands:
        return "text"
    if envs.history > 1:
        return f"{envs.history} grey frames of {space.shape[0]} by {space.shape[1]}"
    if len(space.shape) == 3:
        return f"a colour frame of {space.shape[0]} by {space.shape[1]}"
    count, kind = space.shape[0], "number" if space.dtype == np.float32 else "symbol"
    return f"{count} {kind}{'s' * (count != 1)}"
