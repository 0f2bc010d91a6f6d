"""Finds what is wrong with an environment, or with what the settings ask of it."""

import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from actors.envs.adapter import GymnasiumEnvs
from actors.envs.base import FRAME_SIZE, CaptionedEnvs, world_seeds
from actors.envs.environment import Environment
from actors.envs.registry import BUILT_IN, load_environment
from actors.user_code import UserCodeError
from ellm.errors import InputError
from ellm.prompts import run_templates
from ellm.settings import Settings
from llm_service.closed import Candidate
from llm_service.strategies import create_strategy
from llm_service.templates import TemplateError

EXAMPLES = 3
REPEATED_STEPS = 50

_BOTH = np.arange(2)
_NEEDS = {
    "factored": "a `vocabulary`, and the prompts `thing`, `material`, `build` and `need`",
    "open": "the prompt `open`",
    "closed": "the method `candidates`",
}


def check_fit(settings: Settings) -> None:
    """Whether the environment loads, and has what these settings need. Every run asks this."""
    with _blamed_on_environment():
        environment = load_environment(settings.env)
        offered, strategy = _strategies(environment, settings), settings.goals.strategy
        if settings.asks_llm and strategy not in offered:
            other = f", or set goals.strategy={offered[0]}" if offered else ""
            raise UserCodeError(f"for {strategy} goals, give it {_NEEDS[strategy]}{other}")
        if (task := settings.transfer.task) and task not in environment.tasks:
            raise UserCodeError(f"its tasks are {', '.join(environment.tasks)}, not {task}")
        envs = environment.batch(1, task)
        if settings.pays_for_goals and not settings.asks_llm and not envs.deeds:
            raise UserCodeError(f"method={settings.method} needs the environment's `deeds`")
        if settings.active_policy.goal_pointer and not envs.particulars:
            raise UserCodeError("policy.goal_pointer needs Housekeep's symbols; set it to false")
        if (
            settings.method in ("novelty", "uniform")
            and settings.pays_for_goals
            and settings.env.name not in BUILT_IN
        ):
            raise UserCodeError(
                f"method={settings.method} is for the built-in environments; see "
                f"method=everything, and bonus.name={settings.method}"
            )
        if settings.learner.epsilon_goals and all(each is None for each in envs.caption_actions):
            raise UserCodeError("learner.epsilon_goals needs `deeds` that name their actions")
        if settings.method == "oracle" and not task:
            envs.oracle(np.arange(0))
        if settings.learned_captions:
            envs.reset(np.arange(1), np.zeros(1, np.uint64))
            envs.pictures(np.arange(1), FRAME_SIZE)


def offered_tasks(settings: Settings) -> list[str]:
    with _blamed_on_environment():
        return list(load_environment(settings.env).tasks)


def check(settings: Settings, steps: int) -> dict[str, Any]:
    """Plays at random through the public interface. It loads no model."""
    check_fit(settings)
    with _blamed_on_environment():
        environment = load_environment(settings.env)
        envs = GymnasiumEnvs(environment, 2, pays=False)
        repeats = _repeats(envs)
        started = time.process_time()
        states, deeds, episodes = _play(envs, steps)
        seconds = time.process_time() - started
        prompts, goals = _questions(environment, settings, list(states))
    unlisted = [deed for deed in deeds if deed not in envs.deeds]
    if envs.deeds and unlisted:
        raise InputError(
            f"environment: caption_transition() gave {unlisted[0]!r}, which `deeds` lacks"
        )
    unpayable = [goal for goal in goals if envs.deeds and goal not in envs.deeds]
    doubts = {
        "the same seed and actions gave two different episodes": not repeats,
        "no transition had a caption, so random play would never be paid": not deeds,
        "a state's caption was empty": "" in states,
        f"no episode ended; each is cut off at max_steps={environment.max_steps:,}": not episodes,
        "no state had any candidate": prompts == 0,
        "most states had a caption of their own, and each costs a prompt": (
            settings.goals.strategy == "open" and 2 * len(states) > steps
        ),
        f"some candidates, such as {unpayable[:1]}, are not among `deeds`": bool(unpayable),
    }
    return {
        "environment": settings.env.name,
        "observation": _described(envs),
        "actions": envs.action_count,
        "strategies": _strategies(environment, settings),
        "steps": steps,
        "episodes": episodes,
        "steps_per_second": steps / seconds if seconds else None,
        "state_captions": len(states),
        "commonest_states": [caption for caption, _ in states.most_common(EXAMPLES)],
        "transition_captions": dict(deeds.most_common()),
        "prompts": prompts,
        "warnings": [doubt for doubt, holds in doubts.items() if holds],
    }


def _strategies(environment: Environment, settings: Settings) -> list[str]:
    templates = run_templates(settings)
    if "$verbs" in getattr(templates.get("open"), "text", "") and not environment.vocabulary:
        raise UserCodeError("the prompt 'open' uses $verbs, which needs a `vocabulary`")
    offers = {
        "factored": environment.vocabulary
        and {"thing", "material", "build", "need"} <= {*templates},
        "closed": type(environment).candidates is not Environment.candidates,
        "open": "open" in templates,
    }
    return [name for name, offered in offers.items() if offered]


def _repeats(envs: GymnasiumEnvs) -> bool:
    envs.reset(_BOTH, np.zeros(2, np.uint64))
    for action in np.random.default_rng(0).integers(envs.action_count, size=REPEATED_STEPS):
        first, second = envs.observe(_BOTH)
        if not np.array_equal(first, second, equal_nan=True):
            return False
        step = envs.step(_BOTH, np.full(2, action))
        if (step.terminated | step.truncated).any():
            break
    return True


def _play(envs: GymnasiumEnvs, steps: int) -> tuple[Counter[str], Counter[str], int]:
    rng, first = np.random.default_rng(0), _BOTH[:1]
    states, deeds, episodes = Counter[str](), Counter[str](), 0
    envs.reset(first, world_seeds(rng, 1))
    for _ in range(steps):
        envs.check_observation(0)
        if not np.isfinite(envs.observe(first)).all():
            raise UserCodeError("an observation has a number that is not finite")
        states.update(envs.captions_for_llm(first))
        step = envs.step(first, rng.integers(envs.action_count, size=1))
        deeds.update(filter(None, step.captions))
        if step.terminated[0] or step.truncated[0]:
            episodes += 1
            envs.reset(first, world_seeds(rng, 1))
    return states, deeds, episodes


def _questions(
    environment: Environment, settings: Settings, captions: list[str]
) -> tuple[int | None, list[str]]:
    """How many prompts these states need, and their candidate goals."""
    if not settings.asks_llm:
        return None, []
    goals: dict[str, None] = {}
    for caption in captions if settings.goals.strategy == "closed" else ():
        for each in environment.candidates(caption):
            if not isinstance(each, Candidate):
                raise UserCodeError(f"candidates() must give ellm.Candidate, not {each!r:.80}")
            goals[each.goal] = None
    strategy = create_strategy(settings.goals, run_templates(settings), environment)
    return len({query for each in captions for query in strategy.queries(each)}), list(goals)


def _described(envs: CaptionedEnvs) -> str:
    space = envs.observation_space
    if envs.history > 1:
        return f"{envs.history} grey frames of {space.shape[0]} by {space.shape[1]}"
    return f"{space.shape[0]} {'numbers' if space.dtype == np.float32 else 'symbols'}"


@contextmanager
def _blamed_on_environment() -> Iterator[None]:
    try:
        yield
    except (UserCodeError, TemplateError) as error:
        raise InputError(f"environment: {error}") from error
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(
            f"environment: {type(error).__name__}: {error} "
            f"(in {last.name}, {last.filename}, line {last.lineno})"
        ) from error
