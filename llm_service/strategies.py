"""The ways to ask for goals. A strategy turns a caption into the queries that answer it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from llm_service.queries import Choice, Completion, Query
from llm_service.scene import Scene, listed
from llm_service.settings import GoalSettings
from llm_service.templates import Templates

NO_STATION = "no workstation"


@dataclass(frozen=True)
class Vocabulary:
    """The words that an environment's actions are made of, but not which go together."""

    thing_verbs: tuple[str, ...]
    """What might be done to a thing in view."""
    build_verbs: tuple[str, ...]
    buildables: tuple[str, ...]
    stations: tuple[str, ...]
    """Things whose presence makes it worth asking about an item again."""
    bare_actions: tuple[str, ...]
    """Actions that take no object."""


class Strategy(Protocol):
    def queries(self, caption: str) -> list[Query]:
        """The goals for `caption` are the union of these queries' goals."""


class Factored:
    """One multiple-choice question per need, item held and thing in view.

    There are only so many, so the cache soon holds them all.
    """

    def __init__(
        self, settings: GoalSettings, templates: Templates, vocabulary: Vocabulary
    ) -> None:
        self._settings = settings
        self._words = vocabulary
        self._templates = templates
        remember = lru_cache(maxsize=4096)
        self._thing, self._item = remember(self._about_thing), remember(self._about_item)
        self._need = remember(self._about_need)

    def queries(self, caption: str) -> list[Query]:
        scene = Scene.parse(caption)
        things = dict.fromkeys(scene.things + scene.faced)
        stations = [_a(thing) for thing in things if thing in self._words.stations] or [NO_STATION]
        return [
            *(self._need(need) for need in scene.needs),
            *(self._item(item, station) for item in scene.items for station in stations),
            *(self._thing(thing) for thing in things),
        ]

    def _about_thing(self, thing: str) -> Choice:
        verbs = self._words.thing_verbs
        answers = {verb: f"{verb} {thing}" for verb in verbs}
        return self._choice("thing", {"verbs": listed(verbs, "or")}, {"thing": thing}, answers)

    def _about_item(self, item: str, station: str) -> Choice:
        verbs, nouns = self._words.build_verbs, self._words.buildables
        answers = {f"{verb} {_a(noun)}": f"{verb} {noun}" for verb in verbs for noun in nouns}
        fixed = {"verbs": listed(verbs, "or"), "buildables": ", ".join(nouns)}
        return self._choice("item", fixed, {"item": item, "station": station}, answers)

    def _about_need(self, need: str) -> Choice:
        verbs = self._words.thing_verbs + self._words.bare_actions
        answers = {verb: verb for verb in verbs}
        return self._choice("need", {"verbs": listed(verbs, "or")}, {"need": need}, answers)

    def _choice(
        self,
        template: str,
        fixed: Mapping[str, str],
        asked: Mapping[str, str],
        goal_by_answer: Mapping[str, str],
    ) -> Choice:
        prefix, question, ending = self._templates[template].fill(fixed, asked)
        stem = question.rstrip(" ")  # tokenizers attach a space to the word after it
        return Choice(
            prefix=prefix,
            question=stem,
            continuations=tuple(question[len(stem) :] + each + ending for each in goal_by_answer),
            goals=tuple(goal_by_answer.values()),
            min_probability=self._settings.min_probability,
        )


class OpenEnded:
    """The paper's way: the whole caption in, a free-form list out."""

    def __init__(
        self, settings: GoalSettings, templates: Templates, vocabulary: Vocabulary
    ) -> None:
        self._settings = settings
        self._template = templates["open"]
        verbs = vocabulary.thing_verbs + vocabulary.build_verbs + vocabulary.bare_actions
        self._fixed = {"verbs": ", ".join(verbs)}

    def queries(self, caption: str) -> list[Query]:
        prefix, question, _ = self._template.fill(
            self._fixed, {"caption": " ".join(caption.split())}
        )
        return [Completion(prefix, question, self._settings.temperature, self._settings.max_tokens)]


def create_strategy(
    settings: GoalSettings, templates: Templates, vocabulary: Vocabulary
) -> Strategy:
    if settings.strategy == "open":
        return OpenEnded(settings, templates, vocabulary)
    return Factored(settings, templates, vocabulary)


def _a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
