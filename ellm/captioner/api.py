"""`ellm.collect_labels`, `ellm.train_captioner` and `ellm.evaluate_captioner`.

Their options are those of `ellm captioner`, with underscores.
"""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from ellm.captioner.labels import LabelFile
from ellm.captioner.model_folder import StoredCaptioner
from ellm.captioner.options import CollectionOptions, EvaluationOptions, TrainingOptions
from ellm.errors import InputError
from ellm.validation import validated

Folder = str | os.PathLike[str]


def collect_labels(out: Folder, *, progress: bool = True, **options: Any) -> dict[str, Any]:
    """Fills a new or empty folder with Crafter's frames, and synthetic labels for them."""
    given = validated(CollectionOptions, options, "collect")
    folder = _vacant(out)
    from ellm.captioner.collecting import collect

    lines = collect(folder, given.pairs, given.size, given.rules, given.seed, progress)
    return {
        "pairs": len(lines),
        "worlds": len({line.world for line in lines}),
        "at_night": sum(line.night for line in lines),
        "events": dict(sorted(Counter(line.goal for line in lines if line.goal).items())),
    }


def train_captioner(
    data: Folder, out: Folder, *, progress: bool = True, **options: Any
) -> dict[str, Any]:
    """Trains on the labelled frames in `data`, and chooses a threshold on a part held out."""
    given = validated(TrainingOptions, options, "train")
    labels = LabelFile.read(Path(data).expanduser())
    folder = _vacant(out)
    from ellm.captioner.training import train
    from ellm.failures import explained_failures

    with explained_failures():
        return train(labels, folder, given, progress)


def evaluate_captioner(
    model: Folder, *, data: Folder | None = None, progress: bool = True, **options: Any
) -> dict[str, Any]:
    """Its error rates, as shares of 1: in all, by day and night, and by event."""
    options["data"] = None if data is None else os.fspath(data)
    given = validated(EvaluationOptions, options, "eval")
    stored = StoredCaptioner.read(Path(model).expanduser())
    from ellm.captioner.evaluation import evaluate
    from ellm.failures import explained_failures

    with explained_failures():
        return evaluate(stored, given, progress)


def _vacant(out: Folder) -> Path:
    folder = Path(out).expanduser()
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{folder} is not an empty folder; choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return folder
