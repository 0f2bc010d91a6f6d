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
    """Trains a captioner and chooses its threshold, as `ellm captioner train` does.

    Args:
        data: A folder of labelled frames.
        out: A new or empty folder.
        progress: Whether to show progress.
        **options: The command's options, with underscores.

    Returns:
        `labels`, `seconds`, and the error rates under `validation`.
    """
    given = validated(TrainingOptions, options, "train")
    labels = LabelFile.read(Path(data).expanduser())
    with empty_folder(out) as folder:
        from ellm.captioner.training import train

        return train(labels, folder, given, progress)


def evaluate_captioner(
    model: Folder, *, data: Folder | None = None, progress: bool = True, **options: Any
) -> dict[str, Any]:
    """Measures a captioner's error rates, as `ellm captioner eval` does.

    Args:
        model: The captioner's folder.
        data: A folder of labelled frames. By default, new ones from unseen worlds.
        progress: Whether to show progress.
        **options: The command's options, with underscores.

    Returns:
        `false_negative_rate` and `false_positive_rate`, from 0 to 1, also by `day`, `night` and
        `events`. A state captioner's figures are under `state`.
    """
    given = validated(EvaluationOptions, options | {"data": data}, "eval")
    stored = StoredCaptioner.read(Path(model).expanduser())
    from ellm.captioner.evaluation import evaluate

    return evaluate(stored, given, progress)
