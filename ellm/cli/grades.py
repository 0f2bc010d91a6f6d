"""The commands that show what each event pays, and why."""

from typing import Any

import click

import ellm.api as api
from ellm.cli.common import ENV, JSON, RUN, SETTINGS, assignments, cli, show, together
from ellm.monitoring.terminal import printable
from ellm.preview.api import PREVIEW_STEPS, preview

SHOWN_ROWS, SHOWN_LOOPS = 60, 5
MARKS = {"stand-in": "~", "user": "!"}
MEANINGS = {"stand-in": "a guess by the small model that stands in for the LLM", "user": "yours"}
WHY = click.option("--why", is_flag=True, help="Show the LLM's questions and answers too.")

Row = dict[str, Any]


@cli.command()
@together(RUN, WHY, JSON)
def discoveries(run: str, why: bool, as_json: bool) -> None:
    """List the events that a run has met, with their grades and what they pay or cost."""

    def in_words(result: Row) -> None:
        print(f"After {result['steps']:,} steps and {result['questions']:,} questions\n")
        _show_rows(result["captions"], why)

    show(api.discoveries(run), as_json, in_words)


@cli.command("preview")
@click.option("--run", metavar="RUN", help="Take this run's settings, and let its agent play.")
@click.option("--dataset", metavar="DIR", help="Read the play from what `ellm record` wrote.")
@click.option("--steps", metavar="N", default=str(PREVIEW_STEPS), help="The most steps to look at.")
@click.option(
    "--versus",
    metavar="KEY=VALUE",
    multiple=True,
    callback=assignments,
    help="Compare with a reward that differs in this, such as env.description. May be repeated.",
)
@together(SETTINGS, ENV, WHY, JSON)
def preview_reward(why: bool, as_json: bool, **given: Any) -> None:
    """Show what would be paid and charged in random play, and why, before training."""

    def in_words(result: Row) -> None:
        rows, other = result["captions"], result["versus"]
        print(f"In {result['steps']:,} steps, {len(rows):,} different events\n")
        _show_rows(rows[:SHOWN_ROWS], why, other and {e["caption"]: e for e in other["captions"]})
        if len(rows) > SHOWN_ROWS:
            print(f"These are the {SHOWN_ROWS} commonest; --json has them all.")
        _show_remarks(result, "")
        if other:
            _show_remarks(other, "Versus: ")

    show(preview(**given), as_json, in_words)


def _show_rows(rows: list[Row], why: bool, versus: dict[str, Row] | None = None) -> None:
    print(f"{'Met':>9} {'Paid':>8}   Grade  Reward{'  Versus' * bool(versus)}  Verdict  Event")
    for row in sorted(rows, key=lambda each: each.get("verdict") != "goal"):
        other = None if versus is None else versus.get(row["caption"], {})
        mark, imagined = (
            MARKS.get(row.get("graded_by", ""), " "),
            " (imagined)" * (not row["count"]),
        )
        print(
            f"{row['count']:>9,} {row['paid']:>8,}  {mark}{_figures(row, other)}  "
            f"{row.get('verdict') or '':<7}  {row['caption']!r}{imagined}"
        )
        margin = " " * 21
        others = {each["when"]: each for each in (other or {}).get("situations", ())}
        for each in row.get("situations", ()):
            beside = None if other is None else others.get(each["when"], other)
            print(f"{margin}{_figures(each, beside)}{'':<13}when {each['when']!r}")
        reasons = [f"{e['question']} {e['answer']}" for e in row.get("exchanges", ()) if why]
        if row.get("outdone_by"):
            reasons.insert(0, f"The LLM prefers {row['outdone_by']!r}")
        for reason in reasons:
            print(f"{margin}{'':<{26 + 8 * bool(versus)}}{printable(' '.join(reason.split()))}")
    print("\nReward is for an episode's first time, before rarity. Below 0, it is a cost.")
    for grader in MARKS.keys() & {each.get("graded_by") for each in rows}:
        print(f"A grade with {MARKS[grader]} is {MEANINGS[grader]}.")


def _figures(row: Row, other: Row | None) -> str:
    def signed(value: float | None, width: int) -> str:
        return " " * width if value is None else f"{value:>+{width}.2f}"

    beside = "" if other is None else signed(other.get("reward"), 8)
    return signed(row.get("grade"), 5) + signed(row.get("reward"), 8) + beside


def _show_remarks(result: Row, lead: str) -> None:
    for loop in result["loops"][:SHOWN_LOOPS]:
        events = ", then ".join(map(repr, loop["events"]))
        print(f"{lead}A loop pays {loop['reward']:+.2f} a lap, over {loop['laps']} laps: {events}")
    if not result["loops"]:
        print(f"{lead}No loop has paid.")
    if not result["is_whole"]:
        print(f"{lead}Time ran out before the LLM had answered everything. Run it again for more.")
    if result["warning"]:
        print(f"{lead}Warning: {result['warning']}")
