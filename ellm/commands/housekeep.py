"""Download Housekeep's data, or compare an LLM with its annotators."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ellm.commands.common import add_json, add_settings, overrides, print_json
from ellm.housekeep.api import SCENES, TASKS, UPSTREAM, fetch_housekeep, housekeep_accuracy


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    summaries = {
        "fetch": "download scenes from the upstream repository, and check them",
        "accuracy": "the LLM's answers against the human annotations",
    }
    fetch, accuracy = (
        actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in summaries.items()
    )
    fetch.add_argument("scenes", nargs="*", metavar="SCENE", help=f"(default: {' '.join(SCENES)})")
    fetch.add_argument("--out", metavar="DIR", help="(default: in the user's cache folder)")
    fetch.add_argument("--url", default=UPSTREAM, help="a mirror of the upstream `data` folder")
    add_settings(accuracy)
    accuracy.set_defaults(preset="housekeep")
    accuracy.add_argument("--episodes", type=int, nargs="*", default=TASKS, metavar="ID")
    accuracy.add_argument("--all", action="store_true", help="also all the pairs of env.scene")
    add_json(accuracy)


def run(arguments: Namespace) -> None:
    if arguments.action == "fetch":
        paths = fetch_housekeep(*arguments.scenes, data_dir=arguments.out, url=arguments.url)
        print(*paths, sep="\n")
        return
    result = housekeep_accuracy(
        arguments.config,
        preset=arguments.preset,
        overrides=overrides(arguments),
        episodes=arguments.episodes,
        whole_scene=arguments.all,
    )
    if arguments.json:
        print_json(result)
        return
    print(f"{result['model']} on {result['scene']}: match, mismatch and precision, in percent")
    print(f"{'Episode':<8}{'Pairs':>7}{'Right':>7}{'Plain':>24}{'Calibrated':>24}")
    for name, row in result["episodes"].items():
        figures = _figures(row["plain"]) + _figures(row["calibrated"])
        print(f"{name:<8}{row['pairs']:>7,}{row['right_pairs']:>7,}{figures}")


def _figures(percents: dict[str, Any]) -> str:
    return "".join(f"{'-' if e is None else f'{e:.1f}':>7}" for e in percents.values()).rjust(24)
