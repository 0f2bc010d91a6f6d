"""Steps a batch of environments with an actor's actions, and gives the rows for the replay."""

from collections.abc import Callable
from itertools import compress

import numpy as np

from actors.actor import Actor, indices_of
from actors.envs.batched import BatchedEnv, Transitions, one_each
from actors.envs.episodes import Episode
from actors.fragment import NO_DEED, Kind, Rows
from actors.goals.episode import Payment
from actors.spec import RolloutSpec
from actors.stopwatch import Stopwatch


class GoalLoop:
    def __init__(
        self,
        spec: RolloutSpec,
        envs: BatchedEnv,
        actor: Actor,
        world_seeds: Callable[[int], np.ndarray],
    ) -> None:
        """`world_seeds` gives the seeds of that many new episodes."""
        self.envs = envs
        self.actor = actor
        self.finished: list[tuple[int, Episode]] = []
        """The finished episodes, as pairs of an environment's index and the episode's record."""
        self.clock = Stopwatch(rest="waiting for the learner")
        self._spec = spec
        self._world_seeds = world_seeds
        self._out_of_time = np.zeros(envs.count, bool)
        """After the time limit, an environment stays for one more turn, without acting. The
        learner bootstraps from its last state, which needs goals like any other."""
        self._restart(np.arange(envs.count))

    def step(self, indices: np.ndarray) -> Rows:
        """Advances those of the environments that are not waiting for the LLM."""
        actor = self.actor
        with self.clock("goals"):
            available = self.envs.available(indices)
            episodes = actor.core.suggest(available)
            if self.envs.lockstep and len(episodes) < len(available):
                episodes = []
        ready = indices_of(episodes)
        live = ~self._out_of_time[ready]
        with self.clock("policy"):
            states = actor.see(episodes)
            actions = actor.choose(episodes, states, live)

        acting = ready[live]
        transitions = self.envs.step(acting, actions[live])
        ended = transitions.terminated | transitions.truncated
        with self.clock("reward"):
            stepped = list(compress(episodes, live.tolist()))
            payments, labels = actor.observe(stepped, actions[live], transitions.captions, ended)

        rewards = _spread(self._rewards(acting, payments, transitions), live, 0)
        terminated = transitions.terminated
        if terminated.any() and not (self._spec.task or self._spec.game_weight):
            # Doing as told may end an episode, which must not cost the rewards that were to come.
            terminated = terminated & ~np.array([each.was_called_for for each in payments])
        outcomes = np.where(terminated, Kind.TERMINAL, Kind.STEP).astype(np.uint8)
        kinds = _spread(outcomes, live, Kind.FINAL)
        deeds = None if labels is None else _spread(labels, live, NO_DEED)
        self._out_of_time[acting] = ended & ~terminated
        if ended.any():
            records = self.envs.episodes(acting[ended])
            self.finished += zip(acting[ended].tolist(), records, strict=True)
        over = ready[kinds != Kind.STEP]
        actor.core.end_episodes(over.tolist())
        self._restart(over)
        seen = actor.frames.newest(states.observations), states.goals, states.captions
        claimed = None if self._spec.task else _with_claims(payments, live)
        return Rows(ready, *seen, actions, rewards, kinds, deeds, states.blocked, claimed)

    def _rewards(
        self, acting: np.ndarray, payments: list[Payment], transitions: Transitions
    ) -> np.ndarray:
        """Returns a downstream task's rewards, or else the core's, with any share of the game's."""
        if self._spec.task:
            return one_each(transitions.rewards, acting, "step").clip(-1, 1).astype(np.float32)
        rewards = np.array([each.reward for each in payments], np.float32)
        if self._spec.game_weight:
            rewards += self._spec.game_weight * one_each(transitions.rewards, acting, "step")
        return rewards

    def _restart(self, indices: np.ndarray) -> None:
        if len(indices):
            self.envs.reset(indices, self._world_seeds(len(indices)))
            self.actor.start_episodes(indices)
            self._out_of_time[indices] = False


def _with_claims(payments: list[Payment], live: np.ndarray) -> np.ndarray | None:
    """Returns the column of the payments that have claims, if any has."""
    rows = [row for row, each in enumerate(payments) if each.claim]
    if not rows:
        return None
    column = np.zeros(len(payments), object)
    for row in rows:
        column[row] = payments[row]
    return _spread(column, live, 0)


def _spread(values: np.ndarray, places: np.ndarray, fill: int) -> np.ndarray:
    """Returns an array with the values in the places that a mask selects, and `fill` elsewhere."""
    column = np.full(len(places), fill, values.dtype)
    column[places] = values
    return column
