"""Crafter's synthetic labels: as a folder to train on, or in memory to evaluate on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from actors.captioners.frames import fitted
from actors.envs.crafter.actions import ALIASES, PAPER_ACTIONS
from actors.envs.crafter.footage import MIN_PAIRS, film
from ellm.captioner.labels import HEADER, LABELS, Footage, Header, Line
from ellm.errors import InputError
from ellm.text_files import replacing

_FILES_IN_A_FOLDER = 1000


def collect(out: Path, pairs: int, size: int, rules: Any, seed: int, progress: bool) -> list[Line]:
    """The labels come last, so a folder that has them is whole."""
    lines = []
    for line, frames in _labelled(pairs, size, rules, seed, unseen=False, progress=progress):
        (out / line.frame).parent.mkdir(parents=True, exist_ok=True)
        for name, frame in zip([line.frame, line.next], frames, strict=True):
            Image.fromarray(frame).save(out / str(name), compress_level=1)
        lines.append(line)
    (out / HEADER).write_text(_header(rules).model_dump_json(indent=2) + "\n")
    with replacing(out / LABELS) as file:
        file.writelines(line.model_dump_json(exclude_none=True) + "\n" for line in lines)
    return lines


def unseen_footage(pairs: int, size: int, rules: Any, seed: int, progress: bool) -> Footage:
    labelled = _labelled(pairs, size, rules, seed, unseen=True, progress=progress)
    lines, clips = zip(*((line, fitted(frames, size)) for line, frames in labelled), strict=True)
    return Footage(_header(rules), lines, np.stack(clips), size)


def _header(rules: Any) -> Header:
    return Header(synthetic=True, rules=rules, goals=[e for e in PAPER_ACTIONS if e not in ALIASES])


def _labelled(
    pairs: int, size: int, rules: str, seed: int, *, unseen: bool, progress: bool
) -> Iterator[tuple[Line, np.ndarray]]:
    if pairs < MIN_PAIRS:
        raise InputError(f"pairs must be at least {MIN_PAIRS}, to have one of each event")
    filmed = film(pairs, size, rules, seed, unseen=unseen)
    bar = tqdm(filmed, "Collecting", pairs, unit="pair", disable=None if progress else True)
    for number, pair in enumerate(bar):
        name = f"frames/{number // _FILES_IN_A_FOLDER}/{number}"
        labels = {key: value for key, value in pair._asdict().items() if key != "frames"}
        yield Line(frame=f"{name}-a.png", next=f"{name}-b.png", **labels), pair.frames
