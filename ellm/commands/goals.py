"""Ask the LLM for goals, as an actor would."""

from argparse import ArgumentParser, Namespace

from ellm.api import suggest_goals
from ellm.commands.common import add_json, add_settings, overrides, print_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "caption", metavar="CAPTION", help='such as "You see a cow. You have wood."'
    )
    add_settings(parser, config_file=False)
    add_json(parser)


def run(arguments: Namespace) -> None:
    goals = suggest_goals(
        arguments.caption, preset=arguments.preset, overrides=overrides(arguments)
    )
    if arguments.json:
        print_json({"goals": goals})
    else:
        print("\n".join(goals) or "(no goals)")
