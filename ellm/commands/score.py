"""Compute the Crafter score of recorded episodes."""

from argparse import ArgumentParser, Namespace

from ellm.commands.common import add_json, print_scores
from ellm.scoring import BUDGET, score


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a run folder, a stats.jsonl, or one of Crafter's score files",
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
    scores = score(*arguments.files, budget=arguments.budget)
    if arguments.json or len(scores.get("methods", ())) < 2:
        print_scores(scores, as_json=arguments.json)
        return
    for name, each in scores["methods"].items():
        print(
            f"{name!r}: training Crafter score {each['crafter_score']:.2f}%, "
            f"{each['achievements_per_episode']:.2f} achievements, {each['seeds']} seeds"
        )
