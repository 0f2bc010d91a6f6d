"""Housekeep's commands."""

from typing import Any

from ellm.cli.command import CONFIG, JSON, SET, Command, argument
from ellm.envs.housekeep.api import SCENES, TASKS, UPSTREAM, fetch_housekeep, housekeep_accuracy


def _show_accuracy(result: dict[str, Any]) -> None:
    print(f"{result['model']} on {result['scene']}: match, mismatch and precision, in percent")
    print(f"{'Episode':<8}{'Pairs':>7}{'Right':>7}{'Plain':>24}{'Calibrated':>24}")
    for name, row in result["episodes"].items():
        figures = _figures(row["plain"]) + _figures(row["calibrated"])
        print(f"{name:<8}{row['pairs']:>7,}{row['right_pairs']:>7,}{figures}")


def _figures(percents: dict[str, Any]) -> str:
    return "".join(f"{'-' if e is None else f'{e:.1f}':>7}" for e in percents.values()).rjust(24)


COMMANDS = [
    Command("housekeep", "Download Housekeep's data, or compare an LLM with its annotators."),
    Command(
        "housekeep fetch",
        "download scenes from the upstream repository, and check them",
        lambda scenes, out, url: fetch_housekeep(*scenes, data_dir=out, url=url),
        [
            argument("scenes", "SCENE", f"(default: {' '.join(SCENES)})", nargs="*"),
            argument("--out", "DIR", "(default: in the user's cache folder)"),
            argument("--url", None, "a mirror of the upstream `data` folder", default=UPSTREAM),
        ],
        lambda paths: print(*paths, sep="\n"),
    ),
    Command(
        "housekeep accuracy",
        "the LLM's answers against the human annotations",
        housekeep_accuracy,
        [
            *(CONFIG, argument("--preset", "NAME", default="housekeep"), SET, JSON),
            argument("--episodes", "ID", type=int, nargs="*", default=TASKS),
            argument(
                "--all",
                None,
                "also all of env.scene's pairs",
                action="store_true",
                dest="whole_scene",
            ),
        ],
        _show_accuracy,
    ),
]
