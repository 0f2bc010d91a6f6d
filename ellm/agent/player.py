"""Lets an actor play in one env that someone else steps."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from actors.actor import Actor
from actors.envs.batched import EnvView
from actors.envs.held import HeldStates
from actors.envs.states import check_usable, kept_state
from actors.goals.episode import EpisodeGoals, Observer
from actors.policy.conditioning import NetworkInput
from actors.spec import RolloutSpec
from ellm.agent.world import ONLY, World
from ellm_common.errors import InputError
from learner.dqn.frozen import FrozenPolicy
from learner.dqn.orders.following import OrderFollower
from learner.dqn.orders.prerequisites import Prerequisites


class Player:
    """Plays the agent in one env. Call `see`, then `choose`, which gives the env's own action."""

    def __init__(
        self,
        spec: RolloutSpec,
        policy: FrozenPolicy,
        prerequisites: Prerequisites,
        held: HeldStates | None,
        rng: np.random.Generator,
    ) -> None:
        """Takes `held` to keep a Gymnasium env's states. Without it, the env must be a `World`."""
        self.observers: list[Observer] = []
        self._spec, self._policy, self._prerequisites = spec, policy, prerequisites
        self._held, self._rng = held, rng
        self._actor: Actor | None = None
        self.reset()

    def reset(self) -> None:
        """Begins an episode."""
        self.goals: list[str] = []
        """The goals under which it last acted."""
        self.achieved: list[str] = []
        self.transition = ""
        """The caption of the step that led to the latest state."""
        self._acted: tuple[EpisodeGoals, int] | None = None
        self._follower: OrderFollower | None = None
        if self._actor:
            self._actor.start_episodes(ONLY)

    @property
    def envs(self) -> EnvView:
        """A view of the state that the player last saw."""
        assert self._actor is not None
        return self._actor.envs

    def see(self, observation: Any, info: dict[str, Any]) -> None:
        """Takes in the state that the last action has led to."""
        world, acted = info.get("world"), self._acted
        if isinstance(world, World):
            actor = self._actor_in(world.envs)
            self.transition = info["transition"]
        elif self._held:
            if not self._held.has_commands:
                check_usable(self._spec.description.gymnasium_space, observation, whole=True)
            actor, state = self._actor_in(self._held), kept_state(observation, info)
            if acted and self._held.states[0].observation is not None:
                (self.transition,) = self._held.advance([0], [self._own_action(*acted)], [state])
            self._held.states[0] = state
            self._held.action_masks(ONLY)  # so that a fault in them is blamed on this state
        else:
            raise InputError("this agent needs the `info` of an env from its make_env()")
        if self._follower is None and self._policy.takes_orders and not self._spec.task:
            self._follower = OrderFollower(actor.core, self._policy, self._prerequisites)
        if acted:
            self._acted = None
            self._take_outcome(actor, *acted)

    def choose(self, orders: Sequence[str] | None, epsilon: float) -> Any:
        """Returns an action, under orders that it knows, or else the goals of its training."""
        actor, follower = self._actor, None
        assert actor is not None
        actor.texts.trim()
        if orders is None:
            [episode] = actor.core.await_goals(ONLY)
        else:  # an order stands even if the episode has achieved it before
            episode = EpisodeGoals(0, suggested=tuple(orders), active=tuple(orders), is_order=True)
            follower = self._follower
        self._more_inputs = follower.inputs(orders or ()) if follower else {}
        actor.policy.epsilon = epsilon
        actor.policy.q_function = follower.q_function if follower and epsilon else self._policy
        shown = episode
        if orders and actor.envs.has_commands:  # its usual goals lead it to where it can obey
            [shown] = actor.core.await_goals(ONLY)
            [ordered] = actor.core.goal_commands([episode], actor.envs.commands(ONLY))
            actor.policy.q_function = partial(self._among, ordered)
        self._states = actor.see([shown])
        [action] = actor.choose([episode], self._states, np.ones(1, bool), self._more_inputs)
        self.goals, self._acted = list(episode.active), (episode, int(action))
        return self._own_action(*self._acted)

    def inputs(self) -> NetworkInput:
        """Returns what the network was given for the last choice."""
        assert self._actor is not None
        return self._actor.inputs(self._states, self._more_inputs)

    @torch.inference_mode()
    def q_values(self) -> np.ndarray:
        """Returns the network's value of each action, at the last choice."""
        return self._policy(self.inputs())[0].numpy()

    def _own_action(self, episode: EpisodeGoals, action: int) -> Any:
        env = self._spec.description
        return episode.command if env.has_commands else action + env.first_action

    def _among(self, places: list[int], inputs: NetworkInput) -> torch.Tensor:
        """Returns the values of a text game's commands, of which only these count, if any."""
        values = self._policy(inputs)
        is_ordered = torch.isin(
            torch.arange(values.shape[1]), torch.tensor(places, dtype=torch.long)
        )
        return values.masked_fill(~is_ordered, -torch.inf) if places else values

    def _actor_in(self, envs: EnvView) -> Actor:
        if self._actor is None or self._actor.envs is not envs:
            self._actor = Actor(self._spec, envs, self._policy, self._rng)
            self._follower = None
            self._actor.core.observers = self.observers
        return self._actor

    def _take_outcome(self, actor: Actor, episode: EpisodeGoals, action: int) -> None:
        [payment] = actor.core.pay([episode], [action], [self.transition], [False])
        own = actor.core.episodes[0]
        own.times = own.times | episode.times
        own.stale = True
        if self.transition and actor.envs.succeeded(ONLY)[0]:
            self.achieved += filter(None, [payment.achieved])
            if self._follower:
                self._follower.note(self.transition)
