"""Arguments and output that several subcommands share."""

import json
from argparse import ArgumentParser, Namespace, _ActionsContainer
from typing import Any

from ellm.config import PRESETS
from ellm.errors import InputError
from ellm.run_folder import Run

_FIGURES = {
    "success_rate": "{:.0%} success",
    "achievements_per_episode": "{:.2f} achievements per episode",
    "evaluation_crafter_score": "evaluation Crafter score {:.2f}%",
    "training_crafter_score": "training Crafter score {:.2f}%",
    "game_reward": "the game's reward {:.2f}",
}


def add_settings(parser: ArgumentParser, *, config_file: bool = True) -> None:
    if config_file:
        parser.add_argument(
            "config", nargs="?", metavar="CONFIG.yaml", help="settings on top of the preset"
        )
    parser.add_argument("--preset", default="default", metavar="NAME", help=" or ".join(PRESETS))
    add_overrides(parser)


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="one setting, such as learner.lr=1e-4; may be repeated",
    )


def add_address(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--address", metavar="ADDR", help="a Ray cluster to run on: auto, or its head's HOST:PORT"
    )


def add_new_run(parser: ArgumentParser) -> None:
    parser.add_argument("--steps", metavar="N", help="environment steps, such as 500k or 2M")
    parser.add_argument("--seed", metavar="S", help="the run's seed")
    parser.add_argument(
        "--out",
        metavar="DIR",
        help="the run folder, or an s3:// or gs:// URI (default: under runs/)",
    )
    add_address(parser)


def add_json(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and nothing else, on stdout"
    )


def overrides(arguments: Namespace) -> dict[str, str | None]:
    return assignments(arguments.set, "--set")


def assignments(texts: list[str], option: str) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for assignment in texts:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{option} takes KEY=VALUE, such as learner.lr=1e-4; one has no =")
        values[key] = None if value.strip().lower() in ("", "null") else value
    return values


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def print_run(run: Run) -> None:
    summary = run.summary
    print_scores(summary, as_json=False)
    print(f"{summary['steps']:,} steps in {summary['wall_seconds']:.0f} s, saved in {run.path}")


def print_scores(scores: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(scores)
        return
    for name, rate in sorted(scores.get("success_rates", {}).items(), key=lambda pair: -pair[1]):
        print(f"{name:<20}{rate:6.1f}%")
    figures = (wording.format(scores[key]) for key, wording in _FIGURES.items() if key in scores)
    print(f"\n{', '.join(figures)}, over {scores['episodes']:,} episodes")
