"""Housekeep's commands."""

from typing import Any

import click

from ellm.cli.common import CONFIG, JSON, SET, cli, show, together
from ellm.envs.housekeep.api import SCENES, TASKS, UPSTREAM, fetch_housekeep, housekeep_accuracy


@cli.group()
def housekeep() -> None:
    """Download Housekeep's data, or compare an LLM with its annotators."""


@housekeep.command(epilog=f"By default, the scenes are {' and '.join(SCENES)}.")
@click.argument("scenes", metavar="[SCENE]...", nargs=-1)
@click.option("--out", metavar="DIR", help="By default, in the user's cache folder.")
@click.option("--url", default=UPSTREAM, help="A mirror of the upstream `data` folder.")
def fetch(scenes: list[str], out: str | None, url: str) -> None:
    """Download scenes from the upstream repository, and check them."""
    print(*fetch_housekeep(*scenes, data_dir=out, url=url), sep="\n")


@housekeep.command()
@click.option("--preset", metavar="NAME", default="housekeep", help="It must be for Housekeep.")
@click.option("--episodes", metavar="ID", multiple=True, default=TASKS, help="May be repeated.")
@click.option("--all", "whole_scene", is_flag=True, help="Add a row for all of env.scene's pairs.")
@together(CONFIG, SET, JSON)
def accuracy(as_json: bool, **given: Any) -> None:
    """Compare the LLM's answers with the human annotations."""
    show(housekeep_accuracy(**given), as_json, _show_accuracy)


def _show_accuracy(result: dict[str, Any]) -> None:
    print(f"{result['model']} on {result['scene']}: match, mismatch and precision, in percent")
    print(f"{'Episode':<8}{'Pairs':>7}{'Right':>7}{'Plain':>24}{'Calibrated':>24}")
    for name, row in result["episodes"].items():
        figures = _figures(row["plain"]) + _figures(row["calibrated"])
        print(f"{name:<8}{row['pairs']:>7,}{row['right_pairs']:>7,}{figures}")


def _figures(percents: dict[str, Any]) -> str:
    return "".join(f"{'-' if e is None else f'{e:.1f}':>7}" for e in percents.values()).rjust(24)
