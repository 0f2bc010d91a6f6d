"""The latest states of Gymnasium envs that someone else steps."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from actors.envs.adapter import checked_caption, checked_deeds, oracle_flags
from actors.envs.description import DescribedEnvs, EnvDescription
from actors.envs.environment import Environment
from actors.envs.inputs import Converter, as_batch, learner_inputs
from actors.envs.masks import read_masks
from actors.envs.states import State
from actors.envs.text_games import command_masks, commands_of, text_rows


def describe_captioned(environment: Environment, action_space: Any) -> EnvDescription:
    """Describes an `Environment` for a Gymnasium env with these actions, without making one."""
    discrete = isinstance(action_space, Discrete)
    first = int(action_space.start) if discrete else 0
    deeds = checked_deeds(
        environment.deeds if discrete else dict.fromkeys(environment.deeds), action_space
    )
    return EnvDescription(
        action_count=int(action_space.n) if discrete else 0,
        deeds=tuple(deeds),
        caption_actions=tuple(None if e is None else int(e) - first for e in deeds.values()),
        aliases=dict(environment.aliases),
        first_action=first,
    )


class HeldStates(DescribedEnvs):
    """Keeps the latest state of each env, and captions it with an `Environment`."""

    def __init__(self, environment: Environment, description: EnvDescription, count: int) -> None:
        super().__init__(description, count)
        self.states = [State(None, {})] * count
        self._environment = environment
        self._space = description.gymnasium_space

    def advance(
        self, indices: Sequence[int], actions: Sequence[Any], states: Sequence[State]
    ) -> list[str]:
        """Takes the states that actions have led to, and returns each transition's caption."""
        held, captioner, captions = self.states, self._environment.caption_transition, []
        for index, action, state in zip(indices, actions, states, strict=True):
            captions.append(captioner(held[index], action, state))
            held[index] = state
        return _checked(captions, "caption_transition")

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        return self._captions(self._environment.caption_state, "caption_state", indices)

    def captions_for_policy(self, indices: np.ndarray) -> list[str]:
        return self._captions(self._environment.caption_for_policy, "caption_for_policy", indices)

    def succeeded(self, indices: np.ndarray) -> np.ndarray:
        return np.array([self._environment.succeeded(self.states[e]) for e in indices], bool)

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        return oracle_flags(self._environment, self.deeds, [self.states[e] for e in indices])

    def commands(self, indices: np.ndarray) -> list[Sequence[str]]:
        return [commands_of(self._environment, self.states[each]) for each in indices]

    def action_masks(self, indices: np.ndarray) -> np.ndarray | None:
        if self.has_commands:
            return command_masks(self.commands(indices))
        return read_masks([self.states[each] for each in indices], self.action_count)

    def observe(self, indices: np.ndarray) -> np.ndarray:
        if self.has_commands:
            return text_rows(self._environment, [self.states[each] for each in indices])
        observations = [self.states[index].observation for index in indices.tolist()]
        return as_batch(self.observation_space, list(map(self._convert, observations)))

    @cached_property
    def _convert(self) -> Converter:
        seen_as, view = self._environment.settings.observation, self._environment.grid_view
        return learner_inputs(self._space, seen_as, view=view)[1]

    def _captions(
        self, captioner: Callable[[State], str], name: str, indices: np.ndarray
    ) -> list[str]:
        states = self.states
        return _checked([captioner(states[index]) for index in indices.tolist()], name)


def _checked(captions: list[Any], name: str) -> list[str]:
    return [each if type(each) is str else checked_caption(each, name) for each in captions]
