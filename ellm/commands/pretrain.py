"""Train an agent on the LLM's goals, without the game's reward."""

from argparse import ArgumentParser, Namespace

from ellm.api import pretrain
from ellm.commands.common import add_new_run, add_settings, overrides, print_run


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_new_run(parser)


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
