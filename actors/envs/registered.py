"""The environment that a Gymnasium id stands for."""

from typing import Any

import gymnasium
from pydantic import ConfigDict
from ruamel.yaml import YAML, YAMLError

from actors.envs.environment import Environment
from actors.envs.ids import make_env
from ellm_common import settings as base


class Registered(Environment):
    """Its options are the arguments of `gymnasium.make`."""

    class Options(base.Options):
        model_config = ConfigDict(extra="allow")

    def make(self) -> gymnasium.Env[Any, Any]:
        arguments = {name: _as_typed(value) for name, value in self.options.model_extra.items()}
        return make_env(self.settings.name, arguments)


def _as_typed(value: Any) -> Any:
    """Reads a command line's `false` or `8` as a config file would."""
    try:
        return YAML(typ="safe").load(value) if isinstance(value, str) and value else value
    except YAMLError:
        return value
