"""Play an environment at random, and say what is wrong with it."""

from argparse import ArgumentParser, Namespace

from ellm.api import CHECK_STEPS, check_environment
from ellm.commands.common import add_json, add_settings, overrides, print_json

SHOWN_DEEDS = 8


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--steps", default=CHECK_STEPS, metavar="N", help="(default: %(default)s)")
    add_json(parser)


def run(arguments: Namespace) -> None:
    found = check_environment(
        arguments.config,
        preset=arguments.preset,
        overrides=overrides(arguments),
        steps=arguments.steps,
    )
    if arguments.json:
        print_json(found)
        return
    deeds = list(found["transition_captions"].items())
    print(f"{found['environment']}: {found['observation']}, {found['actions']} actions")
    print(f"Goal strategies: {', '.join(found['strategies']) or 'none'}")
    print(f"In {found['steps']:,} random steps, {found['episodes']:,} episodes ended, with")
    print(f"  {found['state_captions']:,} state captions, such as")
    print(*(f"    {caption!r}" for caption in found["commonest_states"]), sep="\n")
    print(f"  {len(deeds):,} transition captions")
    for caption, count in deeds[:SHOWN_DEEDS]:
        print(f"    {count:>6,}  {caption!r}")
    if found["prompts"] is not None:
        print(f"  {found['prompts']:,} prompts for the LLM")
    print("\n".join(f"Warning: {each}" for each in found["warnings"]) or "Nothing is wrong.")
