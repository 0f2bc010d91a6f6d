"""`ellm.train_captioner` and `ellm.evaluate_captioner`.

Their options are those of `ellm captioner`, with underscores.
"""

import os
from pathlib import Path
from typing import Any

from ellm.captioner.labels import LabelFile
from ellm.captioner.options import EvaluationOptions, TrainingOptions
from ellm.store.captioner_folder import StoredCaptioner
from ellm.store.outputs import empty_folder
from ellm_common.settings import validated

Folder = str | os.PathLike[str]


def train_captioner(
    data: Folder, out: Folder, *, progress: bool = True, **options: Any
) -> dict[str, Any]:
    """Trains on the labelled frames in `data`, and chooses a threshold on a part held out."""
    given = validated(TrainingOptions, options, "train")
    labels = LabelFile.read(Path(data).expanduser())
    with empty_folder(out) as folder:
        from ellm.captioner.training import train

        return train(labels, folder, given, progress)


def evaluate_captioner(
    model: Folder, *, data: Folder | None = None, progress: bool = True, **options: Any
) -> dict[str, Any]:
    """Its error rates, as shares of 1: in all, by day and night, and by event."""
    given = validated(EvaluationOptions, options | {"data": data}, "eval")
    stored = StoredCaptioner.read(Path(model).expanduser())
    from ellm.captioner.evaluation import evaluate

    return evaluate(stored, given, progress)
