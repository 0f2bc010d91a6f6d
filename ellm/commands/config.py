"""Check settings, and print them, resolved, as JSON."""

from argparse import ArgumentParser, Namespace

from ellm.commands.common import add_settings, overrides, print_json
from ellm.config import load_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)


def run(arguments: Namespace) -> None:
    settings = load_settings(
        arguments.config, preset=arguments.preset, overrides=overrides(arguments)
    )
    print_json(settings.public())
