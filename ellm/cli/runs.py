"""The commands that carry out runs, and follow them."""

import shlex
import sys
import threading
import time
from argparse import BooleanOptionalAction
from collections import ChainMap
from contextlib import suppress
from typing import Any, get_args

import ellm.api as api
from actors.envs.registry import TASK
from ellm.cli.command import (
    CHECKPOINT,
    FORCE,
    JSON,
    RUN,
    SET,
    SETTINGS,
    VIDEO,
    argument,
    assignments,
    command,
    flag,
    print_json,
)
from ellm.config.loading import FIELDS, PRESETS
from ellm.config.parts import BESIDES_ENVIRONMENT, load_run_settings, resolve_parts
from ellm.config.settings import DashboardSettings, Mode
from ellm.extensions import extensions
from ellm.monitoring.server import serve_page
from ellm.monitoring.side_process import AgentSource
from ellm.monitoring.status import DEFAULT_URL, ENDED, status
from ellm.monitoring.terminal import printable, render
from ellm.store.run_folder import Run
from ellm.sweeps.api import plan_sweep, sweep
from ellm.sweeps.grid import STUDIES
from ellm_common.errors import InputError, RunError
from ellm_common.settings import choices, validated

REFRESH_SECONDS = 2
_CLEAR = "\x1b[H\x1b[2J"
_FIGURES = {
    "success_rate": "{:.0%} success",
    "achievements_per_episode": "{:.2f} achievements per episode",
    "game_reward": "the game's reward {:.2f}",
}
_ADDRESS = argument("--address", "ADDR", "a Ray cluster to run on: auto, or its head's HOST:PORT")
_NEW_RUN = (
    argument("--steps", "N", "environment steps, such as 500k or 2M"),
    argument("--seed", "S", "the run's seed"),
    argument("--out", "DIR", "the run folder, or an s3:// or gs:// URI (default: under runs/)"),
    _ADDRESS,
)


def show_scores(scores: dict[str, Any]) -> None:
    for name, rate in sorted(scores.get("success_rates", {}).items(), key=lambda pair: -pair[1]):
        print(f"{name:<20}{rate:6.1f}%")
    wordings = ChainMap(*extensions("cli:FIGURES"), _FIGURES)
    figures = (wording.format(scores[key]) for key, wording in wordings.items() if key in scores)
    print(f"\n{', '.join(figures)}, over {scores['episodes']:,} episodes")


def _show_run(run: Run) -> None:
    show_scores(summary := run.summary)
    if "game_weight" in summary:
        print(f"Pretraining was also paid the game's reward, times {summary['game_weight']:g}")
    print(f"{summary['steps']:,} steps in {summary['wall_seconds']:.0f} s, saved in {run.path}")
    folder = shlex.quote(str(run.path))
    print(f"To watch it play: ellm play {folder} --video agent.mp4")


@command("pretrain", *SETTINGS, *_NEW_RUN)
def _pretrain(**given: Any) -> None:
    """Train an agent on the LLM's goals, without the game's reward."""
    _show_run(api.pretrain(**given))


@command("resume", RUN, argument("--steps", "N", "the new total, if it grows"), SET, _ADDRESS)
def _resume(**given: Any) -> None:
    """Go on with a run from its newest checkpoint."""
    _show_run(api.resume(**given))


@command(
    "eval",
    argument("--episodes", "N", "how many worlds (default: the run's)"),
    argument("--engine", None, "(default: the run's)", choices=choices(FIELDS["env.engine"])),
    *(VIDEO, FORCE, RUN, CHECKPOINT, SET, JSON),
    calls=api.evaluate,
)
def _eval(scores: dict[str, Any]) -> None:
    """Play a run's newest checkpoint on unseen worlds."""
    show_scores(scores)


@command(
    "transfer",
    argument("--task", "NAME", ", ".join([*TASK.built_in, "module:Class"]), required=True),
    argument("--mode", "|".join(get_args(Mode)), default="guided"),
    *(RUN, SET, *_NEW_RUN),
)
def _transfer(**given: Any) -> None:
    """Train on a downstream task, with or without a pretrained agent's help."""
    _show_run(api.transfer(**given))


@command("config", *SETTINGS)
def _config(**source: Any) -> None:
    """Check settings, and print them, resolved, as JSON."""
    settings = resolve_parts(load_run_settings(**source), BESIDES_ENVIRONMENT)
    print_json(settings.public())


@command(
    "sweep",
    argument("grid", "SWEEP", f"a YAML file, or a study: {', '.join(STUDIES)}", nargs="?"),
    argument("--methods", "A,B", "methods, or the sweep's variants"),
    argument("--seeds", "0,1,2"),
    assignments("--vary", "KEY=A,B", "a setting and its values"),
    argument("--preset", "NAME", " or ".join(PRESETS)),
    argument("--steps", "N", "of each pretraining run"),
    argument("--tasks", "A,B", "downstream tasks, if the sweep has any"),
    argument("--transfer-steps", "N", "of each downstream run"),
    argument("--out", "DIR", "holds the runs (default: runs/SWEEP)"),
    argument("--parallel", "N", "the most runs at once", type=int),
    *(SET, _ADDRESS, flag("--dry-run", "check and list the runs, only")),
)
def _sweep(dry_run: bool, out: str, parallel: int, address: str, **changes: Any) -> None:
    """Run methods, seeds and settings against each other, on Ray."""
    if dry_run:
        for trial in plan_sweep(**changes):
            print(f"{trial.settings.steps:>12,} steps  {trial.path}")
    else:
        runs = sweep(out=out, parallel=parallel, address=address, **changes)
        print(f"All {len(runs)} runs have finished; `ellm report` on their folder compares them")


@command(
    "status",
    argument("run", "DIR", f"a run, a sweep or a live page (default: {DEFAULT_URL})", nargs="?"),
    *(flag("--watch", "redraw until the run ends"), JSON),
)
def _status(run: str | None, watch: bool, json: bool) -> None:
    """Show a run's throughput, cache, learning curve and agent."""
    if watch and json:
        raise InputError("--json prints the status once, so it does not go with --watch")
    current = status(run)
    while not json:
        print((_CLEAR if watch and sys.stdout.isatty() else "") + render(current))
        if not watch or current["state"] in ENDED:
            return
        time.sleep(REFRESH_SECONDS)
        try:
            current = status(run)
        except InputError as error:  # a page goes when its run ends
            print(error, file=sys.stderr)
            return
    print_json(current)


@command(
    "watch",
    RUN,
    argument("--host", "HOST", "the address to serve it on", default=DashboardSettings().host),
    argument("--port", "N", "if it is taken, any free one", default=DashboardSettings().port),
    argument(
        "--orders",
        help="whether the page takes orders for the agent (default: only on a loopback address)",
        action=BooleanOptionalAction,
    ),
)
def _watch(run: str, **where: Any) -> None:
    """Serve the live page of a run in any state, until Ctrl-C."""
    if "runs" in (first := status(run)):
        raise InputError(f"{run} holds {len(first['runs'])} runs; name one, or use `ellm status`")
    settings = validated(DashboardSettings, where, "watch")
    with serve_page(settings, lambda: status(run), AgentSource(run)) as url:
        if not url:
            raise RunError("the page cannot be served")
        print(f"Live page: {url} (Ctrl-C ends it)", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


@command("doctor", *SETTINGS, JSON)
def _doctor(json: bool, **given: Any) -> None:
    """Say what a run would use on this machine, and whether that works."""
    result = api.doctor(**given)
    if json:
        print_json(result)
    else:
        for check in result["checks"]:
            detail = f"\n{'':20}".join(map(printable, check["detail"].splitlines()))
            print(f"{check['name']:<13}{'ok' if check['ok'] else 'FAILS':<7}{detail}")
    if failed := [check["name"] for check in result["checks"] if not check["ok"]]:
        raise RunError(f"a run would fail; see {', '.join(failed)}")
