"""State captions: writing one from its parts, and reading the parts back from text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_OPENINGS = re.compile(
    r"""\b(?:you|i)(?:
        (?P<things>\s+(?:can\s+)?see)
      | (?P<faced>(?:\s+are|\s+am|'re|'m)\s+(?:facing|targeting|near|next\s+to|at)|\s+face)
      | (?P<items>\s+(?:have|hold|carry)(?:\s+in\s+(?:your|my)\s+inventory)?
          | (?:\s+are|\s+am|'re|'m)\s+(?:holding|carrying))
      | (?P<needs>\s+feel|(?:\s+are|\s+am|'re|'m)(?:\s+feeling)?)
    )\b:?""",
    re.VERBOSE,
)
_SENTENCE_END = re.compile(r"[.!?;\n]")
_SEPARATOR = re.compile(r",|\band\b")
_FILLER = re.compile(r"^(?:an?|the|some|\d+)\s+|\s+in (?:your|my) inventory$")


@dataclass(frozen=True)
class Scene:
    things: tuple[str, ...] = ()
    faced: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()

    @property
    def in_sight(self) -> tuple[str, ...]:
        """The things in view or faced, each once."""
        return tuple(dict.fromkeys(self.things + self.faced))

    def caption(self) -> str:
        parts = {
            "see": self.things,
            "are facing": self.faced,
            "have": self.items,
            "feel": self.needs,
        }
        return " ".join(f"You {verb} {listed(words)}." for verb, words in parts.items() if words)

    @classmethod
    def parse(cls, caption: str) -> "Scene":
        """Reads what `caption` writes, and the ways in which people type the same."""
        text = caption.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        openings = list(_OPENINGS.finditer(text))
        ends = [*(opening.start() for opening in openings[1:]), len(text)]
        parts: dict[str, dict[str, None]] = {}
        for opening, end in zip(openings, ends, strict=False):
            listing = _SENTENCE_END.split(text[opening.end() : end])[0]
            for entry in _SEPARATOR.split(listing):
                word = _FILLER.sub("", " ".join(entry.split()))
                if word not in ("", "nothing"):
                    parts.setdefault(str(opening.lastgroup), {})[word] = None
        return cls(**{part: tuple(words) for part, words in parts.items()})


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """Joins words as in a sentence: `a`, `a and b`, `a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
