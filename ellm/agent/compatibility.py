"""Refuses an environment that is no longer the one that an agent was trained on."""

import math
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from actors.envs.description import EnvDescription
from actors.envs.images import is_image
from actors.envs.registry import describe_env
from actors.goals.choice import flag_actions
from ellm.config.parts import blamed_on
from ellm.config.settings import Settings
from ellm_common.errors import InputError
from learner.dqn.frozen import FrozenPolicy
from learner.plan import observation_fields


def as_trained(settings: Settings, policy: FrozenPolicy) -> Settings:
    """Returns the settings under which the policy sees the environment as it did in training.

    It raises an `InputError` if the spaces have changed, or deeds that the network depends on.
    """
    with blamed_on("environment"):
        envs = describe_env(settings.env)
        if _took_images_as_numbers(policy, envs):
            env = settings.env.model_copy(update={"observation": "numbers"})
            settings, envs = settings.model_copy(update={"env": env}), describe_env(env)
    for what, then, now in _comparisons(settings, policy, envs):
        if then != now:
            raise InputError(
                f"the environment has changed since this agent was trained: {what} {then}, and "
                f"now {now}; put it back as it was, or start a new run"
            )
    return settings


def _took_images_as_numbers(policy: FrozenPolicy, envs: EnvDescription) -> bool:
    if not is_image(envs.gymnasium_space):
        return False
    return policy.arguments.get("numbers") == math.prod(envs.gymnasium_space.shape)


def _comparisons(
    settings: Settings, policy: FrozenPolicy, envs: EnvDescription
) -> Iterator[tuple[str, object, object]]:
    """Yields each thing to compare: words for the error, its value in training, and now."""
    network, then, now = policy.arguments, policy.env_signature or {}, envs.signature
    for space in ("observations", "actions"):
        if space in then and space in now:
            yield f"its {space} were", then[space], now[space]
    yield "its observations were", _inputs(network), _inputs(observation_fields(envs))
    yield "its number of actions was", network["action_count"], envs.action_count

    flags = list(network.get("caption_actions", ()))
    would_have_flags = envs.deeds and settings.active_policy.goal_matches and settings.embeds_text
    if flags or (would_have_flags and not settings.transfer.task):
        for number, pair in enumerate(zip_longest(then.get("deeds", envs.deeds), envs.deeds), 1):
            before, after = ("absent" if each is None else repr(each) for each in pair)
            yield f"deed {number} was", before, after
        yield "the actions of its deeds were", flags, flag_actions(settings.goals, envs)


def _inputs(fields: Mapping[str, Any]) -> str:
    if fields.get("commands"):
        return "a text game's"
    if fields.get("levels"):
        return f"symbols with the levels {list(fields['levels'])}"
    if fields.get("numbers"):
        return f"{fields['numbers']} numbers"
    return f"images of the shape {tuple(fields.get('frames') or fields['colour'])}"
