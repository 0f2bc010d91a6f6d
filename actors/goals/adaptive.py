"""The interface of a strategy that learns its goals from play, such as `discover`.

Each actor has a goal source, which takes notes. One coordinator gathers the notes of all, may ask
the LLM, and broadcasts what the sources are to go by. Checkpoints keep what it has learned.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from actors.envs.description import EnvDescription
from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.explorer import Explorer
from actors.goals.rewards import GoalReward
from actors.goals.sources import GoalSource
from actors.goals.spec import GoalSpec
from llm_service.client import QueryClient
from llm_service.queries import Exchange, Goals, Query
from llm_service.settings import STRATEGY
from llm_service.strategies.base import Strategy

Weight = Callable[[EpisodeGoals, str], float]


class AdaptiveGoals(GoalSource, ABC):
    """An actor's side of an adaptive strategy."""

    reads_states = True
    has_news = False
    """Whether it has met something that the coordinator has not heard of."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.width = self.spec.goals.max_goals

    @abstractmethod
    def take_notes(self) -> Any:
        """Returns what the coordinator should know of the play since the last call."""

    @abstractmethod
    def receive(self, broadcast: Any) -> None:
        """Takes in what the coordinator has sent, which may be the same as before.

        Args:
            broadcast: The coordinator's latest `broadcast`.
        """

    def enter(self, episode: EpisodeGoals, state: str) -> None:
        """Takes note that an episode has come to a state.

        Args:
            episode: The environment's goals, with the state before.
            state: The new state's caption.
        """

    def left(self, episode: EpisodeGoals, reward: GoalReward) -> Goals:
        """Returns those of the suggested goals that are still worth achieving.

        Args:
            episode: One environment's goals.
            reward: The rule for repeats and rarity.
        """
        return reward.left(episode, episode.suggested)

    def price(
        self, episode: EpisodeGoals, caption: str, after: str | None, weight: Weight
    ) -> Payment | None:
        """Pays for a transition itself, or returns None to have it matched with the goals.

        Args:
            episode: The environment's goals before the step.
            caption: The transition's caption.
            after: The caption of the state that it led to, or None if that is not known.
            weight: Gives what an event's worth is multiplied by in this episode.
        """
        return None

    def is_new(self, caption: str) -> bool:
        """Tells whether a caption would be news to the coordinator.

        Args:
            caption: A transition's caption.
        """
        return False

    def known_goals(self) -> Sequence[str]:
        """Returns the goals that a trained agent can be given as orders, if it can list them."""
        return ()


class Coordinator(ABC):
    """Gathers the actors' notes for an adaptive strategy, and broadcasts goals. A run has one."""

    broadcast: Any = None
    """What every actor's source is sent. Replace it with a new object when it changes."""
    holds_actors = False
    """Whether the actors should wait until `advance` has made more progress."""
    is_finished = True
    """Whether the run may end. Until it is true, `finish` is called again."""
    fault: str | None = None
    """A warning for the user, if the strategy cannot work."""

    def __init__(self, spec: GoalSpec) -> None:
        """`spec.llm` is None for the control without an LLM, and when nothing is to be learned."""
        self.spec = spec
        """The run's goal settings and services."""
        self.options: Any = STRATEGY.read_options(spec.goals.strategy, spec.goals.part_options)
        """The options of its strategy."""

    @cached_property
    def llm(self) -> QueryClient:
        """The cached LLM client: `answers(queries)` waits, and `poll(queries)` does not."""
        assert self.spec.llm is not None, "this run has no LLM"
        return QueryClient(self.spec.llm)

    @abstractmethod
    def add(self, notes: Any) -> None:
        """Takes in an actor's notes.

        Args:
            notes: One result of `take_notes`.
        """

    @abstractmethod
    def export(self) -> dict[str, Any]:
        """Returns all that it has learned, as JSON."""

    @abstractmethod
    def restore(self, stored: Mapping[str, Any]) -> None:
        """Restores what was learned, and sets `broadcast` by it.

        Args:
            stored: A result of `export`.
        """

    def resume(self, stored: Mapping[str, Any]) -> None:
        """Restores what was learned, in a run that is to learn more.

        Args:
            stored: A result of `export`.
        """
        self.restore(stored)

    def advance(self, steps: int) -> None:  # noqa: B027
        """Does a little work, such as asking the LLM, without waiting long.

        Args:
            steps: The steps of all actors so far.
        """

    def finish(self, steps: int) -> None:
        """Does a little of the remaining work, once no more notes will come.

        Args:
            steps: The steps of all actors so far.
        """
        self.advance(steps)

    def worth(self, caption: str, state: str) -> float:
        """Returns what an event is worth by now, if its source's payments have claims.

        Args:
            caption: The transition's caption.
            state: The caption of the state in which it happened.
        """
        raise NotImplementedError

    @classmethod
    def describe(cls, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Returns what `ellm discoveries` shows.

        Args:
            stored: A result of `export`.
        """
        return {"questions": 0, "captions": []}

    def rows(self) -> list[dict[str, Any]] | None:
        """Returns a few of the `captions` of `describe`, for the live page."""
        return None

    def new_exchanges(self, goals: Iterable[str]) -> dict[str, list[Exchange]]:
        """Returns the LLM's questions and answers behind the goals not yet explained.

        Args:
            goals: The goals lately suggested.
        """
        return {}

    def explanation(self) -> str | None:
        """Returns the reason why nothing pays, if it knows one."""
        return None


class AdaptiveStrategy(Strategy):
    """A strategy whose goals come from its `source` and `coordinator`, and not from `queries`."""

    source: type[AdaptiveGoals]
    """The class of each actor's goal source."""
    coordinator: type[Coordinator]
    """The class of the run's coordinator."""
    explorer: type[Explorer] | None = None
    """The class that steers each actor's exploration, if any."""
    most_for_one_action = 1.0
    """The largest share of the exploration towards goals that any one action gets."""

    def queries(self, caption: str) -> Sequence[Query]:
        return ()

    def check_environment(self, env: EnvDescription) -> None:
        """Raises an `InputError` before a run, if the environment does not suit.

        Args:
            env: The environment's spaces and deeds.
        """

    def sample_query(self) -> Query | None:
        """Returns a question like those that its coordinator asks, for `ellm doctor` to try."""
        return None

    @classmethod
    def flag_actions(cls, env: EnvDescription) -> list[int | None]:
        """Returns the action behind each of the flags that its source gives a goal.

        Args:
            env: The environment's spaces and deeds.
        """
        return list(env.caption_actions)

    @staticmethod
    def outline(text: str) -> str:
        """Returns the form that near-duplicates share, so that `goals.deny` covers them all.

        Args:
            text: A goal or a caption.
        """
        return text
