"""Turns the arguments of `ellm.wrap` into settings and an environment, and refuses bad ones."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actors.envs.environment import Environment
from actors.envs.registry import load_environment
from actors.goals.methods import METHOD
from actors.goals.sources import OracleGoals
from ellm.api import env_setting
from ellm.config.fields import Carried, changed_keys
from ellm.config.loading import flat_settings, merge_settings, with_overrides
from ellm.config.parts import blamed_on, load_reward_settings, resolve_parts, run_templates
from ellm.config.settings import Settings
from ellm.wrapper.saved import SavedReward
from ellm.wrapper.sentence import CAPTIONERS, Sentence, no_caption
from ellm_common.errors import InputError
from ellm_common.parts import import_name
from llm_service.strategies.templates import PromptTemplate, Templates

Captioners = Mapping[str, Callable[..., Any]]

SAVED_SECTIONS = ("method", "method_options", "env", "goals", "reward")
"""These decide the reward, so a saved one keeps them."""
_USED_SECTIONS = (
    *SAVED_SECTIONS,
    "llm",
    "cache",
    "cluster",
    "output",
    "dashboard",
    "seed",
)
_FREE_WHEN_SAVED = ("goals.deny", "goals.grades", "goals.filter", "goals.novelty_filter")
"""The other goal settings and the method have decided what the LLM was asked."""


@dataclass(frozen=True)
class Setup:
    """All that decides a wrapper's reward, besides its env."""

    settings: Settings
    environment: Environment
    templates: Templates
    captioners: Captioners
    """The functions that `wrap` was given, which the environment now has as its own."""
    saved: SavedReward | None
    out: Path | str | None

    def __deepcopy__(self, memo: object) -> "Setup":
        """Gymnasium copies a wrapper's arguments, and a captioner may hold a whole simulator."""
        return self


def new_setup(
    description: str | None,
    action_names: Sequence[str] | None,
    environment: type[Environment] | str | None,
    captioners: Captioners,
    overrides: Mapping[str, Any],
    out: Path | str | None,
) -> Setup:
    """Sets up a reward that asks the LLM."""
    if environment is None:
        if not (isinstance(description, str) and description.strip()):
            raise InputError(
                'wrap needs a sentence on what the agent is doing, such as "You drive safely on a '
                'highway.", or else environment= or saved='
            )
        options = {"description": description, "action_names": action_names or ()}
        named: dict[str, Any] = env_setting(Sentence) | {"env.options": options}
    elif description is not None or action_names is not None:
        raise InputError("environment= brings its own description and action_names")
    else:
        named = env_setting(environment, "environment")
    settings = resolve_parts(load_reward_settings(_checked(overrides, named)))
    made = _environment(settings, captioners)
    with blamed_on("environment"):
        return Setup(settings, made, run_templates(settings), captioners, None, out)


def saved_setup(
    saved: SavedReward,
    environment: type[Environment] | str | None,
    captioners: Captioners,
    overrides: Mapping[str, Any],
    out: Path | str | None,
) -> Setup:
    """Sets up a reward that is frozen as it was saved."""
    named = env_setting(environment, "environment")
    settings = resolve_parts(
        merge_settings(Carried(saved.settings), overrides=_checked(overrides, named))
    )
    as_saved = merge_settings(Carried(saved.settings))
    for key in changed_keys(settings, as_saved):
        if (
            key in flat_settings(overrides)
            and key.startswith(("method", "goals."))
            and key not in _FREE_WHEN_SAVED
        ):
            raise InputError(f"{key}: a saved reward is frozen, so this needs a new wrapper")
    found = dict(captioners)
    for name in saved.captioners.keys() - found.keys():
        if saved.captioners[name] is None:
            raise InputError(f"{name} was no function of a module, so give it again, as {name}=")
        with blamed_on(f"the saved reward's {name}; give it again, as {name}="):
            found[name] = import_name(str(saved.captioners[name]))
    templates = {name: PromptTemplate(text) for name, text in saved.prompts.items()}
    return Setup(settings, _environment(settings, found), templates, found, saved, out)


def _checked(overrides: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
    typed = flat_settings(with_overrides(overrides, {}))
    unused = [key for key in typed if key.partition(".")[0] not in _USED_SECTIONS]
    if unused:
        raise InputError(
            "\n".join(f"{key}: is for `pretrain`, not for a wrapper" for key in unused)
        )
    if "env.description" in typed and "env.options" in named:
        raise InputError("env.description: wrap has been given its description already")
    if "env.name" in typed:
        raise InputError("env.name: a wrapper takes this as environment=")
    checked = typed | dict(named) | {"serial": True}
    return Carried(checked) if isinstance(overrides, Carried) else checked


def _environment(settings: Settings, captioners: Captioners) -> Environment:
    """Returns the settings' environment, with these captioners in place of its own."""
    method = METHOD.load(settings.method)
    needs_simulator = method.pays_attempts or issubclass(method.goals or object, OracleGoals)
    if method.bonus or needs_simulator:
        raise InputError(
            f"method={settings.method} needs `pretrain`; the control for a wrapper is everything"
        )
    with blamed_on("environment"):
        environment = load_environment(settings.env)
    for name, function in captioners.items():
        if name not in CAPTIONERS or not callable(function):
            raise InputError(f"{name} must be a function, not {function!r:.80}")
        _check_arguments(name, function)
        setattr(environment, name, function)
    if isinstance(environment, Sentence) and {*captioners} == {"caption_transition"}:
        setattr(environment, "caption_state", no_caption)  # noqa: B010
    if {*captioners} == {*CAPTIONERS}:
        raise InputError("facts would have no effect beside both captioners; leave one out")
    return environment


def _check_arguments(name: str, function: Callable[..., Any]) -> None:
    arguments = ("before", "action", "after") if name == "caption_transition" else ("state",)
    try:
        with suppress(ValueError):  # a built-in function may have no signature
            inspect.signature(function).bind(*arguments)
    except TypeError:
        raise InputError(f"{name} must be a function of ({', '.join(arguments)})") from None
