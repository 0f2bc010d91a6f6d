"""The parts that a run's settings name. Unlike merging the settings, this imports users' code."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from operator import attrgetter
from typing import Any

from actors.envs.registry import describe_env, load_environment
from actors.envs.settings import ENVIRONMENT
from actors.goals.methods import METHOD
from actors.goals.sources import AllDeeds
from ellm.config.fields import PARTS, Carried
from ellm.config.loading import (
    PRESETS,
    ConfigSource,
    flat_settings,
    is_from_a_run,
    merge_settings,
    name_typed_hosts,
    with_overrides,
)
from ellm.config.settings import Settings
from ellm.config.untuned import untuned_defaults
from ellm_common.errors import InputError, UserCodeError, located
from ellm_common.parts import PartKind
from learner.settings import BONUS
from llm_service.errors import LLMError
from llm_service.settings import STRATEGY, GoalSettings
from llm_service.strategies.base import Strategy, create_strategy
from llm_service.strategies.templates import Templates, load_templates

BESIDES_ENVIRONMENT = [kind for kind in PARTS if kind is not ENVIRONMENT]


def own_parts(settings: Settings) -> dict[PartKind, str]:
    """Returns the name of each part that is not built in."""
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
            section = kind.options.removesuffix("options")
            how = f"; a built-in one's are set as {section}NAME" if kind.built_in_options else ""
            raise InputError(f"{kind.options}: only a {kind.setting} of your own takes these{how}")
    return merge_settings(settings, overrides=resolved)


def load_settings(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """Checks settings, and fills in their defaults, as a run would.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.

    Raises:
        InputError: It lists every mistake, and each setting that would have no effect.
    """
    return _load(config, preset, overrides, for_learner=True)


def load_reward_settings(overrides: Mapping[str, Any]) -> Settings:
    """Does as `load_settings` for a wrapper, which has no learner, and must open no env."""
    return _load(None, "default", overrides, for_learner=False)


def _load(
    config: ConfigSource, preset: str, overrides: Mapping[str, Any] | None, *, for_learner: bool
) -> Settings:
    named = config
    if isinstance(config, Settings):  # what it has by default names nothing
        named = Carried(config.model_dump(exclude_unset=True))
    chosen = _defaults_by_environment(named, preset, overrides, for_learner)
    if chosen:
        config, overrides = named, with_overrides(overrides, chosen)
    settings = merge_settings(
        config, preset=preset, overrides=overrides, imports_strategy=not is_from_a_run(config)
    )
    name_typed_hosts(config, overrides)
    return settings


def _defaults_by_environment(
    config: ConfigSource, preset: str, overrides: Mapping[str, Any] | None, for_learner: bool
) -> dict[str, Any]:
    """Returns the settings that nobody has named, and that only the environment's code can tell.

    It looks before the strategy is known, so it cannot yet refuse that one's options.
    """
    try:
        config, overrides = Carried(flat_settings(config)), Carried(flat_settings(overrides))
        settings = merge_settings(config, preset=preset, overrides=overrides)
    except InputError:  # it is raised again, with all that is wrong
        return {}
    if settings.env.name == Settings().env.name:
        return {}
    named = {*flat_settings(PRESETS[preset]), *config, *overrides}
    is_whole = "transfer.source" in named  # as a run stores it, whose code may not be at hand
    chosen = _untuned(settings) if for_learner and not is_whole else {}
    if "goals.strategy" not in named and _must_discover(settings):
        chosen["goals.strategy"] = "discover"
    return {key: value for key, value in chosen.items() if key not in named}


def _untuned(settings: Settings) -> dict[str, Any]:
    """Returns the defaults of a text game, or of an environment without captioners or prompts."""
    with suppress(InputError), blamed_on("environment"):
        environment = load_environment(settings.env)
        is_own = settings.env.name not in settings.env.kind.built_in
        lacks_prompts = is_own and offered_strategies(settings) == ["discover"]
        if lacks_prompts or environment.captions_fields or environment.defines("commands"):
            return untuned_defaults(settings.steps, describe_env(settings.env))
    return {}


def _must_discover(settings: Settings) -> bool:
    """A part that cannot be loaded is reported later, with all else that is wrong."""
    with suppress(InputError), blamed_on("environment"):
        if offered_strategies(settings) == ["discover"]:  # a baseline gets the same learner
            return True
        pays_for_all = METHOD.load(settings.method).goals is AllDeeds
        has_deeds = load_environment(settings.env).deeds
        return pays_for_all and not (has_deeds or describe_env(settings.env).deeds)
    return False


def offered_strategies(settings: Settings) -> list[str]:
    return [name for name in STRATEGY.built_in if run_strategy(settings, name).suits()]


def run_templates(settings: Settings) -> Templates:
    """Returns the strategies' prompts, overlaid with the environment's and then the user's."""
    own = load_environment(settings.env).prompts
    return load_templates(settings.goals.templates, own, settings.goals.strategy)


def run_strategy(settings: Settings, name: str | None = None) -> Strategy:
    """Makes the run's own strategy, or the built-in one of that `name`."""
    goals = GoalSettings(strategy=name) if name else settings.goals
    return create_strategy(goals, run_templates(settings), load_environment(settings.env))


@contextmanager
def blamed_on(part: str) -> Iterator[None]:
    """Turns whatever goes wrong into an `InputError` about `part`, with the place in its code."""
    try:
        yield
    except (UserCodeError, InputError, LLMError) as error:
        raise InputError(f"{part}: {error}") from error
    except Exception as error:
        raise InputError(f"{part}: {located(error)}") from error
