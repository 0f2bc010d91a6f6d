"""Where goals come from: the LLM, or a baseline that does without it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from actors.envs.batched import EnvView
from actors.envs.registry import load_environment
from actors.goals.episode import EpisodeGoals
from actors.goals.spec import GoalSpec
from ellm_common.errors import UserCodeError
from llm_service.client import MEMO_LIMIT, GoalClient, Tier
from llm_service.queries import Exchange, Goals


class GoalSource:
    """Gives an actor's environments their goals. The base class gives none."""

    width = 0
    """The most goals that a state can have."""
    reads_states = False
    """Whether `suggest` needs the captions of the states."""

    def __init__(self, envs: EnvView, spec: GoalSpec, options: Any = None) -> None:
        self.envs = envs
        """The actor's batch of environments."""
        self.spec = spec
        """The run's goal settings and services."""
        self.options = options
        """The options of its method."""
        self.lookups = [0] * len(Tier)
        """How many look-ups the memo, the cache and the LLM have each served."""

    def goals(self, indices: np.ndarray) -> Sequence[Sequence[str]]:
        """Returns a list of at most `width` goals for each environment.

        Args:
            indices: The environments that need goals.
        """
        return [()] * len(indices)

    def suggest(self, indices: np.ndarray, states: Sequence[str]) -> Sequence[Goals | None]:
        """Returns each environment's goals, or None where they are not ready yet.

        Args:
            indices: The environments that need goals.
            states: Their state captions, if it `reads_states`.
        """
        found = self.goals(indices)
        for goals in found:
            if isinstance(goals, str) or len(goals) > self.width:
                raise UserCodeError(
                    f"a state's goals must be a list no longer than the goal source's `width`, "
                    f"which is {self.width}, not {goals!r:.80}"
                )
        return [tuple(filter(None, goals)) for goals in found]

    def wait(self, timeout: float) -> None:
        """Waits until more goals may be ready.

        Args:
            timeout: The longest wait, in seconds.
        """

    def aims(self, episode: EpisodeGoals) -> Goals:
        """Returns the active goals that are worth exploring towards just now.

        Args:
            episode: One environment's current goals.
        """
        return episode.active

    def targets(self, episode: EpisodeGoals) -> Goals:
        """Returns the goals that `policy.goal_pointer` may point to.

        Args:
            episode: One environment's current goals.
        """
        return episode.suggested

    def note(self, episode: EpisodeGoals, action: int | None, caption: str) -> None:
        """Takes note of a transition that has a caption.

        Args:
            episode: The environment's goals before the step.
            action: The action, or None unless actions are `Discrete`.
            caption: The transition's caption.
        """

    def flags(self, goals: Sequence[str]) -> np.ndarray:
        """Returns, as `[goals, flags]`, which of the environment's deeds would achieve each goal.

        Args:
            goals: The goals to describe.
        """
        deeds, similarity = self.envs.deeds, self.spec.similarity
        if not deeds or similarity is None:
            return np.zeros((len(goals), len(deeds)), bool)
        return self.spec.threshold < similarity.scores(deeds, goals).T

    def goals_behind(self, command: str, state: str) -> Goals | None:
        """Returns the goals that a text game's command achieves, or None to ask the matcher.

        Args:
            command: One of a state's commands.
            state: That state's caption.
        """
        return None

    def flag_of(self, caption: str) -> int | None:
        """Returns the index of the flag that a caption achieves, or None.

        Args:
            caption: A transition's caption.
        """
        return self._deed_numbers.get(caption)

    def exchanges(self, state: str, goal: str) -> list[Exchange] | None:
        """Returns the LLM's questions and answers behind a goal, or None if unknown.

        Args:
            state: The state's caption.
            goal: One of that state's goals.
        """
        return None

    @cached_property
    def _deed_numbers(self) -> dict[str, int]:
        return {deed: number for number, deed in enumerate(self.envs.deeds)}


class LLMGoals(GoalSource):
    """Gives the goals that the LLM suggests. An environment waits until its state has an answer."""

    reads_states = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.width = self.spec.goals.max_goals
        self._memo: dict[str, Goals] = {}
        self._parked: set[int] = set()

    def suggest(self, indices: np.ndarray, states: Sequence[str]) -> Sequence[Goals | None]:
        found = list(map(self._memo.get, states))
        if None not in found and not self._parked:
            self.lookups[Tier.MEMO] += len(found)
            return found
        if len(self._memo) > MEMO_LIMIT:
            self._memo.clear()
        new = list(dict.fromkeys(compress(states, (goals is None for goals in found))))
        answers = dict(zip(new, self._client.request(new) if new else [], strict=True))
        for row, (index, state) in enumerate(zip(indices.tolist(), states, strict=True)):
            goals, tier = answers.get(state, (found[row], Tier.MEMO))
            self.lookups[tier] += index not in self._parked
            if goals is None:
                self._parked.add(index)
            else:
                self._parked.discard(index)
                found[row] = self._memo[state] = goals
        return found

    def wait(self, timeout: float) -> None:
        self._client.wait(timeout)

    def exchanges(self, state: str, goal: str) -> list[Exchange] | None:
        return self._client.exchanges(state, goal)

    @cached_property
    def _client(self) -> GoalClient:
        assert self.spec.llm is not None
        return GoalClient(self.spec.llm, load_environment(self.spec.env))


class ShuffledGoals(LLMGoals):
    """Stands for the LLM's goals with their grades on the wrong events. A strategy does that."""


class AllDeeds(GoalSource):
    """Gives every one of the environment's deeds as a goal, in every state."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._deeds = tuple(self.envs.deeds)
        self.width = len(self._deeds)

    def suggest(self, indices: np.ndarray, states: Sequence[str]) -> Sequence[Goals | None]:
        return [self._deeds] * len(indices)

    def _flagged(self, flags: np.ndarray) -> list[Goals]:
        return [tuple(compress(self._deeds, row)) for row in np.asarray(flags).tolist()]


class OracleGoals(AllDeeds):
    """Gives the deeds that are right just now, by ground truth."""

    def suggest(self, indices: np.ndarray, states: Sequence[str]) -> Sequence[Goals | None]:
        return self._flagged(self.envs.oracle(indices))


class Subgoals(AllDeeds):
    """A downstream task's next step, by each of its names."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.width = 1 + len(self.envs.aliases)

    def suggest(self, indices: np.ndarray, states: Sequence[str]) -> Sequence[Goals | None]:
        return self._flagged(self.envs.subgoals(indices))
