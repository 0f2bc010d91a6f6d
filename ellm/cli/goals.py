"""The commands about goals: asking for them, judging them, and their cache."""

from pathlib import Path
from typing import Any

import ellm.api as api
from ellm.cli.command import (
    JSON,
    PRESET,
    RUN,
    SET,
    SETTINGS,
    argument,
    command,
    flag,
    group,
    print_json,
)
from ellm.store.goal_cache import cache_stats, export_cache, import_cache
from ellm_common.errors import InputError
from ellm_common.files import read_text

SHOWN = 5


@command("goals", argument("caption", "CAPTION", 'such as "You see a cow."'), PRESET, SET, JSON)
def _goals(json: bool, **given: Any) -> None:
    """Ask the LLM for goals, as an actor would."""
    goals = api.suggest_goals(**given)
    print_json({"goals": goals}) if json else print("\n".join(goals) or "(no goals)")


@command("discoveries", RUN, JSON, calls=api.discoveries)
def _discoveries(result: dict[str, Any]) -> None:
    """List the captions that a run has met, with the LLM's grades and the times paid."""
    print(f"After {result['steps']:,} steps and {result['questions']:,} questions")
    print(f"\n{'Met':>10} {'Paid':>9}  Grade  Verdict  Caption")
    for row in sorted(result["captions"], key=lambda each: each["verdict"] != "goal"):
        grade = "" if row["grade"] is None else f"{row['grade']:+.2f}"
        mark = "~" if row["graded_by"] == "stand-in" else " "
        note = f" (as {row['pays_as']!r})" if row["pays_as"] else ""
        print(
            f"{row['count']:>10,} {row['paid']:>9,} {mark}{grade:>5}  {row['verdict'] or '':<7}  "
            f"{row['caption']!r}{note if row['count'] else ' (imagined)'}"
        )
    if any(row["graded_by"] == "stand-in" for row in result["captions"]):
        print("\n~ is a guess by the small model that stands in for the LLM.")
    if result["by_sentence"]:
        print('\nThe captions are a message log: only sentences in which "you" act are listed.')


@command(
    "quality",
    argument("--episodes", "N", "how many to play (default: the run's)"),
    argument("--states", "N", "a sample (default: all; for another LLM or prompt, 200)", type=int),
    *(RUN, SET, JSON),
    calls=api.goal_quality,
)
def _quality(result: dict[str, Any]) -> None:
    """Judge a run's goals by the game's rules."""
    for column in ("suggested", "rewarded"):
        if table := result[column]:
            print(f"{column.capitalize()}: {table['goals']:,} goals")
            for name, percent in table["percent"].items():
                examples = ", ".join(map(repr, table["commonest"][name]))
                print(f"  {name.replace('_', ' '):<21}{percent:5.1f}%  {examples}")
    never, missed = (", ".join(result[e]) for e in ("never_suggested", "missed_within_reach"))
    print(f"Never suggested in {result['states']:,} states: {never or 'none'}")
    print(f"Of those, within reach at some time: {missed or 'none'}")


@command(
    "threshold",
    *(argument("goals", "GOAL", "goals of your own to try", nargs="*"), PRESET, SET, JSON),
    calls=api.inspect_threshold,
)
def _threshold(result: dict[str, Any]) -> None:
    """Show what reward.threshold accepts and rejects with reward.encoder."""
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


def _show(result: dict[str, Any], json: bool) -> None:
    if json:
        print_json(result)
        return
    models = result.pop("models", {})
    for name, value in result.items():
        print(f"{name.replace('_', ' '):<15}{value}")
    for model, count in models.items():
        print(f"{count:>13}  {model!r}")


_cache = group("cache", "Count, export, import or fill the goal cache.")
_FILE = argument("file", "FILE")


@command("cache stats", *SETTINGS, JSON)
def _stats(json: bool, **given: Any) -> None:
    """Count the entries, by model."""
    _show(cache_stats(**given), json)


@command("cache export", _FILE, flag("--force", "replace the file, if it exists"), *SETTINGS, JSON)
def _export(json: bool, **given: Any) -> None:
    """Write all entries to a JSON Lines file."""
    _show({"entries": export_cache(**given)}, json)


@command("cache import", _FILE, flag("--force", "replace answers that differ"), *SETTINGS, JSON)
def _import(json: bool, **given: Any) -> None:
    """Add the entries of such a file."""
    _show(import_cache(**given), json)


@command(
    "cache warm",
    argument("--captions", "FILE", "state captions, one a line"),
    *(argument("--steps", "N", "steps of random play"), *SETTINGS, JSON),
)
def _warm(json: bool, captions: str | None, **given: Any) -> None:
    """Have the LLM answer before a run."""
    if captions is not None:
        lines = read_text(Path(captions).expanduser()).splitlines()
        if not given.setdefault("captions", [line.strip() for line in lines if line.strip()]):
            raise InputError(f"{captions} has no captions")
    _show(api.warm_cache(**given), json)
