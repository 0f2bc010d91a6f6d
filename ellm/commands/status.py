"""Show a run's throughput, cache, learning curve and agent."""

import sys
import time
from argparse import ArgumentParser, Namespace

from ellm.commands.common import add_json, print_json
from ellm.errors import InputError
from ellm.watch.reading import DEFAULT_URL, ENDED, status
from ellm.watch.terminal import render

REFRESH_SECONDS = 2
_CLEAR = "\x1b[H\x1b[2J"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run",
        nargs="?",
        metavar="DIR",
        help=f"a run folder or a live page (default: {DEFAULT_URL})",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--watch", action="store_true", help="redraw until the run ends")
    add_json(output)


def run(arguments: Namespace) -> None:
    current = status(arguments.run)
    if arguments.json:
        print_json(current)
        return
    while True:
        print((_CLEAR if arguments.watch and sys.stdout.isatty() else "") + render(current))
        if not arguments.watch or current["state"] in ENDED:
            return
        time.sleep(REFRESH_SECONDS)
        try:
            current = status(arguments.run)
        except InputError as error:  # a page goes when its run ends
            print(error, file=sys.stderr)
            return
