"""A user's labelled frames: a square on a noisy wall is painted, or left alone."""

import json

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 30, 30), "blue": (30, 30, 220), "": (120, 120, 120)}


def write_labels(folder, lines):
    folder.mkdir(exist_ok=True)
    (folder / "labels.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


def paint(folder, count, seed=0):
    folder.mkdir()
    rng, lines = np.random.default_rng(seed), []
    for number in range(count):
        colour, lit = list(COLOURS)[number % 3], rng.random() < 0.5
        frames = np.stack(2 * [rng.integers(40, size=(30, 40, 3), dtype=np.uint8)])
        frames[:, :6] = 255 * lit
        frames[0, 10:25, 10:30], frames[1, 10:25, 10:30] = COLOURS[""], COLOURS[colour]
        names = f"{number}a.png", f"{number}b.png"
        for name, frame in zip(names, frames, strict=True):
            Image.fromarray(frame).save(folder / name)
        lines.append(
            {
                "frame": names[0],
                "next": names[1],
                "transition": colour and f"paint it {colour}",
                "state": "You see a wall and a lamp." if lit else "You see a wall.",
                "night": not lit,
            }
        )
    return write_labels(folder, lines)
