"""Run methods, seeds and settings against each other, on Ray."""

from argparse import ArgumentParser, Namespace

from ellm.commands.common import add_address, add_overrides, assignments, overrides
from ellm.config import PRESETS
from ellm.sweeps.api import plan_sweep, sweep
from ellm.sweeps.grid import STUDIES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "grid", nargs="?", metavar="SWEEP", help=f"a YAML file, or a study: {', '.join(STUDIES)}"
    )
    parser.add_argument("--methods", metavar="A,B", help="methods, or the sweep's variants")
    parser.add_argument("--seeds", metavar="0,1,2")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="a setting and its values; may be repeated",
    )
    parser.add_argument("--preset", metavar="NAME", help=" or ".join(PRESETS))
    add_overrides(parser)
    parser.add_argument("--steps", metavar="N", help="of each pretraining run")
    parser.add_argument("--tasks", metavar="A,B", help="downstream tasks, if the sweep has any")
    parser.add_argument("--transfer-steps", metavar="N", help="of each downstream run")
    parser.add_argument("--out", metavar="DIR", help="holds the runs (default: runs/SWEEP)")
    parser.add_argument("--parallel", type=int, metavar="N", help="the most runs at once")
    add_address(parser)
    parser.add_argument("--dry-run", action="store_true", help="check and list the runs, only")


def run(arguments: Namespace) -> None:
    names = ("methods", "seeds", "preset", "steps", "tasks", "transfer_steps")
    changes = {name: getattr(arguments, name) for name in names}
    changes |= {"overrides": overrides(arguments), "vary": assignments(arguments.vary, "--vary")}
    if arguments.dry_run:
        for trial in plan_sweep(arguments.grid, **changes):
            print(f"{trial.settings.steps:>12,} steps  {trial.path}")
        return
    where = {name: getattr(arguments, name) for name in ("out", "parallel", "address")}
    runs = sweep(arguments.grid, **where, **changes)
    print(f"All {len(runs)} runs have finished; `ellm report` on their folder compares them")
