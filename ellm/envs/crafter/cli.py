"""Crafter's commands."""

from typing import Any

import click

from ellm.cli.captioner import captioner
from ellm.cli.common import JSON, NEW_FOLDER, cli, options_of, print_json, show, together
from ellm.cli.runs import show_scores
from ellm.envs.crafter.labels import CollectionOptions, collect_labels
from ellm.envs.crafter.scoring import BUDGET, score
from ellm_common.settings import given

FIGURES = {
    f"{episodes}_crafter_score": episodes + " Crafter score {:.2f}%"
    for episodes in ("evaluation", "training")
}


@cli.command("score")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--budget", metavar="N", default=BUDGET, help="Count episodes that end by this step.")
@JSON
def score_files(files: list[str], budget: int, as_json: bool) -> None:
    """Compute the Crafter score of run folders, stats.jsonl files or score files."""
    show(score(*files, budget=budget), as_json, _show_methods)


def _show_methods(scores: dict[str, Any]) -> None:
    if len(scores.get("methods", ())) < 2:
        show_scores(scores)
        return
    for name, each in scores["methods"].items():
        print(
            f"{name!r}: training Crafter score {each['training_crafter_score']:.2f}%, "
            f"{each['achievements_per_episode']:.2f} achievements, {each['seeds']} seeds"
        )


@captioner.command()
@together(NEW_FOLDER, options_of(CollectionOptions), JSON)
def collect(as_json: bool, **options: Any) -> None:
    """Film Crafter, with synthetic labels."""
    result = collect_labels(**given(options))
    if as_json:
        print_json(result)
    else:
        print(f"{result['pairs']:,} pairs from {result['worlds']:,} worlds, in {options['out']}")
