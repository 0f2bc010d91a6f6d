"""Housekeep's commands."""

from typing import Any

from ellm.cli.command import CONFIG, JSON, SET, argument, command, group
from ellm.envs.housekeep.api import SCENES, TASKS, UPSTREAM, fetch_housekeep, housekeep_accuracy

_housekeep = group("housekeep", "Download Housekeep's data, or compare an LLM with its annotators.")


@command(
    "housekeep fetch",
    argument("scenes", "SCENE", f"(default: {' '.join(SCENES)})", nargs="*"),
    argument("--out", "DIR", "(default: in the user's cache folder)"),
    argument("--url", None, "a mirror of the upstream `data` folder", default=UPSTREAM),
)
def _fetch(scenes: list[str], out: str | None, url: str) -> None:
    """Download scenes from the upstream repository, and check them."""
    print(*fetch_housekeep(*scenes, data_dir=out, url=url), sep="\n")


@command(
    "housekeep accuracy",
    *(CONFIG, argument("--preset", "NAME", default="housekeep"), SET, JSON),
    argument("--episodes", "ID", type=int, nargs="*", default=TASKS),
    argument(
        "--all", None, "also all of env.scene's pairs", action="store_true", dest="whole_scene"
    ),
    calls=housekeep_accuracy,
)
def _accuracy(result: dict[str, Any]) -> None:
    """Compare the LLM's answers with the human annotations."""
    print(f"{result['model']} on {result['scene']}: match, mismatch and precision, in percent")
    print(f"{'Episode':<8}{'Pairs':>7}{'Right':>7}{'Plain':>24}{'Calibrated':>24}")
    for name, row in result["episodes"].items():
        figures = _figures(row["plain"]) + _figures(row["calibrated"])
        print(f"{name:<8}{row['pairs']:>7,}{row['right_pairs']:>7,}{figures}")


def _figures(percents: dict[str, Any]) -> str:
    return "".join(f"{'-' if e is None else f'{e:.1f}':>7}" for e in percents.values()).rjust(24)
