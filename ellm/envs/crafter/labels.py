"""Crafter's synthetic labels: as a folder to train on, or in memory to evaluate on."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import Field
from tqdm import tqdm

from actors.captioners.frames import fitted
from ellm.captioner.api import Folder
from ellm.captioner.labels import HEADER, LABELS, Header, LabelledFrames, Line
from ellm.captioner.options import Seeded
from ellm.envs.crafter.settings import Rules
from ellm.store.outputs import empty_folder
from ellm_common.errors import InputError
from ellm_common.files import replacing
from ellm_common.settings import validated

_FILES_IN_A_FOLDER = 1000


class CollectionOptions(Seeded):
    pairs: int = Field(default=40_000, le=1_000_000)
    """Pairs of frames. The first of each has a state caption too."""
    size: int = Field(default=64, ge=63, le=512)
    """A frame's side, in pixels."""
    rules: Rules = "paper"
    """As env.rules."""


def collect_labels(out: Folder, *, progress: bool = True, **options: Any) -> dict[str, Any]:
    """Collects Crafter's frames with synthetic labels, as `ellm captioner collect` does.

    Args:
        out: A new or empty folder.
        progress: Whether to show progress.
        **options: The command's options, with underscores.

    Returns:
        The numbers of `pairs`, `worlds`, pairs `at_night`, and `events`.
    """
    given = validated(CollectionOptions, options, "collect")
    with empty_folder(out) as folder:
        return _collect(folder, given, progress)


def _collect(out: Path, given: CollectionOptions, progress: bool) -> dict[str, Any]:
    lines, rules = [], given.rules
    for line, frames in _labelled(
        given.pairs, given.size, rules, given.seed, unseen=False, progress=progress
    ):
        (out / line.frame).parent.mkdir(parents=True, exist_ok=True)
        for name, frame in zip([line.frame, line.next], frames, strict=True):
            Image.fromarray(frame).save(out / str(name), compress_level=1)
        lines.append(line)
    (out / HEADER).write_text(_header(rules).model_dump_json(indent=2) + "\n")
    with replacing(out / LABELS) as file:  # last, so a folder that has it is whole
        file.writelines(line.model_dump_json(exclude_none=True) + "\n" for line in lines)
    return {
        "pairs": len(lines),
        "worlds": len({line.world for line in lines}),
        "at_night": sum(line.night for line in lines),
        "events": dict(sorted(Counter(line.goal for line in lines if line.goal).items())),
    }


def unseen_frames(pairs: int, size: int, rules: Any, seed: int, progress: bool) -> LabelledFrames:
    labelled = _labelled(pairs, size, rules, seed, unseen=True, progress=progress)
    lines, clips = zip(*((line, fitted(frames, size)) for line, frames in labelled), strict=True)
    return LabelledFrames(_header(rules), lines, np.stack(clips), size)


def _header(rules: Any) -> Header:
    from ellm.envs.crafter.actions import ALIASES, PAPER_ACTIONS

    return Header(synthetic=True, rules=rules, goals=[e for e in PAPER_ACTIONS if e not in ALIASES])


def _labelled(
    pairs: int, size: int, rules: str, seed: int, *, unseen: bool, progress: bool
) -> Iterator[tuple[Line, np.ndarray]]:
    from ellm.envs.crafter.frame_pairs import MIN_PAIRS, film

    if pairs < MIN_PAIRS:
        raise InputError(f"pairs must be at least {MIN_PAIRS}, to have one of each event")
    filmed = film(pairs, size, rules, seed, unseen=unseen)
    bar = tqdm(filmed, "Collecting", pairs, unit="pair", disable=None if progress else True)
    for number, pair in enumerate(bar):
        name = f"frames/{number // _FILES_IN_A_FOLDER}/{number}"
        labels = {key: value for key, value in pair._asdict().items() if key != "frames"}
        yield Line(frame=f"{name}-a.png", next=f"{name}-b.png", **labels), pair.frames
