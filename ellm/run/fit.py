"""Whether an environment has what the other settings need of it. Every run asks this first."""

from contextlib import closing

import numpy as np

from actors.envs.batched import FRAME_SIZE, BatchedEnv, colour_space
from actors.envs.description import EnvDescription
from actors.envs.environment import Environment
from actors.envs.registry import create_envs, load_environment
from actors.envs.settings import TASK, is_gymnasium_id
from actors.envs.surveying import take_survey
from actors.goals.adaptive import AdaptiveStrategy
from actors.goals.choice import adaptive_strategy, flag_actions
from actors.goals.methods import METHOD
from actors.goals.sources import AllDeeds, LLMGoals, OracleGoals, ShuffledGoals
from ellm.config.parts import (
    blamed_on,
    offered_strategies,
    resolve_parts,
    run_strategy,
    run_templates,
)
from ellm.config.settings import Settings
from ellm_common.errors import UserCodeError
from learner.grids import view_in_use
from llm_service.settings import STRATEGY
from llm_service.strategies.base import Strategy


def check_fit(settings: Settings, *, is_new: bool = False) -> Settings:
    """Returns the settings with their parts' options resolved, unless something does not fit.

    A new run is also refused for a setting that this environment would leave without an effect.
    """
    settings = resolve_parts(settings)
    task = settings.transfer.task
    with blamed_on("environment"):
        environment = load_environment(settings.env)
        with closing(environment.batch(1, pays=False)) as envs:
            _check_envs(settings, environment, envs)
            description = EnvDescription.of(envs)
        has_colour = len(description.observation_space.shape) == 3
        if is_new and settings.learner.tile and not (has_colour or task):
            raise UserCodeError("learner.tile applies only to colour images, and it has none")
    with blamed_on(TASK.setting):
        if task:
            create_envs(settings.env, 1, task, settings.transfer.options).close()
    check_goals_fit(settings, description)
    if environment.captions_fields and not task and (is_new or not settings.env.survey):
        return _surveyed(settings)
    return settings


def _surveyed(settings: Settings) -> Settings:
    """Returns the settings with a new survey of the fields, if the run has a use for captions."""
    env = settings.env.model_copy(update={"survey": None})
    if settings.embeds_text:
        with blamed_on("environment"):
            env = env.model_copy(update={"survey": take_survey(load_environment(env))})
    return settings.model_copy(update={"env": env})


def check_goals_fit(settings: Settings, env: EnvDescription) -> None:
    """Refuses a method or a strategy that needs what the environment lacks."""
    method, adaptive = METHOD.load(settings.method), adaptive_strategy(settings.goals)
    with blamed_on("environment"):
        run_templates(settings)
        needs_deeds = settings.pays_for_goals and issubclass(method.goals, AllDeeds)
        if needs_deeds and not env.deeds and not (adaptive and method.goals is AllDeeds):
            raise UserCodeError(f"method={settings.method} needs the environment's `deeds`")
        if method.goals is ShuffledGoals and settings.goals.strategy != "discover":
            raise UserCodeError(f"method={settings.method} needs goals.strategy=discover")
        if adaptive and settings.asks_llm and method.goals not in (LLMGoals, ShuffledGoals):
            raise UserCodeError(
                f"{settings.goals.strategy} has a goal source of its own, so it takes no other"
            )
    built_in = settings.goals.strategy in STRATEGY.built_in
    with blamed_on("environment" if built_in else STRATEGY.setting):
        strategy = run_strategy(settings) if adaptive or settings.asks_llm else None
        if isinstance(strategy, AdaptiveStrategy):
            strategy.check_environment(env)
        if strategy and settings.asks_llm and not strategy.suits():
            raise UserCodeError(_advice(settings, strategy))


def _check_envs(settings: Settings, environment: Environment, envs: BatchedEnv) -> None:
    method, task = METHOD.load(settings.method), settings.transfer.task
    if task in TASK.built_in and task not in environment.tasks:
        raise UserCodeError(f"its tasks are {', '.join(environment.tasks)}, not {task}")
    if settings.active_policy.goal_pointer and not envs.hidden_symbols:
        raise UserCodeError("it cannot point out goals; set policy.goal_pointer=false")
    if settings.env.observation == "colour" and envs.observation_space != colour_space():
        raise UserCodeError("it has no colour frames; choose another env.observation")
    view = view_in_use(settings.learner, environment, envs.observation_space)
    if view:
        view.check(list(getattr(envs.observation_space, "nvec", [])), envs.action_count)
    unaimed = all(each is None for each in flag_actions(settings.goals, EnvDescription.of(envs)))
    if (
        unaimed
        and not envs.has_commands
        and settings.learner.epsilon_goals not in (0, Settings().learner.epsilon_goals)
    ):
        raise UserCodeError("learner.epsilon_goals needs `deeds` that name their actions")
    if settings.pays_for_goals and issubclass(method.goals, OracleGoals) and envs.deeds:
        envs.reset(np.arange(1), np.zeros(1, np.uint64))
        envs.oracle(np.arange(1))
    if envs.has_commands:
        _check_text_game(settings)
    if method.pays_attempts and not task and environment.attempt_settings is None:
        raise UserCodeError(
            f"method={settings.method} is for the built-in environments; see "
            f"method=everything, and bonus.name={settings.method}"
        )
    if settings.learned_captions:
        envs.reset(np.arange(1), np.zeros(1, np.uint64))
        envs.pictures(np.arange(1), FRAME_SIZE)


def _check_text_game(settings: Settings) -> None:
    """Refuses what tells actions by their numbers, since a command's place means nothing."""
    if settings.active_bonus.name in ("novelty", "apt"):
        raise UserCodeError(f"the bonus {settings.active_bonus.name} is not for text games")
    if getattr(settings.learner, "orders", 0):
        raise UserCodeError("learner.orders is not for text games, which take orders without it")


def _advice(settings: Settings, strategy: Strategy) -> str:
    """Says what to do about a strategy that does not suit the environment."""
    advice = f"for {settings.goals.strategy} goals, give it {strategy.needs}"
    suited = offered_strategies(settings)
    if suited:
        return f"{advice}, or set goals.strategy={suited[0]}"
    if isinstance(strategy, AdaptiveStrategy):
        return advice
    if is_gymnasium_id(settings.env.name):
        return 'say what the agent is doing there, with --description "You ..."'
    return f"give it a `description`, for discovered goals; or {advice}"
