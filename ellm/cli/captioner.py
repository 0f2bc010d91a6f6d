"""The commands that train and evaluate captioners."""

from typing import Any

import click

from ellm.captioner.api import evaluate_captioner, train_captioner
from ellm.captioner.options import EvaluationOptions, TrainingOptions
from ellm.cli.common import JSON, NEW_FOLDER, cli, options_of, percent, print_json, together
from ellm_common.settings import given


def _events(result: dict[str, Any]) -> str:
    if "events" not in result:
        return ""
    rows = result["events"] | {f"(by {time})": result[time] for time in ("day", "night")}
    return f"{'':<24}{'Pairs':>7}{'False negatives':>17}{'False positives':>17}\n" + "".join(
        f"{name:<24}{row['pairs']:>7,}{percent(row['false_negative_rate']):>17}"
        f"{percent(row['false_positive_rate']):>17}\n"
        for name, row in rows.items()
    )


def _figures(result: dict[str, Any]) -> str:
    lines = []
    if "threshold" in result:
        lines.append(
            f"Transitions: {percent(result['false_negative_rate'])} false negatives and "
            f"{percent(result['false_positive_rate'])} false positives, at a threshold of "
            f"{result['threshold']}"
        )
    state = result.get("state")
    if state:
        lines.append(
            f"States: {percent(state['precision'])} precision, {percent(state['recall'])} "
            f"recall, {percent(state['exact_rate'])} wholly right"
        )
    return "\n".join(lines)


@cli.group()
def captioner() -> None:
    """Learn captioners that see pixels only: collect, train, evaluate."""


@captioner.command()
@together(click.argument("data"), NEW_FOLDER, options_of(TrainingOptions), JSON)
def train(as_json: bool, **options: Any) -> None:
    """Train on labelled frames, and choose a threshold."""
    result = train_captioner(**given(options))
    if as_json:
        print_json(result)
    else:
        print(f"On validation frames:\n{_figures(result['validation'])}\nSaved in {options['out']}")


@captioner.command("eval")
@together(click.argument("model"), options_of(EvaluationOptions), JSON)
def evaluate(as_json: bool, **options: Any) -> None:
    """Measure false negatives and false positives on unseen frames."""
    result = evaluate_captioner(**given(options))
    if as_json:
        print_json(result)
    else:
        print(_events(result) + _figures(result))
