"""A trained agent: what `load_agent` returns, and what every evaluation plays."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from actors.envs.description import DescribedEnvs
from actors.envs.environment import Environment
from actors.envs.episodes import Episode, means
from actors.envs.held import HeldStates
from actors.envs.normalisers import Normalisers
from actors.envs.registry import load_environment
from actors.envs.states import split_infos
from actors.goals.core import GoalCore
from actors.spec import RolloutSpec
from ellm.agent.evaluation import LEAST_STEPS, RUN_SHARE, USUAL_EPISODES, Watch, play_unseen
from ellm.agent.known_goals import known_goals, listed_goals
from ellm.agent.player import Player
from ellm.agent.world import World
from ellm.config.parts import blamed_on
from ellm.config.settings import Settings
from ellm_common.errors import InputError
from ellm_common.settings import given
from learner.checkpoint import Checkpoint
from learner.dqn.frozen import FrozenPolicy
from learner.dqn.orders.following import steps_before
from learner.dqn.orders.grounding import ground
from learner.dqn.orders.prerequisites import Prerequisites
from llm_service.client import LLMAccess

MAX_ORDER_LENGTH = 200


class Agent:
    """A trained policy, with the goals that it was trained under. Use it from one thread.

    It remembers which goals each env has achieved, so call `reset` when an episode begins.
    """

    def __init__(
        self,
        settings: Settings,
        checkpoint: Checkpoint,
        start_services: Callable[[], AbstractContextManager[RolloutSpec]],
        start_llm: Callable[[], AbstractContextManager[LLMAccess]] | None = None,
    ) -> None:
        """Defers starting its services, and an LLM if they lack one, until they are needed."""
        self.settings = settings
        self.steps: int = checkpoint.state["progress"]["steps"]
        """The number of steps that the agent was trained for."""
        self.policy = FrozenPolicy.from_checkpoint(checkpoint)
        with blamed_on("environment"):
            self._environment = load_environment(settings.env)
        self._state = checkpoint.state
        self._prerequisites = Prerequisites.stored_in(checkpoint.state)
        self._start_services, self._start_llm = start_services, start_llm
        self._players: list[Player] = []
        self._understood: dict[str, str | None] = {}
        self.resources = ExitStack()
        """The models and folders that `close` frees."""
        self._finalizer = weakref.finalize(self, self.resources.close)

    @classmethod
    def in_run(cls, settings: Settings, checkpoint: Checkpoint, spec: RolloutSpec) -> Self:
        """Makes an agent that shares the services of a run under way.

        Args:
            settings: The run's settings.
            checkpoint: The loaded checkpoint to play.
            spec: The run's rollout spec, with its services.
        """
        return cls(settings, checkpoint, lambda: nullcontext(spec))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees its models. Its envs are yours to close."""
        self._finalizer()

    def make_env(self) -> gymnasium.Env[Any, Any]:
        """Makes a Gymnasium env like the one that it was trained on, with that env's own reward."""
        if not self._plays_own_env:
            return self.make_world()
        env = self._environment.make()
        if self.policy.env_statistics is not None:
            Normalisers([env]).restore(self.policy.env_statistics, frozen=True)
        return TimeLimit(env, self._environment.max_steps)

    def make_world(self) -> World:
        """Makes an env whose observations are what the policy sees."""
        return World(self.spec.create_envs(1, pays=True, frozen=True))

    def reset(self, indices: Any = None) -> None:
        """Begins a new episode.

        Args:
            indices: The places in a batch that begin one, as numbers or as a mask. By default, all.
        """
        places = np.arange(len(self._players))
        if indices is not None and len(places):  # before the first action, nothing is to forget
            try:
                chosen = np.atleast_1d(indices)
                places = places[chosen if chosen.dtype == bool else chosen.astype(int)]
            except (IndexError, TypeError, ValueError):
                raise InputError(
                    f"{indices!r:.80} are not places in a batch of {len(places)}"
                ) from None
        for place in places:
            self._players[place].reset()

    def act(
        self,
        observation: Any,
        info: Any = None,
        *,
        goals: Sequence[str] | str | None = None,
        epsilon: float | None = None,
        q_values: bool = False,
    ) -> Any:
        """Chooses the next action, taking the observation to be the result of its last one.

        Args:
            observation: The env's, or for a batch, a list of them or a `VectorEnv`'s array.
            info: What came with the observation, or a list of those.
            goals: Orders in free words. Without them, it has the goals of its training.
            epsilon: The share of random actions, by default the run's `eval.epsilon`.
            q_values: Whether to return each action's value too.

        Returns:
            The action or, with `q_values`, a pair of that and the values. A batch gives arrays. In
            a text game, an action is a command, and a batch gives lists.
        """
        if epsilon is not None and not 0 <= epsilon <= 1:
            raise InputError(f"epsilon must be from 0 to 1, not {epsilon}")
        orders = None if goals is None else self.orders(goals)
        epsilon = self.epsilon if epsilon is None else epsilon
        shape = self._observation_shape
        with blamed_on("observation"):
            batch = _as_batch(observation, info, shape)
        states = [(observation, info or {})] if batch is None else batch
        players, actions = self.players(len(states)), []
        for player, state in zip(players, states, strict=True):
            with blamed_on("observation, without its `info`" if info is None else "observation"):
                player.see(*state)
            actions.append(player.choose(orders, epsilon))
        gather: Any = list if self.spec.description.has_commands else np.array
        chosen = actions[0] if batch is None else gather(actions)
        if not q_values:
            return chosen
        values = gather([each.q_values() for each in players])
        return chosen, values[0] if batch is None else values

    def evaluate(self, watch: Watch | None = None, series: tuple[int, ...] = ()) -> list[Episode]:
        """Plays `eval.episodes` worlds that training has not seen, and returns their records.

        Args:
            watch: Gives an observer for the worlds that are played together.
            series: Any other numbers give other worlds.
        """
        count, seed = self.settings.eval.episodes, self.settings.seed
        bound = None if count else max(int(RUN_SHARE * self.settings.steps), LEAST_STEPS)
        count = count or USUAL_EPISODES
        return play_unseen(self.spec, self.policy, count, self.epsilon, seed, series, watch, bound)

    def scores(self, episodes: list[Episode]) -> dict[str, Any]:
        """Computes the figures that a run's summary gives for an evaluation.

        Args:
            episodes: The records from `Agent.evaluate`.
        """
        own = self._environment.summarise(episodes, self.settings.transfer.task)
        return own | given({"game_reward": (means(episodes) | own).get("game_reward")})

    def understand(self, order: str) -> str | None:
        """Returns the known goal that an order means, or None if it means none.

        Args:
            order: An order in free words.
        """
        if not isinstance(order, str) or not 0 < len(order.strip()) <= MAX_ORDER_LENGTH:
            raise InputError(f"an order is a text of 1 to {MAX_ORDER_LENGTH} characters")
        similarity = self.spec.similarity
        if not (self.settings.active_policy.sees_goals and similarity):
            raise InputError("this agent was trained without seeing goals, so it takes no orders")
        if order not in self._understood:
            listed = listed_goals(self._state, self._core.source)
            about = self._environment.description
            goal = ground(order, self.known_goals, similarity, lambda: self._llm, listed, about)
            self._understood[order] = goal
        return self._understood[order]

    def orders(self, goals: Sequence[str] | str) -> list[str]:
        """Returns the known goals that some orders mean, and refuses any that means none.

        Args:
            goals: Orders in free words.
        """
        goals = [goals] if isinstance(goals, str) else list(goals)
        if any(isinstance(each, list | tuple) for each in goals):
            raise InputError("goals is one list of texts, which every env of a batch is given")
        understood = []
        for order in goals:
            goal = self.understand(order)
            if goal is None:
                known = ", ".join(map(repr, self.known_goals[:40])) or "none"
                raise InputError(
                    f"{order!r} is not understood as a goal that the agent knows: {known}"
                )
            understood.append(goal)
        return list(dict.fromkeys(understood))

    def plan(self, order: str) -> list[str]:
        """Returns the goals that it has learned to achieve first, and then the order's own.

        Args:
            order: An order in free words.
        """
        [goal] = self.orders([order])
        return [*self.steps_before(goal), goal]

    def steps_before(self, goal: str) -> list[str]:
        """Returns the goals that it has learned to achieve before a goal.

        Args:
            goal: One of `known_goals`.
        """
        return steps_before(goal, self.known_goals, self._core, self._prerequisites)

    @cached_property
    def known_goals(self) -> list[str]:
        """The goals that it reached in training."""
        return known_goals(self._state, self._core.source)

    @property
    def goals(self) -> list[str]:
        """The goals under which it last acted, in the first env."""
        return self._players[0].goals if self._players else []

    @property
    def achieved(self) -> list[str]:
        """The goals that the first env has achieved in this episode, as of the last `act`."""
        return list(dict.fromkeys(self._players[0].achieved)) if self._players else []

    @property
    def has_masks(self) -> bool:
        """Whether it has met an `action_mask` in training."""
        return bool(self._state.get("has_masks"))

    @property
    def action_names(self) -> list[str]:
        """The names of the actions in order, or none if the environment gives none."""
        return list(self._environment.action_names or ())

    @property
    def epsilon(self) -> float:
        """The share of random actions that it takes by default."""
        return self.settings.eval.epsilon if self.spec.learns else 1

    @cached_property
    def spec(self) -> RolloutSpec:
        """The agent's services, with the goal table and observation statistics from training."""
        if not self._finalizer.alive:
            raise InputError("the agent has been closed")
        spec = self.resources.enter_context(self._start_services())
        policy = self.policy
        return replace(spec, catalogue=policy.catalogue, env_statistics=policy.env_statistics)

    def players(self, count: int) -> list[Player]:
        """Returns the objects that track each env's episode in a batch.

        Args:
            count: The number of envs.
        """
        spec = self.spec
        for place in range(len(self._players), count):
            seed = np.random.SeedSequence([self.settings.seed, place]).spawn(2)[1]
            held = None
            if spec.description.gymnasium_space is not None and not (spec.task or spec.captioner):
                held = HeldStates(self._environment, spec.description, 1)
            rng = np.random.default_rng(seed)
            self._players.append(Player(spec, self.policy, self._prerequisites, held, rng))
        return self._players[:count]

    @cached_property
    def _core(self) -> GoalCore:
        """A goal core without states, used only to look up facts about goals."""
        return GoalCore(self.spec, DescribedEnvs(self.spec.description, 1))

    @cached_property
    def _llm(self) -> LLMAccess:
        if self.spec.llm:
            return self.spec.llm
        assert self._start_llm is not None
        return self.resources.enter_context(self._start_llm())

    @cached_property
    def _plays_own_env(self) -> bool:
        """Whether the environment's own Gymnasium env tells all that the agent needs."""
        kind, spec = type(self._environment), self.spec
        if self.policy.env_statistics is not None and kind.make_vec is not Environment.make_vec:
            return False  # the wrappers that learned are those of the `VectorEnv`
        can_make = self._environment.defines("make") or self._environment.gymnasium_id
        if spec.task or spec.captioner or not can_make:
            return False
        return spec.description.gymnasium_space is not None

    @property
    def _observation_shape(self) -> tuple[int, ...] | None:
        """The shape of an observation of `make_env`."""
        env = self.spec.description
        if env.has_commands:
            return None
        return (env.gymnasium_space if self._plays_own_env else env.observation_space).shape


def _as_batch(
    observations: Any, infos: Any, shape: tuple[int, ...] | None
) -> list[tuple[Any, dict[str, Any]]] | None:
    """Returns each state of a batch of observations of that shape, or None for a single one."""
    if isinstance(infos, list | tuple):
        if len(infos) != len(observations):
            raise InputError(f"{len(observations)} observations came with {len(infos)} infos")
        return list(zip(observations, infos, strict=True))
    if shape is None or np.shape(observations)[1:] != shape or not np.shape(observations):
        return None
    return list(zip(observations, split_infos(infos or {}, len(observations)), strict=True))
