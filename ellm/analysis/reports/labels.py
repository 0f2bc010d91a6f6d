"""Names the groups of a report."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ellm.analysis.reports.groups import Group
from ellm.config.fields import FIELDS, changed_keys, keys_with, value_of, values_of
from ellm.config.settings import Settings
from ellm_common.errors import InputError
from ellm_common.settings import Role

_INCIDENTAL = keys_with(Role.PLACEMENT, Role.INCIDENTAL)
EXPERIMENT = [key for key in FIELDS if key not in _INCIDENTAL]
"""Runs that differ in any of these settings are different experiments."""
GAME_WEIGHT = re.compile(r" \(\+\S+ game reward\)$")
"""Matches the end of the label of a method that was also paid the game's reward."""


def name_groups(groups: list[Group]) -> None:
    """Labels each group by its method or mode, plus the settings that make the label unique."""
    for group in groups:
        if not group.label:
            mode, method = group.settings.transfer.mode, group.settings.method
            group.label = mode if mode == "scratch" else " ".join(filter(None, [mode, method]))
    namesakes: dict[tuple[str, Any], list[Group]] = {}
    for group in groups:
        namesakes.setdefault((group.label, group.where), []).append(group)
    for (label, _), alike in namesakes.items():
        known = [group.settings for group in alike if group.is_ours]
        varied = _telling_keys(known)
        counts: Counter[str] = Counter()
        for group in alike:
            if group.is_ours:
                own = sorted(varied.intersection(changed_keys(group.settings, Settings())))
                values = (f"{key}={value_of(group.settings, key)}" for key in own)
                group.label = " ".join([label, *values])
            counts[group.label] += 1
            if counts[group.label] > 1:
                group.label += f" ({counts[group.label]})"
    for group in groups:
        weight = group.settings.reward.game_weight
        if weight and group.method != "game" and group.settings.transfer.mode != "scratch":
            group.label += f" (+{weight:g} game reward)"


def rename(groups: Sequence[Group], labels: Mapping[str, str]) -> None:
    """Gives methods, benchmarks and panels the user's own names."""
    known = {name: None for e in groups for name in (e.label, e.benchmark, e.panel) if name}
    for old, new in labels.items():
        if old not in known:
            raise InputError(f"label: there is no {old!r}; there are {', '.join(map(repr, known))}")
        if not (isinstance(new, str) and new.strip()):
            raise InputError(f"label: {old!r} needs a new name")
    places = len({group.where for group in groups})
    for group in groups:
        group.label, group.titles = labels.get(group.label, group.label), labels
    if len({group.where for group in groups}) < places:
        raise InputError("label: two environments would have one name")
    [((label, _), count)] = Counter((e.label, e.where) for e in groups).most_common(1)
    if count > 1:
        raise InputError(f"label: two methods would be called {label!r}")


def _telling_keys(alike: list[Settings]) -> set[str]:
    """Returns few keys that tell the settings apart. `steps` comes last: tables show it anyway."""
    keys: list[str] = []
    kinds = 1
    for key in sorted(EXPERIMENT, key="steps".__eq__):
        more = len({tuple(values_of(each, [*keys, key]).values()) for each in alike})
        if more > kinds:
            keys, kinds = [*keys, key], more
    return set(keys)
