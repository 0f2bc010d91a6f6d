"""`ellm.sweep`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ellm.config.loading import with_overrides
from ellm.store.locations import Location
from ellm.store.run_folder import Run
from ellm.sweeps.grid import GridSource, Trial, read_grid, trials
from ellm_common.errors import InputError
from ellm_common.settings import given


def sweep(
    grid: GridSource = None,
    *,
    out: Location | None = None,
    parallel: int | None = None,
    address: str | None = None,
    **changes: Any,
) -> list[Run]:
    """Carries out every run of a grid, on Ray. Given the same `out` again, it goes on.

    `grid` is a study's name, a YAML file or a mapping; `changes` are those of `plan_sweep`.
    `parallel` is the most runs at once, by default one for each CPU.
    """
    if parallel is not None and parallel < 1:
        raise InputError(f"parallel must be at least 1, not {parallel}")
    planned = plan_sweep(grid, **changes)
    from ellm.sweeps.scheduler import run_trials

    name = "sweep" if isinstance(grid, Mapping | None) else Path(grid).stem
    return run_trials(planned, Path("runs", name) if out is None else out, parallel, address)


def plan_sweep(
    grid: GridSource = None,
    *,
    methods: Sequence[str] | str | None = None,
    seeds: Sequence[int] | str | None = None,
    vary: Mapping[str, Sequence[Any] | str] | None = None,
    preset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    steps: int | str | None = None,
    tasks: Sequence[str] | str | None = None,
    transfer_steps: int | str | None = None,
) -> list[Trial]:
    """The runs of a sweep, each with its `path` and `settings`. Arguments override the grid."""
    settings = with_overrides(overrides, given({"steps": steps}))
    transfer = given({"tasks": tasks, "settings": given({"steps": transfer_steps}) or None})
    changes = given({"methods": methods, "seeds": seeds, "vary": vary, "preset": preset})
    return trials(read_grid(grid, changes | {"settings": settings, "transfer": transfer}))
