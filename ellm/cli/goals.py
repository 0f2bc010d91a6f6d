"""The commands about goals: asking for them, judging them, and their cache."""

from pathlib import Path
from typing import Any

import click

import ellm.api as api
from ellm.cli.common import FORCE, JSON, PRESET, RUN, SET, SETTINGS, cli, print_json, show, together
from ellm.store.goal_cache import cache_stats, export_cache, import_cache
from ellm_common.errors import InputError
from ellm_common.files import read_text

SHOWN = 5


@cli.command("goals")
@together(click.argument("caption"), PRESET, SET, JSON)
def suggest(as_json: bool, **given: Any) -> None:
    """Ask the LLM for goals, as an actor would, for a CAPTION such as "You see a cow."."""
    goals = api.suggest_goals(**given)
    if as_json:
        print_json({"goals": goals})
    else:
        print("\n".join(goals) or "(no goals)")


@cli.command()
@click.option("--episodes", metavar="N", help="How many to play, if not as many as the run.")
@click.option("--states", metavar="N", type=int, help="Judge only a sample of so many.")
@together(RUN, SET, JSON)
def quality(as_json: bool, **given: Any) -> None:
    """Judge a run's goals by the game's rules."""
    show(api.goal_quality(**given), as_json, _show_quality)


def _show_quality(result: dict[str, Any]) -> None:
    for column in ("suggested", "rewarded"):
        table = result[column]
        if table:
            print(f"{column.capitalize()}: {table['goals']:,} goals")
            for name, percent in table["percent"].items():
                examples = ", ".join(map(repr, table["commonest"][name]))
                print(f"  {name.replace('_', ' '):<21}{percent:5.1f}%  {examples}")
    never, missed = (", ".join(result[e]) for e in ("never_suggested", "missed_within_reach"))
    print(f"Never suggested in {result['states']:,} states: {never or 'none'}")
    print(f"Of those, within reach at some time: {missed or 'none'}")


@cli.command()
@together(click.argument("goals", metavar="[GOAL]...", nargs=-1), PRESET, SET, JSON)
def threshold(as_json: bool, **given: Any) -> None:
    """Show what reward.threshold accepts and rejects, and what it makes of your own GOALs."""
    show(api.inspect_threshold(**given), as_json, _show_threshold)


def _show_threshold(result: dict[str, Any]) -> None:
    same = result["rewordings"]
    print(f"{result['encoder']}\n\nThreshold  Rewordings accepted  Other deeds accepted")
    for row in result["thresholds"]:
        print(
            f"{'>' if row['threshold'] == result['threshold'] else ' '}{row['threshold']:>8g}"
            f"{row['rewordings_accepted']:>15} of {len(same)}"
            f"{row['other_deeds_accepted']:>13,} of {result['other_deed_pairs']:,}"
        )
    _show_pairs(
        "The least similar rewordings that it accepts", [e for e in same if e["accepted"]][-SHOWN:]
    )
    _show_pairs("The most similar that it rejects", [e for e in same if not e["accepted"]][:SHOWN])
    _show_pairs("The most similar deeds that differ", result["nearest_other_deeds"][:SHOWN])
    _show_pairs("Your goals, and the nearest caption to each", result["goals"])


def _show_pairs(title: str, pairs: list[dict[str, Any]]) -> None:
    if pairs:
        print(f"\n{title}")
    for pair in pairs:
        verdict = "accepted" if pair["accepted"] else "rejected"
        print(f"  {pair['similarity']:.3f}  {verdict}  {pair['goal']!r} for {pair['caption']!r}")


def _show_counts(result: dict[str, Any]) -> None:
    models = result.pop("models", {})
    for name, value in result.items():
        print(f"{name.replace('_', ' '):<15}{value}")
    for model, count in models.items():
        print(f"{count:>13}  {model!r}")


@cli.group()
def cache() -> None:
    """Count, export, import or fill the goal cache."""


@cache.command()
@together(SETTINGS, JSON)
def stats(as_json: bool, **given: Any) -> None:
    """Count the entries, by model."""
    show(cache_stats(**given), as_json, _show_counts)


@cache.command("export")
@together(click.argument("file"), FORCE, SETTINGS, JSON)
def export_entries(as_json: bool, **given: Any) -> None:
    """Write all entries to a JSON Lines file."""
    show({"entries": export_cache(**given)}, as_json, _show_counts)


@cache.command("import")
@click.option("--force", is_flag=True, help="Replace answers that differ.")
@together(click.argument("file"), SETTINGS, JSON)
def import_entries(as_json: bool, **given: Any) -> None:
    """Add the entries of such a file."""
    show(import_cache(**given), as_json, _show_counts)


@cache.command()
@click.option("--captions", "file", metavar="FILE", help="State captions, one a line.")
@click.option("--steps", metavar="N", help="Steps of random play.")
@together(SETTINGS, JSON)
def warm(as_json: bool, file: str | None, **given: Any) -> None:
    """Have the LLM answer before a run."""
    captions = None
    if file is not None:
        lines = read_text(Path(file).expanduser()).splitlines()
        captions = [line.strip() for line in lines if line.strip()]
        if not captions:
            raise InputError(f"{file} has no captions")
    show(api.warm_cache(captions=captions, **given), as_json, _show_counts)
