"""What a report says, for each environment: pretraining, and then the downstream tasks."""

import re
from collections.abc import Iterator, Sequence

from ellm.analysis.reports.page import Section
from ellm.analysis.reports.sources import Group
from ellm.analysis.reports.tasks import task_sections
from ellm.extensions import extension


def sections(groups: Sequence[Group]) -> Iterator[Section]:
    benchmarks = list(dict.fromkeys(group.benchmark for group in groups))
    for benchmark in benchmarks:
        alike = [group for group in groups if group.benchmark == benchmark]
        pretrained = [group for group in alike if not group.task]
        own = extension(alike[0].setup.name, "report:sections")
        first = own(pretrained) if own else task_sections(pretrained, "pretraining")
        ending = "-" + re.sub(r"[^a-z0-9]+", "-", benchmark.lower()) if len(benchmarks) > 1 else ""
        for section in (*first, *task_sections([e for e in alike if e.task], "downstream")):
            yield section._replace(
                name=section.name + ending, title=f"{section.title} ({benchmark})"
            )
