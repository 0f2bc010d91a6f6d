"""The commands that train and evaluate captioners."""

from typing import Any

from ellm.captioner.api import evaluate_captioner, train_captioner
from ellm.captioner.options import EvaluationOptions, TrainingOptions
from ellm.cli.command import (
    JSON,
    NEW_FOLDER,
    argument,
    arguments_of,
    command,
    group,
    percent,
    print_json,
)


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
    if state := result.get("state"):
        lines.append(
            f"States: {percent(state['precision'])} precision, {percent(state['recall'])} "
            f"recall, {percent(state['exact_rate'])} wholly right"
        )
    return "\n".join(lines)


_captioner = group("captioner", "Learn captioners that see pixels only: collect, train, evaluate.")


@command(
    "captioner train", argument("data", "DATA"), NEW_FOLDER, *arguments_of(TrainingOptions), JSON
)
def _train(json: bool, **given: Any) -> None:
    """Train on labelled frames, and choose a threshold."""
    result = train_captioner(**given)
    text = f"On validation frames:\n{_figures(result['validation'])}\nSaved in {given['out']}"
    print_json(result) if json else print(text)


@command("captioner eval", argument("model", "MODEL"), *arguments_of(EvaluationOptions), JSON)
def _eval(json: bool, **given: Any) -> None:
    """Measure false negatives and false positives on unseen frames."""
    result = evaluate_captioner(**given)
    print_json(result) if json else print(_events(result) + _figures(result))
