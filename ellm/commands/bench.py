"""Measure speed and memory, side by side with the alternatives."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ellm.commands.common import add_json, add_settings, overrides, print_json
from ellm.config import load_settings
from ellm.errors import InputError
from ellm.settings import Settings

TITLES = {
    "engine": "Steps per CPU-second of random play, resets included",
    "system": "Steps per second of training, with one network, batch and replay ratio",
    "replay": "Bytes per step in the replay",
    "scaling": "At ten times the size",
}
RATIOS = {
    "ratio": "fast / crafter",
    "ratio_to_craftax": "fast / craftax",
    "ratio_to_rllib": "ellm / rllib",
    "share_of_torch": "ellm / torch",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--only", action="append", choices=TITLES, help="one part of it; may be repeated"
    )
    parser.add_argument(
        "--seconds", type=float, default=10.0, help="time for each (default: %(default)s)"
    )
    add_settings(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    if not 0 < arguments.seconds <= 3600:
        raise InputError(f"--seconds must be above 0 and at most 3600, not {arguments.seconds}")
    settings = load_settings(
        arguments.config, preset=arguments.preset, overrides=overrides(arguments)
    )
    parts = _parts(settings, arguments.only)
    from ellm.checking import check_fit
    from ellm.pinning import pin_models

    if parts == ["engine"]:
        check_fit(settings)
    else:
        settings = pin_models(settings)
    results = {}
    for part in parts:
        results[part] = _measure(part, settings, arguments.seconds)
        if not arguments.json:
            _print(part, results[part])
    if arguments.json:
        print_json(results)


def _parts(settings: Settings, chosen: list[str] | None) -> list[str]:
    env = settings.env
    possible = TITLES if (env.name, env.observation) == ("crafter", "symbols") else ["engine"]
    if refused := [part for part in chosen or [] if part not in possible]:
        raise InputError(f"--only {refused[0]} needs env.name=crafter and env.observation=symbols")
    return [part for part in possible if part in (chosen or possible)]


def _measure(part: str, settings: Settings, seconds: float) -> dict[str, Any]:
    from ellm.benchmarks import engines, replay, scaling, system

    if part == "system":
        return system.compare_systems(settings, seconds)
    if part == "replay":
        return replay.replay_bytes(settings)
    if part == "scaling":
        return scaling.measure_scaling(settings, seconds)
    if settings.env.name == "crafter":
        return engines.compare_engines(seconds)
    return engines.time_simulator(settings.env, seconds)


def _print(part: str, result: dict[str, Any]) -> None:
    print(TITLES[part])
    for name, value in result.items():
        if part == "scaling":
            for row in value:
                time, memory = (
                    f"{row['microseconds']:.1f} us a step",
                    f"{row['bytes'] / 1e6:.1f} MB",
                )
                print(f"  {row['size']:>9,} {name:<13}{time:>17}{memory:>11}")
        elif name in RATIOS:
            print(f"  {RATIOS[name]:<15}{value:>10.2f}")
        else:
            print(f"  {name:<15}{value:>10,.0f}")
