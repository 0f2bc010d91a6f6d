"""Go on with a run from its newest checkpoint."""

from argparse import ArgumentParser, Namespace

from ellm.api import resume
from ellm.commands.common import add_address, add_overrides, overrides, print_run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="DIR", help="a run folder")
    parser.add_argument("--steps", metavar="N", help="the new total (default: the run's)")
    add_overrides(parser)
    add_address(parser)


def run(arguments: Namespace) -> None:
    result = resume(
        arguments.run,
        steps=arguments.steps,
        overrides=overrides(arguments),
        address=arguments.address,
    )
    print_run(result)
