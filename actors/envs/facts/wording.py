"""Puts one field, or a change in it, into words. No caption of a change has a number."""

from bisect import bisect

from actors.envs.commands import sentences
from actors.envs.facts.fields import Value, is_number, is_prose, sentence
from actors.envs.survey import Field

LEVELS = ("very low", "low", "medium", "high", "very high")
MARGIN = 0.15
"""A number leaves its level only once it is this share of a level beyond the edge."""
LARGEST_EXACT = 20


def level_of(field: Field, value: Value, last: int | None) -> int | None:
    """Returns a number's place in `LEVELS`, which stays at `last` while it hovers at an edge."""
    if not (field.edges and isinstance(value, int | float)):
        return None
    margin = MARGIN * (field.edges[2] - field.edges[1])
    lowest, highest = bisect(field.edges, value - margin), bisect(field.edges, value + margin)
    return last if last is not None and lowest <= last <= highest else bisect(field.edges, value)


def state_words(field: Field, value: Value, level: int | None) -> str:
    name = field.name
    if field.kind == "level":
        return "" if level is None else sentence(f"{name}: {LEVELS[level]}")
    if field.kind in ("signal", "message") or value == "":
        return ""
    if _is_flag(field, value):
        return sentence(name) if value else ""
    if isinstance(value, frozenset):
        return sentence(f"{name}: {', '.join(sorted(value))}") if value else ""
    if isinstance(value, int | float):
        return sentence(f"{name}: {_rounded(value)}")
    return sentence(str(value) if field.kind == "text" else f"{name}: {value}")


def change_words(field: Field, old: Value, new: Value) -> list[str]:
    """Returns a sentence for each event in a field that has no levels."""
    name = field.name
    if field.kind == "message":
        return [str(new)] if new else []
    if field.kind == "signal":
        return [sentence(f"{name}: {new}" if isinstance(new, str) else name)] if new else []
    if old == new or not (old or new) or field.kind in ("mission", "level"):
        return []
    if _is_flag(field, old) and _is_flag(field, new):
        return [sentence(name if new else f"no longer {name.removeprefix('is ')}")]
    if isinstance(old, frozenset) or isinstance(new, frozenset):
        had, has = (each if isinstance(each, frozenset) else frozenset() for each in (old, new))
        changes = [("gains", has - had), ("loses", had - has)]
        return [sentence(f"{name} {verb} {e}") for verb, items in changes for e in sorted(items)]
    if all(is_number(each) or each is None for each in (old, new)):
        rises = (new or 0) > (old or 0)  # type: ignore[operator]
        return [sentence(f"{'more' if rises else 'less'} {name}")]
    if is_prose(new) or field.kind == "text":
        known = sentences(str(old))
        return [sentence(each) for each in sentences(str(new or "")) if each not in known]
    return [sentence(f"{name}: {new or 'nothing'}")]


def level_words(field: Field, old: int, new: int) -> str:
    return sentence(f"{field.name} goes {'up' if new > old else 'down'} to {LEVELS[new]}")


def _is_flag(field: Field, value: Value) -> bool:
    """Tells whether a value is on, off or absent. A flag may be written as 1 or 0."""
    return value is None or isinstance(value, bool) or (field.kind == "flag" and value in (0, 1))


def _rounded(number: float) -> str:
    if float(number).is_integer() and abs(number) <= LARGEST_EXACT:
        return str(int(number))
    return f"about {float(f'{number:.1g}'):g}"
