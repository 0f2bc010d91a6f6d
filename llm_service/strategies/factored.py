"""Goals from small questions about the things, needs and recipes of a survival game."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any

from pydantic import Field

import ellm_common.settings
from ellm_common.errors import InputError
from llm_service.queries import NO_GOAL, Answers, Choice, Query
from llm_service.strategies.base import Strategy
from llm_service.strategies.scene import Scene, listed

IGNORE = "ignore"
AT_STATION, ON_GROUND = "at a workstation", "on the ground"


@dataclass(frozen=True)
class Vocabulary:
    """The words that an environment's actions are made of, but not which go together."""

    thing_verbs: tuple[str, ...]
    """The verbs that might apply to a thing in view."""
    build_verbs: tuple[str, ...]
    """The verbs for building something."""
    buildables: tuple[str, ...]
    """The things that might be built."""
    materials: tuple[str, ...]
    """Items that something might be built of."""
    stations: tuple[str, ...]
    """The things that count as a workstation."""
    bare_actions: tuple[str, ...]
    """Actions that take no object."""


class Factored(Strategy):
    """Asks multiple-choice questions about each need, each thing in view and each recipe.

    A buildable thing is a goal when the state fits the answers on what, how and where it is built.
    There are only so many questions, so the cache soon holds them all.
    """

    needs = "a `vocabulary`, and the prompts `thing`, `material`, `build` and `need`"
    asks_per_state = False
    placeholders = MappingProxyType(
        {
            "thing": (["thing", "answer"], ["verbs"]),
            "material": (["buildable", "answer"], ["materials"]),
            "build": (["buildable", "answer"], ["verbs"]),
            "need": (["need", "answer"], ["verbs"]),
        }
    )

    class Options(ellm_common.settings.Options):
        min_probability: float = Field(default=0.5, gt=0, le=1)
        """The likeliest answer is a goal, and so is any other with this much probability."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._words: Vocabulary = self.environment.vocabulary
        remember = lru_cache(maxsize=4096)
        self._thing, self._need = remember(self._about_thing), remember(self._about_need)

    def suits(self) -> bool:
        return bool(self._words) and {"thing", "material", "build", "need"} <= {*self.templates}

    def check_caption(self, caption: str, name: str) -> None:
        if _parse(caption) == Scene():
            raise InputError(
                f'{name} names nothing to ask about. Write it like "You see a cow and water. '
                'You have wood. You feel sleepy.", or set goals.strategy=open for free text'
            )

    def queries(self, caption: str) -> list[Query]:
        scene = _parse(caption)
        recipes = [query for pair in self._recipes.values() for query in pair if scene.items]
        return [*map(self._need, scene.needs), *recipes, *map(self._thing, scene.in_sight)]

    def goals(self, caption: str, answers: Answers) -> Iterator[str]:
        scene = _parse(caption)
        for need in scene.needs:
            yield from answers[self._need(need)]
        if scene.items:
            yield from self._within_means(scene, answers)
        for thing in scene.in_sight:
            yield from answers[self._thing(thing)]

    @cached_property
    def _recipes(self) -> dict[str, tuple[Choice, Choice]]:
        nouns = self._words.buildables
        return {noun: (self._about_material(noun), self._about_building(noun)) for noun in nouns}

    def _within_means(self, scene: Scene, answers: Answers) -> Iterator[str]:
        for noun, (material, building) in self._recipes.items():
            # A station cannot need itself, whatever the model says.
            has_station = not {noun, *scene.in_sight}.isdisjoint(self._words.stations)
            for verb, _, place in (way.partition(" it ") for way in answers[building]):
                if set(answers[material]) & set(scene.items) and (
                    has_station or place != AT_STATION
                ):
                    yield f"{verb} {noun}"

    def _about_thing(self, thing: str) -> Choice:
        answers = {verb: f"{verb} {thing}" for verb in self._words.thing_verbs} | {IGNORE: NO_GOAL}
        return self._choice("thing", {"verbs": listed([*answers], "or")}, {"thing": thing}, answers)

    def _about_material(self, noun: str) -> Choice:
        answers = {material: material for material in self._words.materials}
        fixed = {"materials": listed(self._words.materials, "or")}
        return self._choice("material", fixed, {"buildable": _a(noun)}, answers)

    def _about_building(self, noun: str) -> Choice:
        verbs = self._words.build_verbs
        ways = [f"{verb} it {place}" for verb in verbs for place in (AT_STATION, ON_GROUND)]
        fixed = {"verbs": listed(verbs, "or")}
        return self._choice("build", fixed, {"buildable": _a(noun)}, {way: way for way in ways})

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
        return Choice(
            *self.templates[template].options(fixed, asked, goal_by_answer),
            goals=tuple(goal_by_answer.values()),
            min_probability=self.options.min_probability,
        )


_parse = lru_cache(maxsize=1024)(Scene.parse)


def _a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
