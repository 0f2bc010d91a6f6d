"""Reads a folder of labelled frames."""

import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from actors.captioners.frames import fitted, input_side
from actors.settings import CaptionKind
from ellm_common.errors import InputError
from ellm_common.files import parse_json_lines, read_json_object, read_text
from ellm_common.settings import validated

FORMAT_VERSION = 1
LABELS, HEADER = "labels.jsonl", "dataset.json"
MAX_BYTES, MAX_TEXT = 2**28, 500
VALIDATION_SHARE = 0.1

_CONFIG = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Header(BaseModel):
    model_config = _CONFIG

    version: int = FORMAT_VERSION
    synthetic: bool = False
    rules: str | None = None
    """The rule set of the built-in environment that the frames come from, if any."""
    goals: list[str] = []
    """Further goals, besides the labelled events, for which no caption should pay."""


class Line(BaseModel):
    model_config = _CONFIG

    frame: str = Field(min_length=1)
    next: str | None = Field(default=None, min_length=1)
    transition: str | None = Field(default=None, max_length=MAX_TEXT)
    event: str | None = Field(default=None, max_length=MAX_TEXT)
    state: str | None = Field(default=None, max_length=MAX_TEXT)
    night: bool = False
    world: int | str | None = None
    split: Literal["train", "validation"] | None = None

    @field_validator("transition", "event", "state")
    @classmethod
    def _one_spelling(cls, text: str | None) -> str | None:
        """Normalises Unicode and spaces, so that captions that look the same are one event."""
        return text and " ".join(unicodedata.normalize("NFC", text).split())

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.next is None) != (self.transition is None):
            raise ValueError('`next` and `transition` go together; "" means that nothing happened')
        if self.transition is None and self.state is None:
            raise ValueError("it has neither a `transition` nor a `state`")
        if self.event and not self.transition:
            raise ValueError("an `event` needs a `transition` that tells of it")
        return self

    @property
    def goal(self) -> str:
        """The goal that the transition achieves, or "" if there is none."""
        return (self.transition or "") if self.event is None else self.event

    def has(self, kind: CaptionKind) -> bool:
        return getattr(self, kind) is not None


@dataclass(frozen=True)
class LabelledFrames:
    header: Header
    lines: Sequence[Line]
    clips: np.ndarray
    """Both frames of each line, at the size that a captioner takes."""
    frame_size: int

    def of(self, kind: CaptionKind) -> tuple[list[Line], np.ndarray]:
        chosen = [line.has(kind) for line in self.lines]
        clips = self.clips if kind == "transition" else self.clips[:, :1]
        return [e for e in self.lines if e.has(kind)], clips if all(chosen) else clips[chosen]


@dataclass(frozen=True)
class LabelFile:
    path: Path
    header: Header
    lines: Sequence[Line]

    @classmethod
    def read(cls, location: Path) -> Self:
        """Reads the labels from `location`, which is their file or its folder."""
        path = location if location.is_file() else location / LABELS
        lines = list(_lines(path))
        if not lines:
            raise InputError(f"{path} has no labels")
        header = Header()
        beside = path.with_name(HEADER)
        if beside.exists():
            header = validated(Header, read_json_object(beside, FORMAT_VERSION), str(beside))
        return cls(path, header, lines)

    def split(self) -> tuple[list[Line], list[Line]]:
        """Splits the lines into training and validation: as they are marked, or else by world."""
        if any(line.split == "validation" for line in self.lines):
            held = [line.split == "validation" for line in self.lines]
        else:
            worlds = [str(e.frame if e.world is None else e.world) for e in self.lines]
            free = {world for world, e in zip(worlds, self.lines, strict=True) if not e.split}
            order = sorted(free, key=lambda world: (zlib.crc32(world.encode()), world))
            chosen = set(order[: max(1, round(VALIDATION_SHARE * len(order)))])
            held = [world in chosen for world in worlds]
        sides: tuple[list[Line], list[Line]] = [], []
        for line, is_held in zip(self.lines, held, strict=True):
            sides[is_held].append(line)
        return sides

    def frame_size(self) -> int:
        return self._image(self.lines[0].frame).shape[0]

    def load(self, lines: Sequence[Line], frame_size: int) -> LabelledFrames:
        side = input_side(frame_size)
        clips = np.zeros((len(lines), 2, side, side, 3), np.uint8)
        for clip, line in zip(clips, lines, strict=True):
            for index, name in enumerate(filter(None, [line.frame, line.next])):
                clip[index] = fitted(self._image(name), frame_size)
        return LabelledFrames(self.header, lines, clips, frame_size)

    def _image(self, name: str) -> np.ndarray:
        try:
            path = self.path.parent / name.replace("\\", "/")
            with Image.open(path, formats=("PNG", "JPEG", "WEBP", "BMP", "GIF")) as image:
                return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self.path}: cannot read the image {name}: {reason}") from None


def _lines(path: Path) -> Iterator[Line]:
    for number, data in parse_json_lines(read_text(path, MAX_BYTES), path):
        if not isinstance(data, dict):
            raise InputError(f"{path}, line {number}: not a JSON object")
        keyed = {key.strip().lower(): value for key, value in data.items()}
        if len(keyed) < len(data):
            raise InputError(f"{path}, line {number}: a key is given twice, in two spellings")
        yield validated(Line, keyed, f"{path}, line {number}")
