"""From `env.name` to an environment: a built-in one, an entry point, or an import path."""

import inspect
from functools import cache
from importlib.metadata import entry_points

from actors.envs.base import CaptionedEnvs
from actors.envs.environment import Environment
from actors.settings import EnvSettings
from actors.user_code import UserCodeError, import_name

ENTRY_POINTS = "ellm.environments"
BUILT_IN = {
    "crafter": "actors.envs.crafter.environment:Crafter",
    "housekeep": "actors.envs.housekeep.environment:Housekeep",
}


def create_envs(settings: EnvSettings, count: int, task: str | None = None) -> CaptionedEnvs:
    return load_environment(settings).batch(count, task)


def load_environment(settings: EnvSettings) -> Environment:
    return environment_class(settings.name)(settings)


@cache
def environment_class(name: str) -> type[Environment]:
    found = import_name(name if ":" in name else BUILT_IN.get(name) or _entry_point(name))
    if not (inspect.isclass(found) and issubclass(found, Environment)):
        raise UserCodeError(f"{name} is not a subclass of ellm.Environment")
    if inspect.isabstract(found):
        raise UserCodeError(f"{name} lacks {', '.join(sorted(found.__abstractmethods__))}")
    return found


def _entry_point(name: str) -> str:
    installed = {each.name: each.value for each in entry_points(group=ENTRY_POINTS)}
    if name not in installed:
        known = ", ".join([*BUILT_IN, *sorted(installed)])
        raise UserCodeError(f"there is no {name!r}; choose from {known}, or give module:Class")
    return installed[name]
