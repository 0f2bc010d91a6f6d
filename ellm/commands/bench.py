"""Time the compiled engine and the crafter package side by side."""

from argparse import ArgumentParser, Namespace

from ellm.commands.common import add_json, print_json
from ellm.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=float, default=10.0, help="CPU time for each (default: %(default)s)"
    )
    add_json(parser)


def run(arguments: Namespace) -> None:
    if not 0 < arguments.seconds <= 3600:
        raise InputError(f"--seconds must be above 0 and at most 3600, not {arguments.seconds}")
    from ellm.benchmark import compare_engines

    result = compare_engines(arguments.seconds)
    if arguments.json:
        print_json({"engine": result})
        return
    print("Steps per CPU-second under stock rules and random play, resets included")
    print(f"  crafter      {result['crafter']:>10,.0f}")
    print(f"  fast engine  {result['fast']:>10,.0f}  ({result['ratio']:.0f}x)")
