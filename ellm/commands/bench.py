"""Time Crafter's two engines side by side, or another environment."""

from argparse import ArgumentParser, Namespace

from ellm.commands.common import add_json, add_settings, overrides, print_json
from ellm.config import load_settings
from ellm.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=float, default=10.0, help="CPU time for each (default: %(default)s)"
    )
    add_settings(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    if not 0 < arguments.seconds <= 3600:
        raise InputError(f"--seconds must be above 0 and at most 3600, not {arguments.seconds}")
    settings = load_settings(
        arguments.config, preset=arguments.preset, overrides=overrides(arguments)
    )
    from ellm.benchmark import compare_engines, time_simulator
    from ellm.checking import check_fit

    if settings.env.name != "crafter":
        check_fit(settings)
        rate = time_simulator(settings.env, arguments.seconds)
        if arguments.json:
            print_json({"engine": {settings.env.name: rate}})
        else:
            print(f"{rate:,.0f} steps per CPU-second of random play, observed and captioned")
        return
    result = compare_engines(arguments.seconds)
    if arguments.json:
        print_json({"engine": result})
        return
    print("Steps per CPU-second under stock rules and random play, resets included")
    print(f"  crafter      {result['crafter']:>10,.0f}")
    print(f"  fast engine  {result['fast']:>10,.0f}  ({result['ratio']:.0f}x)")
