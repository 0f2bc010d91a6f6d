"""Surveys a wrapped env's fields in its user's own play, since a wrapper must not step it."""

from typing import Any

import gymnasium

from actors.envs.environment import Environment
from actors.envs.facts.captioner import nothing_to_caption
from actors.envs.families import captioning_family, packages_of
from actors.envs.states import State
from actors.envs.survey import Survey
from ellm.wrapper.naming import name_of
from ellm_common.errors import InputError

_HOW = """    def facts(state):
        return {"at_target": False, "holding": "block"}  # read them from the state

    env = ellm.wrap(env, "You ...", facts=facts)"""


class Surveyor:
    """Shows the default captioners the first steps of a wrapper's first env."""

    def __init__(self, environment: Environment, env: Any, space: Any) -> None:
        """`space` is that of one env's observations."""
        self._environment = environment
        self.packages = [*packages_of(env, space), *_registered_in(env)]
        self.is_busy = environment.captions_fields and not environment.settings.survey
        """Whether it wants more steps."""
        family = captioning_family(self.packages, space)
        if self.is_busy and family and not environment.defines("facts"):
            environment.field_captioner.adopt(Survey(family=family))
            self.is_busy = False

    def see(self, before: State, action: Any, after: State, reward: float, step: int) -> None:
        captioner = self._environment.field_captioner
        self.is_busy = captioner.learn(before, action, after, reward, step)
        is_needed = not self._environment.defines("caption_transition")
        if is_needed and not self.is_busy and captioner.survey.is_empty:
            raise InputError(nothing_to_caption(captioner.survey, _HOW))

    def result(self) -> dict[str, Any] | None:
        """Returns the survey so far, as the setting `env.survey`, if the captions need one."""
        if not self._environment.captions_fields:
            return None
        return self._environment.field_captioner.survey.model_dump(mode="json")


def _registered_in(env: Any) -> list[str]:
    """Returns the package of an env that has an id, which may be in other processes."""
    spec = gymnasium.registry.get(name_of(env))
    entry = spec.entry_point if spec else None
    module = entry if isinstance(entry, str) else getattr(entry, "__module__", "")
    return [module.partition(":")[0].partition(".")[0]] if module else []
