"""The commands about goals: asking for them, judging them, and their cache."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ellm.api as api
from ellm.cli.command import JSON, PRESET, RUN, SET, SETTINGS, Argument, Command, argument, flag
from ellm.store.goal_cache import cache_stats, export_cache, import_cache
from ellm_common.errors import InputError
from ellm_common.files import read_text

SHOWN = 5


def _show_quality(result: dict[str, Any]) -> None:
    for column in ("suggested", "rewarded"):
        if table := result[column]:
            print(f"{column.capitalize()}: {table['goals']:,} goals")
            for name, percent in table["percent"].items():
                examples = ", ".join(map(repr, table["commonest"][name]))
                print(f"  {name.replace('_', ' '):<21}{percent:5.1f}%  {examples}")
    never, missed = (", ".join(result[e]) for e in ("never_suggested", "missed_within_reach"))
    print(f"Never suggested in {result['states']:,} states: {never or 'none'}")
    print(f"Of those, within reach at some time: {missed or 'none'}")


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


def _show_cache(result: dict[str, Any]) -> None:
    models: Any = result.pop("models", {})
    for name, value in result.items():
        print(f"{name.replace('_', ' '):<15}{value}")
    for model, count in models.items():
        print(f"{count:>13}  {model!r}")


def _warm(captions: str | None, **others: Any) -> dict[str, int]:
    if captions is None:
        return api.warm_cache(**others)
    lines = read_text(Path(captions).expanduser()).splitlines()
    if not (found := [line.strip() for line in lines if line.strip()]):
        raise InputError(f"{captions} has no captions")
    return api.warm_cache(captions=found, **others)


def _cache(name: str, help: str, function: Callable[..., Any], *own: Argument) -> Command:
    return Command(f"cache {name}", help, function, [*own, *SETTINGS, JSON], _show_cache)


_FILE = argument("file", "FILE")
COMMANDS = [
    Command(
        "goals",
        "Ask the LLM for goals, as an actor would.",
        lambda **given: {"goals": api.suggest_goals(**given)},
        [
            argument("caption", "CAPTION", 'such as "You see a cow. You have wood."'),
            PRESET,
            SET,
            JSON,
        ],
        lambda result: print("\n".join(result["goals"]) or "(no goals)"),
    ),
    Command(
        "quality",
        "Judge a run's goals by the game's rules.",
        api.goal_quality,
        [
            argument("--episodes", "N", "how many to play (default: the run's)"),
            argument(
                "--states",
                "N",
                "judge a sample (default: all; for another LLM or prompt, 200)",
                type=int,
            ),
            *(RUN, SET, JSON),
        ],
        _show_quality,
    ),
    Command(
        "threshold",
        "Show what reward.threshold accepts and rejects with reward.encoder.",
        api.inspect_threshold,
        [argument("goals", "GOAL", "goals of your own to try", nargs="*"), PRESET, SET, JSON],
        _show_threshold,
    ),
    Command("cache", "Count, export, import or fill the goal cache."),
    _cache("stats", "count the entries, by model", cache_stats),
    _cache(
        "export",
        "write all entries to a JSON Lines file",
        lambda **given: {"entries": export_cache(**given)},
        *(_FILE, flag("--force", "replace the file, if it exists")),
    ),
    _cache(
        "import",
        "add the entries of such a file",
        import_cache,
        *(_FILE, flag("--force", "replace answers that differ")),
    ),
    _cache(
        "warm",
        "have the LLM answer before a run",
        _warm,
        argument("--captions", "FILE", "state captions, one a line"),
        argument("--steps", "N", "steps of random play"),
    ),
]
