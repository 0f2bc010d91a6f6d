"""Show what reward.threshold accepts and rejects with reward.encoder."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ellm.api import inspect_threshold
from ellm.commands.common import add_json, add_settings, overrides, print_json

SHOWN = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("goals", nargs="*", metavar="GOAL", help="goals of your own to try")
    add_settings(parser, config_file=False)
    add_json(parser)


def run(arguments: Namespace) -> None:
    result = inspect_threshold(
        arguments.goals, preset=arguments.preset, overrides=overrides(arguments)
    )
    if arguments.json:
        print_json(result)
        return
    same = result["rewordings"]
    print(f"{result['encoder']}\n\nThreshold  Rewordings accepted  Other deeds accepted")
    for row in result["thresholds"]:
        print(
            f"{'>' if row['threshold'] == result['threshold'] else ' '}{row['threshold']:>8g}"
            f"{row['rewordings_accepted']:>15} of {len(same)}"
            f"{row['other_deeds_accepted']:>13,} of {result['other_deed_pairs']:,}"
        )
    _show(
        "The least similar rewordings that it accepts", [e for e in same if e["accepted"]][-SHOWN:]
    )
    _show("The most similar that it rejects", [e for e in same if not e["accepted"]][:SHOWN])
    _show("The most similar deeds that differ", result["nearest_other_deeds"][:SHOWN])
    _show("Your goals, and the nearest caption to each", result["goals"])


def _show(title: str, pairs: list[dict[str, Any]]) -> None:
    if pairs:
        print(f"\n{title}")
    for pair in pairs:
        verdict = "accepted" if pair["accepted"] else "rejected"
        print(f"  {pair['similarity']:.3f}  {verdict}  {pair['goal']!r} for {pair['caption']!r}")
