"""Puts together what a report says of some runs."""

import logging
from collections.abc import Mapping, Sequence

from ellm.analysis.reports.comparisons import comparisons, seeds_section
from ellm.analysis.reports.groups import Group
from ellm.analysis.reports.labels import rename
from ellm.analysis.reports.page import Section
from ellm.analysis.reports.readings import Reader, all_figures
from ellm.analysis.reports.sections import sections
from ellm.analysis.reports.sources import read_groups
from ellm.analysis.reports.verdict import verdict
from ellm.store.locations import Location
from ellm_common.errors import InputError

logger = logging.getLogger("ellm.report")


def contents(
    sources: Sequence[Location], reader: Reader, labels: Mapping[str, str], controls: Sequence[str]
) -> tuple[list[str], list[Section]]:
    """Returns the lines that say whether the LLM helps, and the sections."""
    groups = read_groups(sources)
    rename(groups, labels)
    known, controls = {e.label: None for e in groups}, [labels.get(e, e) for e in controls]
    for each in controls:
        if each not in known:
            raise InputError(f"control: there is no {each!r}; there are {', '.join(known)}")
    measured = _with_metric(groups, reader.metric) if reader.metric else groups
    found = [*comparisons(measured, reader, controls), *sections(measured, reader)]
    return verdict(measured, reader), [*found, seeds_section(groups)]


def _with_metric(groups: Sequence[Group], metric: str) -> list[Group]:
    keys = [{key for seed in group.seeds for key in all_figures(group, seed)} for group in groups]
    if not any(metric in own for own in keys):
        known = ", ".join(sorted(set().union(*keys)))
        raise InputError(f"metric: no run has {metric!r}; they have {known}")
    for group, own in zip(groups, keys, strict=True):
        if metric not in own:
            logger.warning("Leaving out %s on %s: it has no %s", group.label, group.place, metric)
    return [group for group, own in zip(groups, keys, strict=True) if metric in own]
