"""Separate Gymnasium envs that live in this process, and take their turns one after another."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, Protocol

import gymnasium
from gymnasium.vector import VectorEnv

from actors.envs.families import packages_of
from actors.envs.normalisers import Normalisers
from actors.envs.states import OLD_GYM
from ellm_common.errors import UserCodeError


class Traits(NamedTuple):
    """What all the envs of a group have in common."""

    spaces: tuple[Any, Any]
    """The observation space and the action space."""
    renders: bool
    packages: Sequence[str]


class EnvGroup(Protocol):
    """Some envs, wherever they live. Each is named by its index."""

    traits: Traits

    def reset(self, seeds: Mapping[int, int]) -> Iterator[Any]: ...
    def step(self, actions: Mapping[int, Any]) -> Iterator[Any]: ...
    def render(self, index: int) -> Any: ...
    def statistics(self) -> Any: ...
    def restore(self, statistics: Any, *, frozen: bool) -> None: ...
    def close(self) -> None: ...


class LocalGroup(Normalisers):
    """An env acts only once the last one's result has been taken, since they may share arrays."""

    def __init__(self, environment: Any, count: int) -> None:
        with ExitStack() as stack:
            self._envs = [stack.enter_context(closing(_made(environment))) for _ in range(count)]
            if len({id(each.unwrapped) for each in self._envs}) < count:
                raise UserCodeError("make() must return a new env each time")
            env = self._envs[0]
            spaces = env.observation_space, env.action_space
            packages = packages_of(env, env.observation_space)
            self.traits = Traits(spaces, env.render_mode == "rgb_array", packages)
            super().__init__(self._envs)
            self._stack = stack.pop_all()

    def reset(self, seeds: Mapping[int, int]) -> Iterator[Any]:
        return (self._envs[index].reset(seed=seed) for index, seed in seeds.items())

    def step(self, actions: Mapping[int, Any]) -> Iterator[Any]:
        return (self._envs[index].step(action) for index, action in actions.items())

    def render(self, index: int) -> Any:
        return self._envs[index].render()

    def attributes(self) -> list[dict[str, Any]]:
        """Returns each env's own whole numbers and texts, by name."""
        each_envs = (vars(each.unwrapped).items() for each in self._envs)
        return [{name: e for name, e in own if type(e) in (int, str)} for own in each_envs]

    def close(self) -> None:
        self._stack.close()


def _made(environment: Any) -> gymnasium.Env[Any, Any]:
    env = environment.make()
    if not isinstance(env, gymnasium.Env):
        problem = f"make() must return a gymnasium.Env, not {type(env).__name__}"
        if isinstance(env, VectorEnv):
            raise UserCodeError(f"{problem}; a VectorEnv comes from make_vec(count)")
        raise UserCodeError(f"{problem}: {OLD_GYM}" if hasattr(env, "step") else problem)
    try:
        inspect.signature(env.unwrapped.reset).bind(seed=0)
    except TypeError:
        if env is env.unwrapped:  # a wrapper may see to it
            raise UserCodeError(f"reset() takes no `seed`: {OLD_GYM}") from None
    return env
