"""The agent that `load_agent` returns."""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from actors.envs.adapter import GymnasiumEnvs
from actors.envs.environment import Environment
from actors.envs.normalisers import Normalisers
from actors.envs.registry import describe_envs, load_environment
from actors.rollout import RolloutSpec
from ellm.agent.compatibility import as_trained
from ellm.config.parts import blamed_on
from ellm.config.settings import Settings
from ellm.play.follower import Follower
from ellm.play.orders import ground, known_goals, listed_goals
from ellm.play.world import World
from ellm_common.errors import InputError
from learner.checkpoint import Checkpoint
from learner.dqn.frozen import FrozenPolicy
from learner.prerequisites import Prerequisites
from llm_service.client import LLMAccess

MAX_ORDER_LENGTH = 200


class Agent:
    """A trained policy, with the goal loop that it was trained in. Use it from one thread.

    It remembers which goals each env has achieved, so call `reset` when an episode begins.
    """

    def __init__(self, settings: Settings, checkpoint: Checkpoint, files: ExitStack) -> None:
        """It takes over `files`, which keep the run's prompts at hand."""
        self.steps: int = checkpoint.state["progress"]["steps"]
        """How long it was trained for."""
        self.policy = FrozenPolicy.from_checkpoint(checkpoint)
        self.settings = as_trained(settings, self.policy)
        with blamed_on("environment"):
            self._environment = load_environment(self.settings.env)
            self._described = describe_envs(self.settings.env)
        self.first_action: int = getattr(self._described, "first_action", 0)
        """The env's own number for the first of its actions."""
        self._checkpoint = checkpoint
        self._prerequisites = Prerequisites(checkpoint.state.get("prerequisites", ()))
        self._followers: list[Follower] = []
        self._understood: dict[str, str | None] = {}
        self._stack = files.pop_all()
        self._finalizer = weakref.finalize(self, self._stack.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees its models. Its envs are yours to close."""
        self._finalizer()

    def make_env(self) -> gymnasium.Env[Any, Any]:
        """A Gymnasium env like the one that it was trained on, with that env's own reward."""
        if not self._own_env:
            return self.make_world(self.first_action)
        self._prepare()
        env = self._environment.make()
        if self.policy.env_statistics is not None:
            Normalisers([env]).restore(self.policy.env_statistics, frozen=True)
        return TimeLimit(env, self._environment.max_steps)

    def make_world(self, first_action: int = 0) -> World:
        """Makes an env that shows what the policy sees, with actions from `first_action` up."""
        self._prepare()
        envs = self.spec.create_envs(1, pays=True)
        if self.policy.env_statistics is not None:
            envs.restore_statistics(self.policy.env_statistics, frozen=True)
        return World(envs, first_action)

    def reset(self, indices: Any = None) -> None:
        """Begins a new episode: in every env, or in places of a batch, by number or by a mask."""
        places = np.arange(len(self._followers))
        if indices is not None and len(places):  # before the first action, nothing is to forget
            try:
                chosen = np.atleast_1d(indices)
                places = places[chosen if chosen.dtype == bool else chosen.astype(int)]
            except (IndexError, TypeError, ValueError):
                raise InputError(
                    f"{indices!r:.80} are not places in a batch of {len(places)}"
                ) from None
        for place in places:
            self._followers[place].reset()

    def act(
        self,
        observation: Any,
        info: Any = None,
        *,
        goals: Sequence[str] | str | None = None,
        epsilon: float | None = None,
        q_values: bool = False,
    ) -> Any:
        """The next action, or with `q_values`, that and each action's value.

        For a batch, give a list of observations and a list of `info`s, or a `VectorEnv`'s arrays.
        `goals` are orders in free words; without them, it has the goals of its training.
        `epsilon` is the share of random actions, by default the run's `eval.epsilon`.
        """
        if epsilon is not None and not 0 <= epsilon <= 1:
            raise InputError(f"epsilon must be from 0 to 1, not {epsilon}")
        orders = None if goals is None else self.orders(goals)
        epsilon = self.epsilon if epsilon is None else epsilon
        with blamed_on("observation"):
            batch = self._as_batch(observation, info)
        followers, actions = self.followers(len(batch) if batch is not None else 1), []
        states = [(observation, info or {})] if batch is None else batch
        for follower, state in zip(followers, states, strict=True):
            with blamed_on("observation"):
                follower.see(*state)
            world = state[1].get("world")
            first = world.first_action if isinstance(world, World) else self.first_action
            actions.append(follower.choose(orders, epsilon) + first)
        chosen: Any = actions[0] if batch is None else np.array(actions, np.int64)
        if not q_values:
            return chosen
        values = np.array([each.q_values() for each in followers])
        return chosen, values[0] if batch is None else values

    def understand(self, order: str) -> str | None:
        """Returns the goal that an order in free words means, or None if it means none."""
        if not isinstance(order, str) or not 0 < len(order.strip()) <= MAX_ORDER_LENGTH:
            raise InputError(f"an order is a text of 1 to {MAX_ORDER_LENGTH} characters")
        if not (self.settings.active_policy.sees_goals and (similarity := self.spec.similarity)):
            raise InputError("this agent was trained without seeing goals, so it takes no orders")
        if order not in self._understood:
            known, listed = self.known_goals, self._listed_goals
            self._understood[order] = ground(order, known, similarity, lambda: self._llm, listed)
        return self._understood[order]

    def orders(self, goals: Sequence[str] | str) -> list[str]:
        """Refuses any that it does not understand."""
        goals = [goals] if isinstance(goals, str) else list(goals)
        if any(isinstance(each, list | tuple) for each in goals):
            raise InputError("goals is one list of texts, which every env of a batch is given")
        understood = {each: self.understand(each) for each in goals}
        for order in (order for order, goal in understood.items() if goal is None):
            known = ", ".join(self.known_goals[:40]) or "none"
            raise InputError(f"{order!r} is not understood as a goal that the agent knows: {known}")
        return list(dict.fromkeys(map(str, understood.values())))

    def plan(self, order: str) -> list[str]:
        """The goals that it has learned to achieve on the way to an order, and last the order's."""
        [goal] = self.orders([order])
        return [*self._first_follower.plan(goal, self.known_goals), goal]

    @cached_property
    def known_goals(self) -> list[str]:
        return known_goals(self._checkpoint, self._described)

    @property
    def goals(self) -> list[str]:
        """Those under which it last acted, in the first env."""
        return self._followers[0].goals if self._followers else []

    @property
    def achieved(self) -> list[str]:
        """The goals that the first env has achieved in this episode, as of the last `act`."""
        return list(dict.fromkeys(self._followers[0].achieved)) if self._followers else []

    @property
    def action_names(self) -> list[str]:
        """Empty if the environment gives none."""
        return list(self._environment.action_names or ())

    @property
    def epsilon(self) -> float:
        return self.settings.eval.epsilon if self.spec.learns else 1

    @cached_property
    def spec(self) -> RolloutSpec:
        from ellm.run.pinning import pin_models
        from ellm.run.services import rollout_services

        if not self._finalizer.alive:
            raise InputError("the agent has been closed")
        services = rollout_services(pin_models(self.settings), served=False)
        spec = self._stack.enter_context(services).spec
        return replace(spec, book=self.policy.book) if self.policy.catalogue else spec

    def followers(self, count: int) -> list[Follower]:
        while len(self._followers) < count:
            place = len(self._followers)
            self._followers.append(self._follower(place) if place else self._first_follower)
        return self._followers[:count]

    def _prepare(self) -> None:
        """Does first what opens an env for a moment, since a simulator may take only one client."""
        if self.settings.actors.envs == 1:
            _ = self._first_follower

    @cached_property
    def _first_follower(self) -> Follower:
        return self._follower(0)

    def _follower(self, place: int) -> Follower:
        seed = np.random.SeedSequence([self.settings.seed, place])
        return Follower(self.spec, self.policy, seed, self._prerequisites)

    @cached_property
    def _listed_goals(self) -> dict[str, str | None]:
        return listed_goals(self._checkpoint, describe_envs(self.settings.env))

    @cached_property
    def _llm(self) -> LLMAccess:
        from ellm.run.services import local_llm

        return self.spec.llm or self._stack.enter_context(local_llm(self.settings, served=False))

    @cached_property
    def _own_env(self) -> bool:
        """Whether the environment's own Gymnasium env tells all that the agent needs."""
        kind = type(self._environment)
        if self.policy.env_statistics is not None and kind.make_vec is not Environment.make_vec:
            return False  # the wrappers that learned are those of the `VectorEnv`
        plain = not (self.settings.transfer.task or self.settings.learned_captions)
        return kind.make is not Environment.make and plain and self._described.adopts

    @cached_property
    def _observation_shape(self) -> tuple[int, ...] | None:
        """That of the observations of `make_env`."""
        if self._own_env and isinstance(self._described, GymnasiumEnvs):
            return self._described.own_space.shape
        return self._described.observation_space.shape

    def _as_batch(self, observations: Any, infos: Any) -> list[tuple[Any, dict[str, Any]]] | None:
        """None for a single state."""
        shape = self._observation_shape
        if isinstance(infos, list | tuple):
            if len(infos) != len(observations):
                raise InputError(f"{len(observations)} observations came with {len(infos)} infos")
            return list(zip(observations, infos, strict=True))
        if shape is None or np.shape(observations)[1:] != shape or not np.shape(observations):
            return None
        return [(each, _info_of(infos or {}, place)) for place, each in enumerate(observations)]


def _info_of(infos: Mapping[str, Any], place: int) -> dict[str, Any]:
    """From those of a `VectorEnv`, in which `_key` says who has a `key`."""
    return {
        key: _info_of(values, place) if isinstance(values, Mapping) else values[place]
        for key, values in infos.items()
        if f"_{key}" in infos and infos[f"_{key}"][place]
    }
