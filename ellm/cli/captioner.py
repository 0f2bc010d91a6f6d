"""The commands that train and evaluate captioners."""

from typing import Any

from ellm.captioner.api import evaluate_captioner, train_captioner
from ellm.captioner.options import EvaluationOptions, TrainingOptions
from ellm.cli.command import JSON, Command, argument, arguments_of, percent, print_json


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


def _train(json: bool, **given: Any) -> None:
    result = train_captioner(**given)
    text = f"On validation frames:\n{_figures(result['validation'])}\nSaved in {given['out']}"
    print_json(result) if json else print(text)


COMMANDS = [
    Command("captioner", "Learn captioners that see pixels only: collect frames, train, evaluate."),
    Command(
        "captioner train",
        "train on labelled frames, and choose a threshold",
        _train,
        [
            *(
                argument("data", "DATA"),
                argument("--out", "MODEL", "a new or empty folder", required=True),
            ),
            *(*arguments_of(TrainingOptions), JSON),
        ],
    ),
    Command(
        "captioner eval",
        "false negatives and false positives on unseen frames",
        evaluate_captioner,
        [argument("model", "MODEL"), *arguments_of(EvaluationOptions), JSON],
        lambda result: print(_events(result) + _figures(result)),
    ),
]
