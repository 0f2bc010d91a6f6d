"""Brings a stored catalogue up to the present format."""

from collections.abc import Mapping
from typing import Any


def upgrade_catalogue(catalogue: Mapping[str, Any]) -> dict[str, Any]:
    """In format 1, near-duplicates shared an entry, and `by_sentence` may be missing."""
    if catalogue.get("version") == 1:
        return {"by_sentence": False, **catalogue, "by_outline": True, "version": 2}
    return dict(catalogue)
