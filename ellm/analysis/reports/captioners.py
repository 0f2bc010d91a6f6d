"""What a report says of a learned captioner."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ellm.analysis.reports.figures import heat_map
from ellm.analysis.reports.page import Section
from ellm.analysis.reports.tables import Table
from ellm.store.captioner_folder import EVALUATION, FORMAT_VERSION, StoredCaptioner
from ellm_common.errors import InputError
from ellm_common.files import read_json_object

_RATES = ("false_negative_rate", "false_positive_rate")
_FACTS = ("precision", "recall", "exact_rate")
_TIMES = ("day", "night")


def captioner_sections(folders: Sequence[Path]) -> Iterator[Section]:
    for number, folder in enumerate(folders, 1):
        ending = f"-{number}" if len(folders) > 1 else ""
        try:
            sections = list(_sections(_evaluation(folder)))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{folder / EVALUATION} is damaged ({error!r})") from None
        for each in sections:
            yield each._replace(name=each.name + ending, title=f"{each.title} ({folder.name})")


def _evaluation(folder: Path) -> dict[str, Any]:
    digest, path = StoredCaptioner.read(folder).digest, folder / EVALUATION
    if path.is_file():
        result = read_json_object(path, FORMAT_VERSION)
        if result["digest"] == digest:
            return result
    raise InputError(f"{folder} has not been evaluated; run `ellm captioner eval` on it first")


def _sections(result: dict[str, Any]) -> Iterator[Section]:
    labels = "Synthetic labels." if result["synthetic"] else "The user's labels."
    if "events" in result:
        rows = {"All": result} | {f"By {e}": result[e] for e in _TIMES} | result["events"]
        yield Section(
            "captioner-errors",
            "Errors of the transition captioner",
            f"{labels} At a threshold of {result['threshold']}, the share of an event's captions "
            "that would not pay for its goal, and the share of other transitions that would. "
            "In the first three rows, a false positive is a payment for any goal not achieved.",
            None,
            Table(
                ["Event", "Pairs", "False negatives %", "False positives %"],
                [[name, row["pairs"], *_percents(row, _RATES)] for name, row in rows.items()],
            ),
        )
    goals = list(result.get("events", ()))
    if goals:
        shares = {event or "(nothing)": row for event, row in result["confusion"].items()}
        matrix = {event: [100 * row[goal] for goal in goals] for event, row in shares.items()}
        yield Section(
            "captioner-confusion",
            "Captions against goals",
            "For what really happened (rows), the percentage of the learned captions that would "
            "pay for each goal (columns).",
            partial(heat_map, matrix, goals),
            Table(["Event", *goals], [[e, *(f"{x:.4g}" for x in matrix[e])] for e in matrix]),
            show_table=False,
        )
    state = result.get("state")
    if state:
        rows = {"All": state} | {f"By {time}": state[time] for time in _TIMES}
        yield Section(
            "captioner-states",
            "The state captioner",
            f"{labels} A fact is one thing in view, faced, held or felt.",
            None,
            Table(
                ["Time", "Frames", "Precision %", "Recall %", "Wholly right %"],
                [[name, row["frames"], *_percents(row, _FACTS)] for name, row in rows.items()],
            ),
        )


def _percents(row: dict[str, Any], keys: Sequence[str]) -> list[float | None]:
    return [None if row[key] is None else 100.0 * row[key] for key in keys]
