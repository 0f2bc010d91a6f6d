"""The commands that check, compare and measure."""

from collections.abc import Sequence
from typing import Any

import click

import ellm.api as api
from ellm.analysis.reports.api import report
from ellm.cli.common import ENV, JSON, SETTINGS, cli, print_json, show, together
from ellm.config.parts import load_settings
from ellm.extensions import extension
from ellm.monitoring.terminal import printable
from ellm_common.errors import InputError

SHOWN_DEEDS = 8
TITLES = {
    "engine": "Steps per CPU-second of random play, resets included",
    "system": "Steps per second of training, with one network, batch and replay ratio",
    "replay": "Bytes per step in the replay",
    "wrapper": "Microseconds that `ellm.wrap` adds to a step, with a warm cache",
    "scaling": "At ten times the size",
    "llm": "Questions per CPU-second, without loading the model or reading the prompt's examples",
    "simulators": "Steps per second of training, with envs that wait 5 ms in each step",
}
RATIOS = {"share_of_torch": "ellm / torch"} | {
    f"ratio_to_{each}": f"ellm / {each}" for each in ("rllib", "sb3_dqn", "sb3_ppo")
}


@cli.command()
@click.option("--steps", metavar="N", default=str(api.CHECK_STEPS), help="Steps of random play.")
@together(SETTINGS, ENV, JSON)
def check(as_json: bool, **given: Any) -> None:
    """Play an environment at random, try your own parts, and say what is wrong."""
    show(api.check_environment(**given), as_json, _show_check)


def _show_check(found: dict[str, Any]) -> None:
    deeds = list(found["transition_captions"].items())
    actions = f"{found['actions']} actions" if found["actions"] else "with commands as actions"
    print(f"{found['environment']}: {found['observation']}, {actions}")
    for title, key in (("Fields used", "kind"), ("Fields left out", "left")):
        fields = [each for each in found["fields"] if each[key]]
        if fields:
            print(f"{title}:")
        for each in fields:
            print(f"  {printable(each['name'])}: {each[key]}")
    print(f"Built-in strategies that suit it: {', '.join(found['strategies']) or 'none'}")
    print(f"In {found['steps']:,} random steps, {found['episodes']:,} episodes ended, with")
    print(f"  {found['state_captions']:,} state captions, such as")
    print(*(f"    {caption!r}" for caption in found["commonest_states"]), sep="\n")
    print(f"  {len(deeds):,} transition captions")
    for caption, count in deeds[:SHOWN_DEEDS]:
        print(f"    {count:>6,}  {caption!r}")
    if found["prompts"] is not None:
        print(f"  {found['prompts']:,} prompts for the LLM")
    for setting, name in found["parts"].items():
        print(f"Tried {setting}={name}")
    print("\n".join(f"Warning: {each}" for each in found["warnings"]) or "Nothing is wrong.")


def _renamings(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    """Splits each text at its last `=`, since an old name may be like `ellm learner.lr=0.1`."""
    if not all("=" in text for text in texts):
        raise InputError("--label takes OLD=NEW, such as everything=Control; one has no =")
    return {old.strip(): new.strip() for old, _, new in (text.rpartition("=") for text in texts)}


@cli.command("report")
@click.argument("sources", metavar="PATH...", nargs=-1, required=True)
@click.option("--out", metavar="DIR", default="report", help="Where the page goes.")
@click.option("--title", help="The page's title.")
@click.option("--metric", metavar="KEY", help="The figure to compare: a column of seeds.csv.")
@click.option(
    "--label",
    "labels",
    metavar="OLD=NEW",
    multiple=True,
    callback=_renamings,
    help="A new name for a method or an environment. May be repeated.",
)
@click.option(
    "--control", "controls", metavar="NAME", multiple=True, help="A method to compare others with."
)
@click.option("--smoothing", metavar="N", help="The steps that each point of a curve averages.")
def write_report(sources: list[str], **given: Any) -> None:
    """Compare runs on one HTML page, with figures and tables as files beside it.

    A PATH is a run folder, a folder of them, or a score file.
    """
    print(report(*sources, **given))


@cli.command()
@click.option("--only", type=click.Choice(TITLES), multiple=True, help="May be repeated.")
@click.option("--server", metavar="URL", multiple=True, help="A local LLM server to time too.")
@click.option("--seconds", metavar="S", default=10.0, help="The time for each part.")
@together(SETTINGS, JSON)
def bench(only: list[str], server: list[str], seconds: float, as_json: bool, **source: Any) -> None:
    """Measure speed and memory, side by side with the alternatives.

    The parts `llm` and `simulators` take minutes, and run only if `--only` names them.
    """
    if not 0 < seconds <= 3600:
        raise InputError(f"--seconds must be above 0 and at most 3600, not {seconds}")
    settings = load_settings(**source)
    from ellm.benchmarks.suite import measure

    ratios = RATIOS | extension(settings.env.name, "bench:RATIOS", {})
    results = measure(settings, only, seconds, server)
    if as_json:
        print_json(dict(results))
        return
    for part, result in results:  # as each comes
        print(TITLES[part])
        for name, value in result.items():
            if part == "scaling":
                _show_scaling(name, value)
            else:
                style = ".2f" if name in ratios or part in ("wrapper", "llm") else ",.0f"
                print(f"  {ratios.get(name, name):<24}{value:>10{style}}")


def _show_scaling(name: str, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        time, memory = row["microseconds"], row["bytes"] / 1e6
        print(f"  {row['size']:>9,} {name:<13}{time:>7.1f} us a step{memory:>8.1f} MB")


@cli.command("bench-grades")
@together(SETTINGS, JSON)
def bench_grades(as_json: bool, **source: Any) -> None:
    """Compare the LLM's grades with labelled events, to choose a model or a prompt."""
    settings = load_settings(**source)
    from ellm.benchmarks.grades.measure import measure

    show(measure(settings), as_json, _show_grades)


def _show_grades(result: dict[str, Any]) -> None:
    print(
        f"{result['model']}\n\n{'':<23}Choices  Best is right  Right approved  Wrong rejected   AUC"
    )
    for row in result["sets"]:
        print(
            f"{row['set']:<23}{row['choices']:>7}{row['best_is_right']:>15.0%}"
            f"{row['right_approved']:>16.0%}{row['wrong_rejected']:>16.0%}{row['auc']:>6.2f}"
            f"  labelled by {row['labelled_by']}"
        )
    for reason in result["skipped"]:
        print(f"A set was left out: {reason}")
