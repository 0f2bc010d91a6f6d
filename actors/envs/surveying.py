"""Surveys an environment's fields in random play, before a run."""

import logging
from contextlib import closing

import numpy as np

from actors.envs.adapter import GymnasiumEnvs
from actors.envs.batched import world_seeds
from actors.envs.environment import Environment
from actors.envs.facts.captioner import nothing_to_caption
from actors.envs.families import captioning_family
from actors.envs.masks import check_some_allowed, random_actions
from actors.envs.registered import Registered
from actors.envs.survey import SURVEY_STEPS, Survey
from ellm_common.errors import UserCodeError

logger = logging.getLogger("ellm")

ONLY = np.arange(1)
_ALL_STILL = (
    "Warning: no field changed in %d random steps, so there may be nothing to caption. Unless its "
    "events are only rare, name what matters, as in\n%s"
)
_CLASS = """
    class Mine(ellm.Environment):  # in mine.py, for --env mine:Mine
        gymnasium_id = {name!r}
"""
_FACTS = """
        def facts(self, state):
            return {"at_target": False, "holding": "block"}  # read them from the state"""


def take_survey(environment: Environment) -> Survey | None:
    """Returns the survey that the captions need, if any, and refuses an env with no events."""
    with closing(environment.batch(1, pays=True)) as envs:
        if not isinstance(envs, GymnasiumEnvs):
            return None
        family = captioning_family(envs.env_packages, envs.own_space)
        if family and not environment.defines("facts"):
            return Survey(family=family)
        _play(environment, envs)
    survey = environment.field_captioner.survey
    if not environment.defines("caption_transition"):
        header = _CLASS.format(name=environment.settings.name).rstrip()
        how = ((header + "\n" if isinstance(environment, Registered) else "") + _FACTS).strip("\n")
        if survey.is_empty:
            raise UserCodeError(nothing_to_caption(survey, how))
        if not any(each.changes or each.kind == "message" for each in survey.fields):
            logger.warning(_ALL_STILL, SURVEY_STEPS, how)
    return survey


def _play(environment: Environment, envs: GymnasiumEnvs) -> None:
    rng, step, wants_more = np.random.default_rng(0), 0, True
    while wants_more:
        if step == 0:
            envs.reset(ONLY, world_seeds(rng, 1))
            envs.available(ONLY)
            environment.field_captioner.state(envs.state_of(0))  # so that it is read in time
        masks = envs.action_masks(ONLY)
        check_some_allowed(masks)
        before, actions = envs.state_of(0), random_actions(rng, envs.action_count, 1, masks)
        [action] = envs.own_actions(ONLY, actions)
        done = envs.step(ONLY, actions)
        assert done.rewards is not None
        learn = environment.field_captioner.learn
        wants_more = learn(before, action, envs.state_of(0), done.rewards[0], step)
        step = 0 if done.terminated[0] or done.truncated[0] else step + 1
