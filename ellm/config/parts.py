"""The parts that a run's settings name. Unlike reading the settings, this imports users' code."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from operator import attrgetter
from typing import Any

from actors.envs.registry import ENVIRONMENT, describe_envs, load_environment
from actors.goals.sources import AllDeeds
from actors.methods import METHOD
from ellm.config.loading import PARTS, ConfigSource, load_settings, name_typed_hosts, with_overrides
from ellm.config.settings import Settings
from ellm_common.errors import InputError, UserCodeError, located
from ellm_common.parts import PartKind
from learner.settings import BONUS
from llm_service.errors import LLMError
from llm_service.settings import STRATEGY, GoalSettings
from llm_service.strategies.base import Strategy, create_strategy
from llm_service.strategies.templates import Templates, load_templates

BESIDES_ENVIRONMENT = [kind for kind in PARTS if kind is not ENVIRONMENT]


def own_parts(settings: Settings) -> dict[PartKind, str]:
    """The names of those that are not built in."""
    names = {kind: attrgetter(kind.setting)(settings) for kind in PARTS}
    return {kind: name for kind, name in names.items() if name and name not in kind.built_in}


def resolve_parts(settings: Settings, kinds: Iterable[PartKind] = PARTS) -> Settings:
    """Imports each part, checks its options, and fills in their defaults."""
    own, resolved = own_parts(settings), {}
    with blamed_on(METHOD.setting) if METHOD in own else nullcontext():
        settings.check_method()
    if ":" in (bonus := settings.active_bonus.name):  # a method may bring its own
        own[BONUS] = bonus
    for kind in kinds:
        values = attrgetter(kind.options)(settings)
        if kind in own:
            with blamed_on(kind.setting):
                stored = kind.read_options(own[kind], values).model_dump_json()
                resolved[kind.options] = json.loads(stored)
                kind.read_options(own[kind], resolved[kind.options])  # as a resumed run will
        elif values:
            raise InputError(f"{kind.options}: only a {kind.setting} of your own takes these")
    return load_settings(settings, overrides=resolved)


def load_run_settings(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """As `load_settings`, with `discover` for an environment that brings nothing else."""
    settings = load_settings(config, preset=preset, overrides=overrides)
    name_typed_hosts(config, overrides)
    if settings.env.name == Settings().env.name:
        return settings
    if isinstance(config, Settings):  # what it has by default names nothing
        config = config.model_dump(exclude_unset=True)
    named = load_settings(config, preset=preset, overrides=overrides).goals.model_fields_set
    if "strategy" in named or not _must_discover(settings):
        return settings
    overrides = with_overrides(overrides, {"goals.strategy": "discover"})
    return load_settings(config, preset=preset, overrides=overrides)


def _must_discover(settings: Settings) -> bool:
    """A part that cannot be loaded is reported later, with all else that is wrong."""
    with suppress(InputError), blamed_on("environment"):
        if METHOD.load(settings.method).goals is AllDeeds and not describe_envs(settings.env).deeds:
            return True
        return offered_strategies(settings) == ["discover"]  # a baseline gets the same learner
    return False


def offered_strategies(settings: Settings) -> list[str]:
    return [name for name in STRATEGY.built_in if run_strategy(settings, name).suits()]


def run_templates(settings: Settings) -> Templates:
    """The built-in prompts, then the environment's, then the user's."""
    return load_templates(settings.goals.templates, load_environment(settings.env).prompts)


def run_strategy(settings: Settings, name: str | None = None) -> Strategy:
    """The run's own, or the built-in one of that `name`."""
    goals = GoalSettings(strategy=name) if name else settings.goals
    return create_strategy(goals, run_templates(settings), load_environment(settings.env))


@contextmanager
def blamed_on(part: str) -> Iterator[None]:
    """Whatever goes wrong is bad input. For an error in a user's code, it says where."""
    try:
        yield
    except (UserCodeError, InputError, LLMError) as error:
        raise InputError(f"{part}: {error}") from error
    except Exception as error:
        raise InputError(f"{part}: {located(error)}") from error
