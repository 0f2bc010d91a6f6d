"""The commands that carry out runs, and follow them."""

import json
import shlex
import sys
import threading
import time
from collections import ChainMap
from contextlib import suppress
from typing import Any, get_args

import click

import ellm.api as api
from actors.envs.settings import TASK
from ellm.cli.common import (
    CHECKPOINT,
    ENV,
    FORCE,
    JSON,
    RUN,
    SET,
    SETTINGS,
    VIDEO,
    assignments,
    cli,
    print_json,
    show,
    together,
)
from ellm.config.loading import PRESETS
from ellm.config.parts import BESIDES_ENVIRONMENT, load_settings, resolve_parts
from ellm.config.settings import DashboardSettings, Mode
from ellm.extensions import extensions
from ellm.monitoring.side_process import AgentSource
from ellm.monitoring.status import DEFAULT_URL, ENDED, status
from ellm.monitoring.terminal import printable, render
from ellm.store.run_folder import Run
from ellm.sweeps.api import plan_sweep, sweep
from ellm.sweeps.comparison import compare
from ellm.sweeps.grid import STUDIES
from ellm_common.errors import InputError, RunError
from ellm_common.settings import validated

REFRESH_SECONDS = 2
_TASKS = ", ".join(TASK.built_in)
_CLEAR = "\x1b[H\x1b[2J"
_FIGURES = {
    "success_rate": "{:.0%} success",
    "achievements_per_episode": "{:.2f} achievements per episode",
    "game_reward": "the game's reward {:.2f}",
}
_ADDRESS = click.option("--address", metavar="ADDR", help="A Ray cluster: auto, or HOST:PORT.")
_NEW_RUN = together(
    click.option("--steps", metavar="N", help="Environment steps, such as 500k or 2M."),
    click.option("--seed", metavar="S", help="The run's seed."),
    click.option("--out", metavar="DIR", help="A folder, s3:// or gs://. By default, under runs/."),
    _ADDRESS,
)


def show_scores(scores: dict[str, Any]) -> None:
    for name, rate in sorted(scores.get("success_rates", {}).items(), key=lambda pair: -pair[1]):
        print(f"{name:<20}{rate:6.1f}%")
    wordings = ChainMap(*extensions("cli:FIGURES"), _FIGURES)
    figures = (wording.format(scores[key]) for key, wording in wordings.items() if key in scores)
    print(f"\n{', '.join(figures)}, over {scores['episodes']:,} episodes")


def _show_run(run: Run) -> None:
    summary = run.summary
    show_scores(summary)
    if "game_weight" in summary:
        print(f"Pretraining was also paid the game's reward, times {summary['game_weight']:g}")
    print(f"{summary['steps']:,} steps in {summary['wall_seconds']:.0f} s, saved in {run.path}")
    folder = shlex.quote(str(run.path))
    print(f"To watch it play: ellm play {folder} --video agent.mp4")


@cli.command()
@together(SETTINGS, ENV, _NEW_RUN)
def pretrain(**given: Any) -> None:
    """Train an agent on the LLM's goals, without the game's reward."""
    _show_run(api.pretrain(**given))


@cli.command()
@click.option("--steps", metavar="N", help="The new total, if it grows.")
@together(RUN, SET, _ADDRESS)
def resume(**given: Any) -> None:
    """Go on with a run from its newest checkpoint."""
    _show_run(api.resume(**given))


@cli.command("eval")
@click.option("--episodes", metavar="N", help="How many worlds, if not as many as the run.")
@click.option("--engine", metavar="NAME", help="Short for --set env.engine=NAME.")
@together(RUN, VIDEO, FORCE, CHECKPOINT, SET, JSON)
def evaluate(as_json: bool, **given: Any) -> None:
    """Play a run's newest checkpoint on unseen worlds."""
    show(api.evaluate(**given), as_json, show_scores)


@cli.command()
@click.option("--task", metavar="NAME", required=True, help=f"{_TASKS}, or module:Class.")
@click.option("--mode", metavar="MODE", default="guided", help=", ".join(get_args(Mode)))
@together(RUN, SET, _NEW_RUN)
def transfer(**given: Any) -> None:
    """Train on a downstream task, with or without a pretrained agent's help."""
    _show_run(api.transfer(**given))


@cli.command("config")
@together(SETTINGS, ENV)
def print_config(**source: Any) -> None:
    """Check settings, and print them, resolved, as JSON."""
    settings = resolve_parts(load_settings(**source), BESIDES_ENVIRONMENT)
    print(json.dumps(settings.public(), indent=2, ensure_ascii=False))


@cli.command("sweep", epilog=f"The studies are {', '.join(STUDIES)}.")
@click.argument("grid", metavar="[FILE.yaml|STUDY]", required=False)
@click.option("--methods", metavar="A,B", help="Methods, or the sweep's variants.")
@click.option("--seeds", metavar="0,1,2", help="The seeds of each.")
@click.option(
    "--vary",
    metavar="KEY=A,B",
    multiple=True,
    callback=assignments,
    help="A setting and its values.",
)
@click.option("--preset", metavar="NAME", help=", ".join(PRESETS))
@click.option("--steps", metavar="N", help="The length of each pretraining run.")
@click.option("--tasks", metavar="A,B", help="Downstream tasks, if the sweep has any.")
@click.option("--transfer-steps", metavar="N", help="The length of each downstream run.")
@click.option("--out", metavar="DIR", help="Holds the runs. By default, runs/SWEEP.")
@click.option("--parallel", metavar="N", type=int, help="The most runs at once.")
@click.option("--dry-run", is_flag=True, help="Only check and list the runs.")
@together(SET, ENV, _ADDRESS)
def run_sweep(dry_run: bool, out: str, parallel: int, address: str, **changes: Any) -> None:
    """Run methods, seeds and settings against each other."""
    if dry_run:
        for trial in plan_sweep(**changes):
            print(f"{trial.settings.steps:>12,} steps  {trial.path}")
    else:
        runs = sweep(out=out, parallel=parallel, address=address, **changes)
        print(f"All {len(runs)} runs have finished; `ellm report` on their folder compares them")


@cli.command("compare")
@click.option("--steps", metavar="N", help="The length of each run.")
@click.option("--seeds", metavar="0,1,2", default="0,1,2", help="An answer takes at least three.")
@click.option("--out", metavar="DIR", help="For the runs and the report. By default, under runs/.")
@click.option("--parallel", metavar="N", type=int, help="The most runs at once.")
@together(SETTINGS, ENV, _ADDRESS)
def compare_with_controls(**given: Any) -> None:
    """Say whether the LLM helps: run ELLM beside its controls, and report on them."""
    found = compare(**given)
    print(printable(found.answer), printable(found.reason), f"Report: {found.page}", sep="\n")


@cli.command("status", epilog=f"RUN may be a sweep, or a live page. By default, {DEFAULT_URL}.")
@click.argument("run", required=False)
@click.option("--watch", is_flag=True, help="Redraw until the run ends.")
@JSON
def show_status(run: str | None, watch: bool, as_json: bool) -> None:
    """Show a run's throughput, cache, learning curve and agent."""
    if watch and as_json:
        raise InputError("--json prints the status once, so it does not go with --watch")
    current = status(run)
    while not as_json:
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


@cli.command("watch")
@RUN
@click.option("--host", default=DashboardSettings().host, help="The address to serve it on.")
@click.option("--port", default=DashboardSettings().port, help="If it is taken, any free one.")
@click.option("--orders/--no-orders", default=None, help="By default, it takes them on loopback.")
def serve(run: str, **where: Any) -> None:
    """Serve the live page of a run in any state, until Ctrl-C."""
    from ellm.monitoring.server import serve_page

    first = status(run)
    if "runs" in first:
        raise InputError(f"{run} holds {len(first['runs'])} runs; name one, or use `ellm status`")
    settings = validated(DashboardSettings, where, "watch")
    with serve_page(settings, lambda: status(run), AgentSource(run)) as url:
        if not url:
            raise RunError("the page cannot be served")
        print(f"Live page: {url} (Ctrl-C ends it)", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


@cli.command()
@together(SETTINGS, ENV, JSON)
def doctor(as_json: bool, **given: Any) -> None:
    """Say what a run would use on this machine, and whether that works."""
    result = api.doctor(**given)
    show(result, as_json, _show_checks)
    failed = [check["name"] for check in result["checks"] if not check["ok"]]
    if failed:
        raise RunError(f"a run would fail; see {', '.join(failed)}")


def _show_checks(result: dict[str, Any]) -> None:
    for check in result["checks"]:
        detail = f"\n{'':20}".join(map(printable, check["detail"].splitlines()))
        print(f"{check['name']:<13}{'ok' if check['ok'] else 'FAILS':<7}{detail}")
