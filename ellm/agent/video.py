"""Films an agent at play, beside its goals."""

import logging
import textwrap
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from actors.envs.batched import NO_PICTURE, EnvView
from actors.goals.episode import EpisodeGoals, Payment
from ellm.store.outputs import Name, OutputFile
from ellm_common.errors import InputError

logger = logging.getLogger("ellm")

CODECS = {".mp4": "libx264", ".webm": "libvpx-vp9", ".gif": None}
FRAMES_PER_SECOND = 8
SIDE, PANEL = 432, 368
"""The side of the picture and the width of the text beside it, in pixels."""

_MARGIN, _LINE, _COLUMNS = 12, 17, 50
_PAPER, _INK, _FAINT, _GOAL, _PAID = "#16181d", "#e8e8e8", "#8b919c", "#ffd479", "#7ee08a"
_FONT = ImageFont.load_default(13)

_UNRENDERED = (
    "The environment does not render, so the video shows its captions and goals alone. For "
    'pictures, make it with render_mode="rgb_array".'
)

Line = tuple[str, str]
"""A line of text, and its colour."""


def video_file(name: Name | None, force: bool) -> OutputFile | None:
    """Checks the name of the video that the user has asked for, if any."""
    if name is None:
        return None
    video = OutputFile.checked(name, force)
    if video.path.suffix.lower() not in CODECS:
        raise InputError(f"a video's name ends in {', '.join(CODECS)}; {video.path.name} does not")
    return video


class VideoRecorder:
    """Records the first env of a batch, and keeps the frames in memory until `save`."""

    def __init__(self, envs: Callable[[], EnvView]) -> None:
        self._envs = envs
        self._scenes: list[tuple[Image.Image, list[Line]]] = []
        self._paid: deque[str] = deque(maxlen=4)
        self._deed = ""

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        if not episodes or episodes[0].index != 0:
            return
        envs, goals = self._envs(), episodes[0].active
        spent = [goal for goal in episodes[0].suggested if goal not in goals]
        lines = [
            (f"Step {len(self._scenes)}{self._deed and ': '}{self._deed}", _INK),
            *_section("State", envs.captions_for_llm(np.arange(1))[0], _INK, 4),
            *_section("Goals", ", ".join(goals), _GOAL, 5),
            *_section("Already paid for", ", ".join(spent), _FAINT, 3),
            *_section("Latest rewards", ", ".join(self._paid), _PAID, 3),
        ]
        self._scenes.append((Image.fromarray(envs.picture(0)), lines))

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        if episodes and episodes[0].index == 0:
            self._deed = captions[0]
            if payments[0].reward:
                self._paid.appendleft(f"{captions[0]} {payments[0].reward:+.2f}".strip())

    def save(self, video: OutputFile) -> None:
        """Writes the video. A failure leaves no partial file."""
        if self._scenes[0][0].size == NO_PICTURE.shape[:2]:
            logger.warning(_UNRENDERED)
        suffix = video.path.suffix.lower()
        with video.draft() as draft:
            if CODECS[suffix]:
                _encode(self._frames(), draft, suffix)
            else:
                frames = self._frames()
                first = next(frames)
                duration = 1000 // FRAMES_PER_SECOND
                first.save(
                    draft, "GIF", save_all=True, append_images=frames, duration=duration, loop=0
                )

    def _frames(self) -> Iterator[Image.Image]:
        for picture, lines in self._scenes:
            frame = Image.new("RGB", (SIDE + PANEL, SIDE), _PAPER)
            draw = ImageDraw.Draw(frame)
            if picture.size == NO_PICTURE.shape[:2]:
                draw.text((_MARGIN, _MARGIN), textwrap.fill(_UNRENDERED, _COLUMNS), _FAINT, _FONT)
            else:
                frame.paste(picture.resize((SIDE, SIDE), Image.Resampling.NEAREST))
            for row, (text, colour) in enumerate(lines):
                draw.text((SIDE + _MARGIN, _MARGIN + row * _LINE), text, colour, _FONT)
            yield frame


def _section(title: str, text: str, colour: str, height: int) -> list[Line]:
    """Lays out a titled text at a fixed height, so that nothing jumps between frames."""
    lines = textwrap.wrap(text, _COLUMNS, max_lines=height, placeholder=" ...")
    lines += [""] * (height - len(lines))
    return [("", colour), (title.upper(), _FAINT), *((line, colour) for line in lines)]


def _encode(frames: Iterable[Image.Image], path: Path, suffix: str) -> None:
    import av

    with path.open("wb") as file, av.open(file, "w", suffix[1:]) as container:
        stream = container.add_stream(CODECS[suffix], FRAMES_PER_SECOND)
        stream.width, stream.height, stream.pix_fmt = SIDE + PANEL, SIDE, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
