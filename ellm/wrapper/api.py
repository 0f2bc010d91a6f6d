"""`ellm.wrap`."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from actors.envs.environment import Environment
from actors.envs.states import OLD_GYM, State
from ellm.config.loading import with_overrides
from ellm.store.locations import Location, open_folder
from ellm.store.outputs import Name
from ellm_common.errors import InputError
from ellm_common.settings import given


def wrap(
    env: Any,
    description: str | None = None,
    *,
    facts: Callable[[State], Mapping[str, Any]] | None = None,
    caption_state: Callable[[State], str] | None = None,
    caption_transition: Callable[[State, Any, State], str] | None = None,
    action_names: Sequence[str] | None = None,
    environment: type[Environment] | str | None = None,
    game_weight: float | None = None,
    show_goals: bool = False,
    overrides: Mapping[str, Any] | None = None,
    saved: Name | None = None,
    out: Location | None = None,
) -> Any:
    """Gives an env ELLM's reward in place of its own, for any learner.

    Args:
        env: A Gymnasium `Env` or `VectorEnv`, or a Stable-Baselines3 `VecEnv`, with any spaces.
        description: One sentence on what the agent is doing there, starting with "You".
        facts: Gives the fields of an `ellm.State` that the captions are made from, by name. By
            default, they are those of `info` and of a `Dict` observation.
        caption_state: Puts a state into words, in your own way.
        caption_transition: Says in your own way what the agent did, given the state before, the
            action and the state after. It returns "" for a step of no note. With it alone, states
            have no caption, and the LLM imagines no next steps.
        action_names: A few words for each action, in order, if the actions are `Discrete`.
        environment: An `ellm.Environment` class or name, in place of the five arguments above.
        game_weight: The env's own reward, times this, is added. By default it is 0.
        show_goals: Whether the observation becomes a `Dict`, with the goals under `goals`.
        overrides: Settings to change, with dotted or nested keys.
        saved: A file from the `save` of a wrapper. The reward is then frozen, and asks no LLM.
        out: A new folder for metrics. With it, the wrapper also serves the live page.

    Returns:
        An env of the same kind, with `info["ellm"]` and the methods `score`, `score_captions` and
        `save`.
    """
    from ellm.wrapper.saved import SavedReward
    from ellm.wrapper.setup import new_setup, saved_setup

    wrapper_class = _wrapper_class(env)
    captioners = given({"caption_state": caption_state, "caption_transition": caption_transition})
    captioners |= given({"facts": facts})
    overrides = with_overrides(overrides, given({"reward.game_weight": game_weight}))
    location = None
    if out is not None:
        with open_folder(out) as folder:
            location = folder.location
    if saved is None:
        setup = new_setup(description, action_names, environment, captioners, overrides, location)
    elif description is None and action_names is None:
        setup = saved_setup(SavedReward.read(saved), environment, captioners, overrides, location)
    else:
        raise InputError("a saved reward brings its own description and action_names")
    return wrapper_class(env, setup, show_goals)


def _wrapper_class(env: Any) -> Any:
    if isinstance(env, gymnasium.Env):
        from ellm.wrapper.single import ELLMWrapper

        return ELLMWrapper
    if isinstance(env, VectorEnv):
        from ellm.wrapper.vector import ELLMVectorWrapper

        return ELLMVectorWrapper
    stable_baselines = sys.modules.get("stable_baselines3.common.vec_env")
    if stable_baselines and isinstance(env, stable_baselines.VecEnv):
        from ellm.wrapper.sb3 import ELLMVecEnv

        return ELLMVecEnv
    if callable(env) or isinstance(env, str):
        raise InputError(f"wrap takes an env that is already made, not {env!r:.80}")
    problem = f"wrap takes a Gymnasium Env or VectorEnv, or an SB3 VecEnv, not {env!r:.80}"
    raise InputError(f"{problem}: {OLD_GYM}" if hasattr(env, "step") else problem)
