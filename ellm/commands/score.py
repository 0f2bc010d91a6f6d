"""Compute the Crafter score of recorded episodes."""

from argparse import ArgumentParser, Namespace

from ellm.commands.common import add_json, print_scores
from ellm.scoring import BUDGET, score


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a stats.jsonl or a run folder, one per seed"
    )
    parser.add_argument(
        "--budget",
        type=int,
        default=BUDGET,
        metavar="N",
        help="count the episodes that end within N steps (default: %(default)s, as Crafter does)",
    )
    add_json(parser)


def run(arguments: Namespace) -> None:
    print_scores(score(*arguments.files, budget=arguments.budget), as_json=arguments.json)
