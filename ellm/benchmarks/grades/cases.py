"""The form in which a set of labelled events is given to the benchmark."""

from typing import NamedTuple


class Case(NamedTuple):
    """An event, and whether it is right."""

    event: str
    is_right: bool
    sentence: str = ""
    """What holds in the state, if that decides whether it is right."""


class World(NamedTuple):
    description: str
    choices: list[list[Case]]
    """Groups of cases that belong together: an object's places, or a deed's situations."""


class LabelledSet(NamedTuple):
    name: str
    labelled_by: str
    worlds: list[World]
