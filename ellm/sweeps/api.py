"""`ellm.sweep`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ellm.config.loading import with_overrides
from ellm.store.locations import Location
from ellm.store.run_folder import Run
from ellm.sweeps.grid import GridSource, Trial, read_grids, trials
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
    """Carries out every run of a grid. Serial runs need no Ray, unless they go to a cluster.

    Args:
        grid: A study's name, a YAML file or a mapping.
        out: The folder for the runs. Given again, the sweep goes on.
        parallel: The most runs at once. By default, as many serial runs as fit.
        address: A Ray cluster to join: `auto` or `HOST:PORT`.
        **changes: Arguments for `plan_sweep`.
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
    """Lists the runs of a sweep, without starting them. Arguments override the grid.

    Args:
        grid: A study's name, a YAML file or a mapping.
        methods: The methods or variants to compare.
        seeds: The seeds to run.
        vary: For each setting, the values to try.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        steps: The total of environment steps, such as `"200k"`.
        tasks: The downstream tasks.
        transfer_steps: The steps of each downstream run.

    Returns:
        A trial for each run, with its `path` and `settings`.
    """
    settings = with_overrides(overrides, given({"steps": steps}))
    transfer = given({"tasks": tasks, "settings": given({"steps": transfer_steps}) or None})
    changes = given({"methods": methods, "seeds": seeds, "vary": vary, "preset": preset})
    return trials(read_grids(grid, changes | {"settings": settings, "transfer": transfer}))
