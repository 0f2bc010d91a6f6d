"""Train on a downstream task, with or without a pretrained agent's help."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from ellm.api import transfer
from ellm.commands.common import add_new_run, add_overrides, overrides, print_run
from ellm.settings import Mode, TaskName


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="DIR", help="the pretrained run's folder")
    parser.add_argument("--task", required=True, metavar="NAME", help=", ".join(get_args(TaskName)))
    parser.add_argument(
        "--mode", default="guided", metavar="|".join(get_args(Mode)), help="(default: guided)"
    )
    add_overrides(parser)
    add_new_run(parser)


def run(arguments: Namespace) -> None:
    names = ("task", "mode", "steps", "seed", "out", "address")
    given = {name: getattr(arguments, name) for name in names}
    print_run(transfer(arguments.run, overrides=overrides(arguments), **given))
