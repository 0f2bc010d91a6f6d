"""Whether an environment has what the other settings need of it. Every run asks this first."""

from contextlib import ExitStack, closing

import numpy as np
from gymnasium.spaces import MultiDiscrete

from actors.envs.batched import FRAME_SIZE, BatchedEnv, colour_space
from actors.envs.environment import Environment
from actors.envs.grid_view import GridView
from actors.envs.registry import TASK, create_envs, load_environment
from actors.goals.sources import AllDeeds, LLMGoals
from actors.methods import METHOD
from ellm.config.parts import (
    blamed_on,
    offered_strategies,
    resolve_parts,
    run_strategy,
    run_templates,
)
from ellm.config.settings import Settings
from ellm_common.errors import UserCodeError
from llm_service.settings import STRATEGY
from reward_service.tables import TextTable


def check_fit(settings: Settings) -> Settings:
    """The settings, with their parts' options resolved."""
    settings = resolve_parts(settings)
    method, task = METHOD.load(settings.method), settings.transfer.task
    with blamed_on("environment"), ExitStack() as stack:
        environment = load_environment(settings.env)
        envs = stack.enter_context(closing(environment.batch(1, pays=False)))
        run_templates(settings)
        if task in TASK.built_in and task not in environment.tasks:
            raise UserCodeError(f"its tasks are {', '.join(environment.tasks)}, not {task}")
        if settings.active_policy.goal_pointer and not envs.hidden_symbols:
            raise UserCodeError("it cannot point out goals; set policy.goal_pointer=false")
        if settings.env.observation == "colour" and envs.observation_space != colour_space():
            raise UserCodeError("it has no colour frames; choose another env.observation")
        grid_view_in_use(settings.learner.grid, environment, envs)
        discover = settings.goals.discovered
        unaimed = all(each is None for each in envs.caption_actions)
        asked_to_aim = settings.learner.epsilon_goals not in (0, Settings().learner.epsilon_goals)
        if asked_to_aim and unaimed and not discover:
            raise UserCodeError("learner.epsilon_goals needs `deeds` that name their actions")
        if settings.pays_for_goals and issubclass(method.goals, AllDeeds):
            if not envs.deeds and not (discover and method.goals is AllDeeds):
                raise UserCodeError(f"method={settings.method} needs the environment's `deeds`")
            method.goals(envs, TextTable()).suggest(np.arange(0))
        if discover and settings.asks_llm and method.goals is not LLMGoals:
            raise UserCodeError("discover has a goal source of its own, so it takes no other")
        if discover and (names := environment.action_names) and len(names) != envs.action_count:
            raise UserCodeError(
                f"it has {envs.action_count} actions, but {len(names)} action_names"
            )
        if method.pays_attempts and not task and environment.attempt_settings is None:
            raise UserCodeError(
                f"method={settings.method} is for the built-in environments; see "
                f"method=everything, and bonus.name={settings.method}"
            )
        if settings.learned_captions:
            envs.reset(np.arange(1), np.zeros(1, np.uint64))
            envs.pictures(np.arange(1), FRAME_SIZE)
    with blamed_on(TASK.setting):
        if task:
            create_envs(settings.env, 1, task, settings.transfer.options).close()
    with blamed_on(
        "environment" if settings.goals.strategy in STRATEGY.built_in else STRATEGY.setting
    ):
        if settings.asks_llm and not (strategy := run_strategy(settings)).suits():
            other = "".join(
                f", or set goals.strategy={e}" for e in offered_strategies(settings)[:1]
            )
            advice = f"for {settings.goals.strategy} goals, give it {strategy.needs}{other}"
            if not other and not discover:
                advice = f"give it a `description`, for discovered goals; or {advice}"
            raise UserCodeError(advice)
    return settings


def grid_view_in_use(wanted: bool, environment: Environment, envs: BatchedEnv) -> GridView | None:
    """It refuses one that does not fit the observations or the actions."""
    space, view = envs.observation_space, environment.grid_view
    if not wanted or view is None or not isinstance(space, MultiDiscrete):
        return None
    if not isinstance(view, GridView):
        raise UserCodeError(f"its grid_view must be an ellm.GridView, not {view!r:.80}")
    view.check(space.nvec.tolist(), envs.action_count)
    return view
