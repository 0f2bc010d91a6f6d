"""Compare runs on one HTML page, with figures and tables as files beside it."""

from argparse import ArgumentParser, Namespace

from ellm.reports.api import report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="PATH",
        help="a run folder, a folder of them, a stats.jsonl, or one of Crafter's score files",
    )
    parser.add_argument("--out", default="report", metavar="DIR", help="(default: %(default)s)")
    parser.add_argument("--title", default="ELLM", help="(default: %(default)s)")


def run(arguments: Namespace) -> None:
    print(report(*arguments.sources, out=arguments.out, title=arguments.title))
