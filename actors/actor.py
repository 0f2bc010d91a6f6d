"""An agent at work: the core's goals, and a policy that acts on them."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import torch

from actors.envs.batched import EnvView
from actors.envs.commands import mark_goals
from actors.envs.masks import check_some_allowed
from actors.fragment import States
from actors.goals.choice import adaptive_strategy
from actors.goals.core import GoalCore
from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.explorer import ExplorerFactory
from actors.policy.conditioning import NetworkInput
from actors.policy.epsilon_greedy import EpsilonGreedy, QFunction
from actors.policy.frames import FrameStack
from actors.policy.texts import ActorTexts
from actors.spec import RolloutSpec


class Actor:
    """Observes environments and chooses their actions. The caller steps them."""

    def __init__(
        self,
        spec: RolloutSpec,
        envs: EnvView,
        q_function: QFunction | None,
        rng: np.random.Generator,
        explorers: Sequence[ExplorerFactory] = (),
    ) -> None:
        self.envs = envs
        self.core = GoalCore(spec, envs)
        self.conditioning = spec.conditioning
        self.texts = ActorTexts(spec.conditioning, spec.similarity, self.core.flags)
        strategy = adaptive_strategy(spec.goals)
        most = strategy.most_for_one_action if strategy else 1
        self.policy = EpsilonGreedy(
            q_function, envs.action_count, rng, spec.exploration, spec.guide, most
        )
        self.explorers = [create(self.core.source, rng) for create in explorers]
        self.frames = FrameStack(envs.count, envs.history, envs.observation_space.shape)
        self._masks: np.ndarray | None = None
        """The allowed actions of the states last seen."""
        self._commands: list[Sequence[str]] = []
        """Their commands, in a text game."""
        self._goal_commands: list[list[int]] = []

    def start_episodes(self, indices: np.ndarray) -> None:
        """Forgets these environments' last episodes."""
        self.core.start_episodes(indices.tolist())
        self.frames.reset(indices)
        for explorer in self.explorers:
            explorer.start_episodes(indices.tolist())

    def see(self, episodes: list[EpisodeGoals]) -> States:
        """Returns what the policy is shown. Call it once for each step, since it stacks frames."""
        indices = indices_of(episodes)
        seen = np.asarray(self.envs.observe(indices))
        if seen.dtype.kind == "f":
            seen = seen.astype(np.float32, copy=False)
        if self.conditioning.settings.goal_pointer:
            wanted = [self.core.flags(self.core.source.targets(e)).any(0) for e in episodes]
            shape = len(indices), len(self.core.flag_actions)
            self.envs.point_out(indices, seen, np.array(wanted, bool).reshape(shape))
        self._masks, blocked = self.envs.action_masks(indices), None
        if self.envs.has_commands:
            self._see_commands(episodes, seen)
        elif self._masks is not None:  # a last state may allow nothing, but needs a value
            self._masks = np.asarray(self._masks, bool)
            blocked = ~self._masks & self._masks.any(1, keepdims=True)

        active = [each.active for each in episodes]
        goals = self.texts.goal_ids(active, max([self.core.source.width, *map(len, active)]))
        captions = unused = np.zeros((len(indices), 0), np.int32)
        if self.conditioning.keeps_caption:
            captions = self.texts.table.intern(self.envs.captions_for_policy(indices))[:, None]
        shown = goals if self.conditioning.shows_goals else unused
        return States(self.frames.push(indices, seen), shown, captions, blocked)

    def _see_commands(self, episodes: list[EpisodeGoals], rows: np.ndarray) -> None:
        """Finds the commands that could achieve a goal, and marks them in a text game's rows."""
        self._commands = self.envs.commands(indices_of(episodes))
        self._goal_commands = self.core.goal_commands(episodes, self._commands)
        if self.conditioning.marks_commands:
            for row, places in zip(rows, self._goal_commands, strict=True):
                mark_goals(row, places)

    def choose(
        self,
        episodes: list[EpisodeGoals],
        states: States,
        acting: np.ndarray,
        more_inputs: Mapping[str, np.ndarray] | None = None,
    ) -> np.ndarray:
        """Returns an action for each state. Only those flagged in `acting` will be taken."""
        indices = indices_of(episodes)
        more = dict(more_inputs or {})
        for explorer in self.explorers:
            more |= explorer.inputs(indices)

        def inputs(rows: np.ndarray) -> NetworkInput:
            chosen = States._make(None if each is None else each[rows] for each in states)
            return self.inputs(chosen, {name: values[rows] for name, values in more.items()})

        def aims(row: int) -> Sequence[int]:
            if self.envs.has_commands:
                return self._goal_commands[row]
            return self.core.actions_for(self.core.source.aims(episodes[row]))

        aimed = aims if self.core.source.width > 0 else None
        allowed = None if self._masks is None else self._masks[acting]
        check_some_allowed(allowed)
        actions = self.policy(indices, states.observations, inputs, aimed, self._masks)
        stepping = list(compress(episodes, acting.tolist()))
        for explorer in self.explorers:
            steered = explorer.steer(stepping, actions[acting], self.policy.explored[acting])
            actions[acting] = _if_allowed(np.asarray(steered), actions[acting], allowed)
        for row in np.flatnonzero(acting) if self.envs.has_commands else ():
            episodes[row].command = self._commands[row][actions[row]]
        self.core.before_step(stepping)
        return actions

    def inputs(self, states: States, more: Mapping[str, np.ndarray]) -> NetworkInput:
        """Returns what the network is given for these states, with `more` inputs by name."""
        tensors = {name: torch.from_numpy(values).float() for name, values in more.items()}
        return self.texts.inputs(states) | tensors

    def observe(
        self,
        episodes: list[EpisodeGoals],
        actions: np.ndarray,
        captions: list[str],
        ended: np.ndarray,
    ) -> tuple[list[Payment], np.ndarray | None]:
        """Takes in what the actions did. Returns their payments, and an explorer's labels."""
        payments = self.core.pay(episodes, actions.tolist(), captions, ended.tolist())
        indices = indices_of(episodes)
        labels = None
        for explorer in self.explorers:
            found = explorer.note(indices, actions, captions, payments)
            labels = labels if found is None else found
        return payments, labels


def _if_allowed(wanted: np.ndarray, others: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
    """Returns the `wanted` actions, with one of the `others` in place of each that is masked."""
    if masks is None:
        return wanted
    is_allowed = (masks & (wanted[:, None] == np.arange(masks.shape[1]))).any(1)
    return np.where(is_allowed, wanted, others)


def indices_of(episodes: Sequence[EpisodeGoals]) -> np.ndarray:
    return np.array([each.index for each in episodes], int)
