"""Train an agent on the LLM's goals, without the game's reward."""

from argparse import ArgumentParser, Namespace

from ellm.api import pretrain
from ellm.commands.common import add_address, add_settings, overrides, print_run


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--steps", metavar="N", help="environment steps, such as 500k or 2M")
    parser.add_argument("--seed", metavar="S", help="the run's seed")
    parser.add_argument(
        "--out",
        metavar="DIR",
        help="the run folder, or an s3:// or gs:// URI (default: under runs/)",
    )
    add_address(parser)


def run(arguments: Namespace) -> None:
    result = pretrain(
        arguments.config,
        preset=arguments.preset,
        overrides=overrides(arguments),
        steps=arguments.steps,
        seed=arguments.seed,
        out=arguments.out,
        address=arguments.address,
    )
    print_run(result)
