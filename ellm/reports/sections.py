"""What a report says, for each environment: pretraining, and then the downstream tasks."""

import re
from collections.abc import Iterator, Sequence

from ellm.reports.crafter import crafter_sections
from ellm.reports.page import Section
from ellm.reports.sources import Group
from ellm.reports.tasks import task_sections


def sections(groups: Sequence[Group]) -> Iterator[Section]:
    """Crafter's rule sets are kept apart too: the paper's are much easier than its own."""
    arenas = list(dict.fromkeys(group.arena for group in groups))
    for arena in arenas:
        alike = [group for group in groups if group.arena == arena]
        pretrained = [group for group in alike if not group.task]
        first = (
            crafter_sections(pretrained)
            if alike[0].env == "crafter"
            else task_sections(pretrained, "pretraining")
        )
        ending = "-" + re.sub(r"[^a-z0-9]+", "-", arena.lower()) if len(arenas) > 1 else ""
        for section in (*first, *task_sections([e for e in alike if e.task], "downstream")):
            yield section._replace(name=section.name + ending, title=f"{section.title} ({arena})")
