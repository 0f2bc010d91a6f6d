"""Brings a copy of an exported replay up to date with the rows that are new."""

import numpy as np

from actors.fragment import widened
from learner.replay.buffer import COLUMNS, TEXT_COLUMNS

Arrays = dict[str, np.ndarray]
_WRITTEN_ONCE = {*COLUMNS} - {*TEXT_COLUMNS, "events"}


def changes_since(exported: Arrays, inserted: int) -> Arrays:
    """Returns what a copy made after `inserted` rows lacks. Small columns are sent whole."""
    now, size = int(exported["inserted"]), len(exported["next"])
    slots = np.arange(max(inserted, now - size), now) % max(size, 1)
    new = {name: exported[name][slots] for name in exported.keys() & _WRITTEN_ONCE}
    return exported | new | {"slots": slots}


def apply_changes(copy: Arrays, changes: Arrays) -> Arrays:
    """Returns `copy` with the changes applied, reusing its arrays where they fit."""
    updated = {name: array for name, array in changes.items() if name != "slots"}
    for name in changes.keys() & _WRITTEN_ONCE:
        rows, old = changes[name], copy.get(name, changes[name][:0])
        column = old = widened(old, rows.shape[1:])
        if name not in copy or len(old) < len(changes["next"]) or old.dtype != rows.dtype:
            column = np.zeros((len(changes["next"]), *rows.shape[1:]), rows.dtype)
            column[: len(old)] = old
        column[changes["slots"]] = rows
        updated[name] = column
    return updated
