"""Makes both captions from a state's fields, as a survey has sorted them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from actors.envs.facts import wording
from actors.envs.facts.fields import (
    UNNAMED,
    Fields,
    Value,
    flat_fields,
    is_number,
    named_fields,
    sentence,
)
from actors.envs.facts.names import why_private
from actors.envs.facts.patterns import Sample
from actors.envs.facts.sorting import kind_by_type, sort_fields
from actors.envs.families import FAMILIES, load_family
from actors.envs.states import State
from actors.envs.survey import SURVEY_STEPS, Field, Survey
from ellm_common.errors import UserCodeError

MOST_EVENTS, MOST_LEVEL_EVENTS = 4, 2
"""A caption tells so many events, the rarest first, or else so many changes of level."""
NOTHING_OF_NOTE = "Nothing is of note."

Facts = Callable[[State], Mapping[str, Any]]


@dataclass
class _Reading:
    fields: Fields
    levels: dict[str, int | None] = field(default_factory=dict)


class FieldCaptioner:
    """Captions the user's `facts`, or without those, the fields that the env names."""

    def __init__(self, facts: Facts | None, survey: Survey | None) -> None:
        self._facts = facts
        self._samples: list[Sample] = []
        self.adopt(survey or Survey())

    def adopt(self, survey: Survey) -> None:
        self.survey = survey
        self._fields = {each.name: each for each in survey.fields}
        self._family = load_family(survey.family) if survey.family in FAMILIES else None

    def learn(self, before: State, action: Any, after: State, reward: float, step: int) -> bool:
        """Adds a transition to the survey, and tells whether that needs more.

        The fields are sorted anew each time that the transitions have doubled, and at the first
        reward, which may show a field to be a copy of it.
        """
        fields = self._read(before).fields, self._read(after).fields
        self._samples.append(Sample(fields[0], _kind_of(action), fields[1], float(reward), step))
        count = len(self._samples)
        is_first_reward = reward and not any(each.reward for each in self._samples[:-1])
        if count & (count - 1) == 0 or is_first_reward:
            found = sort_fields(self._samples, None if self._facts else why_unfit)
            self.adopt(Survey(fields=found))
        if count >= SURVEY_STEPS:
            self._samples = []
        return count < SURVEY_STEPS

    def state(self, state: State) -> str:
        if self._family:
            return self._family.caption_state(state)
        reading = self._read(state)
        used = filter(None, (self._field(name, value) for name, value in reading.fields.items()))
        sentences = (
            wording.state_words(each, reading.fields[each.name], self._level(reading, each))
            for each in sorted(used, key=lambda each: each.kind != "mission")
        )
        return " ".join(dict.fromkeys(filter(None, sentences))) or NOTHING_OF_NOTE

    def transition(self, before: State, action: Any, after: State) -> str:
        if self._family:
            return self._family.caption_transition(before, action, after)
        old, new = self._read(before), self._read(after)
        events: dict[str, list[str]] = {"message": [], "text": [], "other": [], "level": []}
        changeable = self._changeable(old.fields, new.fields)
        for each in changeable:
            if each.kind == "level":
                was = self._level(old, each)
                now = wording.level_of(each, new.fields.get(each.name), was)
                new.levels[each.name] = now
                if was is not None and now is not None and now != was:
                    events["level"].append(wording.level_words(each, was, now))
            else:
                words = wording.change_words(each, *(e.fields.get(each.name) for e in (old, new)))
                events.get(str(each.kind), events["other"]).extend(words)
        # Where an env has messages, its other texts describe the state that those have led to.
        prose = "message" if any(each.kind == "message" for each in changeable) else "text"
        told = dict.fromkeys([*events[prose], *events["other"]])
        chosen = [*told][:MOST_EVENTS] or events["level"][:MOST_LEVEL_EVENTS]
        return chosen[0] if len(chosen) == 1 else " ".join(map(sentence, chosen))

    def _changeable(self, old: Fields, new: Fields) -> list[Field]:
        """Returns the fields that may have an event between two states, the rarest first."""
        found = []
        for name, value in (old | new).items():
            each = self._field(name, old.get(name) if value is None else value)
            if each is None or old.get(name) is UNNAMED:
                continue
            if name not in new:  # a nested count may go when it is 0; a flag, when nothing happens
                is_known = each.sparse and " " in name and is_number(value) and each.kind == "count"
            else:
                is_known = name in old or each.sparse or each.kind in ("message", "signal")
            if is_known:
                found.append(each)
        return sorted(found, key=lambda each: each.changes)

    def _field(self, name: str, value: Value) -> Field | None:
        """Returns how a field is told, or None if it is not. The survey may never have met it."""
        known = self._fields.get(name)
        if value is UNNAMED or (not (known or self._facts) and why_unfit(name, value)):
            return None
        known = known or Field(name=name, kind=kind_by_type(name, [value]))
        return known if known.kind else None

    def _level(self, reading: _Reading, each: Field) -> int | None:
        if each.kind == "level" and reading.levels.get(each.name) is None:
            reading.levels[each.name] = wording.level_of(each, reading.fields.get(each.name), None)
        return reading.levels.get(each.name)

    def _read(self, state: State) -> _Reading:
        """Reads a state only once, since `facts` may look at a simulator, which moves on."""
        if "reading" not in vars(state):
            facts = self._facts(state) if self._facts else None
            if self._facts and not isinstance(facts, Mapping):
                raise UserCodeError(f"facts() must return a dict by name, not {facts!r:.80}")
            fields = named_fields(state) if facts is None else flat_fields(facts)
            vars(state)["reading"] = _Reading(fields)
        return vars(state)["reading"]


def nothing_to_caption(survey: Survey, how: str) -> str:
    """Returns the error for an empty survey. `how` shows where the user's `facts` go."""
    left = "; ".join(f"{e.name} ({e.left or e.kind})" for e in survey.fields[:8])
    cause = f"No field of it tells of an event: {left}" if left else "It names no field"
    return f"there is nothing to caption. {cause}. Name what matters, as in\n{how}"


def why_unfit(name: str, value: Value) -> str | None:
    """Says why a field that the user has not chosen is left out, without any play."""
    unnamed = "its parts have no names" if value is UNNAMED else None
    return why_private(name, is_number=is_number(value)) or unnamed


def _kind_of(action: Any) -> Hashable:
    """Sorts actions into a few kinds: a command by its verb, and a vector by two signs."""
    if isinstance(action, str):
        return action.partition(" ")[0]
    if isinstance(action, int | np.integer):
        return int(action)
    if isinstance(action, np.ndarray):
        return tuple((action.ravel()[:2] > 0).tolist())
    return None
