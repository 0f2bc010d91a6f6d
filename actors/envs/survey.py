"""What some play has shown of an environment's fields. A run keeps it, so its captions hold."""

from typing import Literal

from ellm_common.settings import Options

SURVEY_STEPS = 512

Kind = Literal[
    "flag", "signal", "count", "level", "label", "collection", "text", "message", "mission"
]


class Field(Options):
    name: str
    kind: Kind | None = None
    """How the field is put into words, or None if it is left out."""
    left: str | None = None
    """Why it is left out."""
    edges: tuple[float, ...] = ()
    """The values that part a `level` field's levels."""
    sparse: bool = True
    """Whether steps may lack the field, which then counts as empty rather than as unknown."""
    changes: int = 0
    """How often it changed."""


class Survey(Options):
    version: Literal[1] = 1
    family: str | None = None
    """The package whose own captioners stand in for the fields, if there is one."""
    fields: tuple[Field, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing that a transition's caption could tell."""
        return not self.family and all(each.kind in (None, "mission") for each in self.fields)
