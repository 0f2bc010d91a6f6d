"""An agent at work: the core's goals, and a policy that acts on them."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import torch

from actors.envs.batched import EnvView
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
            wanted = [self.core.flags(each.suggested).any(0) for each in episodes]
            shape = len(indices), len(self.core.flag_actions)
            self.envs.point_out(indices, seen, np.array(wanted, bool).reshape(shape))

        active = [each.active for each in episodes]
        goals = self.texts.goal_ids(active, max([self.core.source.width, *map(len, active)]))
        captions = unused = np.zeros((len(indices), 0), np.int32)
        if self.conditioning.keeps_caption:
            captions = self.texts.table.intern(self.envs.captions_for_policy(indices))[:, None]
        shown = goals if self.conditioning.shows_goals else unused
        return States(self.frames.push(indices, seen), shown, captions)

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
            chosen = States(*(column[rows] for column in states))
            return self.inputs(chosen, {name: values[rows] for name, values in more.items()})

        def aims(row: int) -> Sequence[int]:
            return self.core.actions_for(self.core.source.aims(episodes[row]))

        has_goals = self.core.source.width > 0
        actions = self.policy(indices, states.observations, inputs, aims if has_goals else None)
        stepping = list(compress(episodes, acting.tolist()))
        for explorer in self.explorers:
            explores = self.policy.explored[acting]
            actions[acting] = explorer.steer(stepping, actions[acting], explores)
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


def indices_of(episodes: Sequence[EpisodeGoals]) -> np.ndarray:
    return np.array([each.index for each in episodes], int)
