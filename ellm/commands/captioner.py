"""Learn captioners that see pixels only: collect labelled frames, train, evaluate."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import Any

from ellm.captioner.api import collect_labels, evaluate_captioner, train_captioner
from ellm.captioner.options import CollectionOptions, EvaluationOptions, Options, TrainingOptions
from ellm.commands.common import add_json, print_json
from ellm.config import choices

_ACTIONS: dict[str, tuple[str, type[Options]]] = {
    "collect": ("film Crafter, with synthetic labels", CollectionOptions),
    "train": ("train on labelled frames, and choose a threshold", TrainingOptions),
    "eval": ("false negatives and false positives on unseen frames", EvaluationOptions),
}


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, (summary, options) in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name != "collect":
            action.add_argument("source", metavar="DATA" if name == "train" else "MODEL")
        if name != "eval":
            made = "MODEL" if name == "train" else "DATA"
            action.add_argument("--out", required=True, metavar=made, help="a new or empty folder")
        for key, field in options.model_fields.items():
            default = "" if field.default is None else f" Default: {field.default}."
            action.add_argument(
                f"--{key.replace('_', '-')}",
                choices=choices(field) or None,
                default=SUPPRESS,
                help=f"{field.description}{default}",
            )
        add_json(action)


def run(arguments: Namespace) -> None:
    known = _ACTIONS[arguments.action][1].model_fields
    options = {key: value for key, value in vars(arguments).items() if key in known}
    if arguments.action == "collect":
        result = collect_labels(arguments.out, **options)
        text = f"{result['pairs']:,} pairs from {result['worlds']:,} worlds, in {arguments.out}"
    elif arguments.action == "train":
        result = train_captioner(arguments.source, arguments.out, **options)
        text = f"On validation frames:\n{_figures(result['validation'])}\nSaved in {arguments.out}"
    else:
        result = evaluate_captioner(arguments.source, **options)
        text = _events(result) + _figures(result)
    if arguments.json:
        print_json(result)
    else:
        print(text)


def _events(result: dict[str, Any]) -> str:
    if "events" not in result:
        return ""
    rows = result["events"] | {f"(by {time})": result[time] for time in ("day", "night")}
    return f"{'':<24}{'Pairs':>7}{'False negatives':>17}{'False positives':>17}\n" + "".join(
        f"{name:<24}{row['pairs']:>7,}{_percent(row['false_negative_rate']):>17}"
        f"{_percent(row['false_positive_rate']):>17}\n"
        for name, row in rows.items()
    )


def _figures(result: dict[str, Any]) -> str:
    lines = []
    if "threshold" in result:
        lines.append(
            f"Transitions: {_percent(result['false_negative_rate'])} false negatives and "
            f"{_percent(result['false_positive_rate'])} false positives, at a threshold of "
            f"{result['threshold']}"
        )
    if state := result.get("state"):
        lines.append(
            f"States: {_percent(state['precision'])} precision, {_percent(state['recall'])} "
            f"recall, {_percent(state['exact_rate'])} wholly right"
        )
    return "\n".join(lines)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"
