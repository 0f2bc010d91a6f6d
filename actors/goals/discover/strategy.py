"""Puts the parts of `goals.strategy=discover` together."""

from collections.abc import Iterator
from functools import cached_property

from actors.envs.description import EnvDescription
from actors.goals.adaptive import AdaptiveStrategy
from actors.goals.discover.attempts import Attempts
from actors.goals.discover.coordinator import DiscoveryCoordinator
from actors.goals.discover.options import DiscoverOptions, default_settings
from actors.goals.discover.phrases import facts, outline
from actors.goals.discover.questions import PLACEHOLDERS, PROMPTS, Questions
from actors.goals.discover.source import DiscoveredGoals
from actors.goals.discover.table import SLOTS
from ellm_common.errors import UserCodeError
from llm_service.queries import Answers, Query


class Discover(AdaptiveStrategy):
    """Has the LLM grade the captions met in play. `ellm goals` shows only what it imagines."""

    Options = DiscoverOptions
    default_settings = staticmethod(default_settings)
    needs = "a `description`"
    placeholders = PLACEHOLDERS
    prompts = PROMPTS
    source = DiscoveredGoals
    coordinator = DiscoveryCoordinator
    explorer = Attempts
    most_for_one_action = 0.15  # a discovered goal may be out of reach for good
    outline = staticmethod(outline)

    def suits(self) -> bool:
        description = self.environment.description
        return isinstance(description, str) and bool(description.strip())

    def check_environment(self, env: EnvDescription) -> None:
        names = self._questions.action_names
        if names and (env.has_commands or not env.action_count):
            raise UserCodeError("action_names are only for Discrete actions; leave them out")
        if names and len(names) != env.action_count:
            raise UserCodeError(f"it has {env.action_count} actions, but {len(names)} action_names")

    def sample_query(self) -> Query:
        return self._questions.grade("You make progress.")

    def queries(self, caption: str) -> list[Query]:
        return list(map(self._questions.next_step, facts(caption)))

    def goals(self, caption: str, answers: Answers) -> Iterator[str]:
        return (goal for query in self.queries(caption) for goal in answers[query][:1])

    @classmethod
    def flag_actions(cls, env: EnvDescription) -> list[int | None]:
        """Returns the deeds' actions, or else a flag for each action and one for each goal slot."""
        if env.deeds:
            return list(env.caption_actions)
        return [*range(env.action_count), *[None] * SLOTS]

    @cached_property
    def _questions(self) -> Questions:
        return Questions(
            self.templates, self.environment.description, self.environment.action_names
        )
