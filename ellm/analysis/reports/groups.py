"""The runs of a report, grouped where they differ in their seed alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from actors.envs.settings import TASK, EnvSettings
from ellm.analysis.recordings import Recording
from ellm.config.fields import keys_with, values_of
from ellm.config.settings import Settings
from ellm.extensions import extension
from ellm_common.settings import Role

PANEL_KEYS = keys_with(Role.PANEL)


@dataclass(frozen=True)
class Seed:
    recording: Recording
    final: dict[str, Any] | None = None
    """The run's summary, or None for episodes that were recorded elsewhere."""
    quality: dict[str, Any] | None = None
    run_steps: list[float] | None = None
    """The run's step count when each episode ended. Episodes under way make it exceed their sum."""
    number: int | None = None
    """The run's `seed`, by which it is paired with those of other methods."""
    rows: Sequence[dict[str, Any]] = ()
    """The rows of its `metrics.jsonl`."""
    origin: Mapping[str, str] = field(default_factory=dict)
    """The `commit` and the `hardware` that it ran on, as far as they are known."""
    figures: dict[str, float] = field(default_factory=dict)
    """What `readings.all_figures` has worked out."""

    @property
    def ends(self) -> list[float]:
        return self.run_steps or self.recording.ends


@dataclass
class Group:
    label: str
    settings: Settings
    """The settings of its first run, with the steps that it really took."""
    seeds: list[Seed] = field(default_factory=list)
    is_random: bool = False
    is_ours: bool = True
    """False for episodes recorded elsewhere, for which only `settings.env` is meaningful."""
    wrapped: str | None = None
    """The name of the env, if the runs are those of `ellm.wrap`."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """The user's own names for benchmarks and panels."""

    @property
    def method(self) -> str | None:
        """What its agent was paid for, if it was pretrained here."""
        return self.settings.method if self.is_ours and not self.task else None

    @property
    def task(self) -> str | None:
        return self.settings.transfer.task

    @property
    def setup(self) -> EnvSettings:
        return self.settings.env

    @property
    def benchmark(self) -> str:
        """The name of its benchmark. Only groups of one benchmark share a figure."""
        own = extension(self.setup.name, "report:BENCHMARK", "{0.name}").format(self.setup)
        title = f"{self.wrapped}, wrapped" if self.wrapped else own
        title = self.settings.output.environment or title
        return self.titles.get(title, title)

    @property
    def panel(self) -> str:
        """The title of its panel, which names the variant and the task."""
        task = self.task or ""
        task = task if ":" in task else task.replace("_", " ").capitalize()
        own = extension(self.setup.name, "report:PANEL")
        if own:
            title = own.format(self.setup) + (f" {task}" if ":" in task else "")
        else:
            title = " ".join(filter(None, [self.setup.variant, task]))
        return self.titles.get(title, title)

    @property
    def where(self) -> tuple[str, str, str | None]:
        """A key that it shares with the groups that it can be compared with."""
        return self.benchmark, self.panel, self.task

    @property
    def place(self) -> str:
        """The title of its environment, with any variant and task."""
        task = self.task if self.task and extension(self.setup.name, "report:PANEL") else ""
        return ", ".join(filter(None, [self.benchmark, self.panel, "" if ":" in task else task]))

    @property
    def order(self) -> tuple[Any, ...]:
        """A key that sorts the groups by their panels."""
        values = ["" if e is None else e for e in values_of(self.settings, PANEL_KEYS).values()]
        return *values, [None, *TASK.built_in, self.task].index(self.task)

    @property
    def steps(self) -> int:
        """The number of steps that every seed of the group has taken."""
        if self.is_ours:
            return self.settings.steps
        return min(seed.recording.steps for seed in self.seeds)
