"""Brings frames to the size that a captioner takes, alike in training and in use."""

import numpy as np
from PIL import Image

MIN_SIDE, MAX_SIDE = 27, 144


def input_side(frame_size: int) -> int:
    return min(MAX_SIDE, max(MIN_SIDE, frame_size))


def fitted(frames: np.ndarray, frame_size: int) -> np.ndarray:
    """Resizes RGB frames, with any number of leading axes, to the captioner's input size."""
    side = input_side(frame_size)
    if frames.shape[-3:-1] == (side, side):
        return frames
    images = map(Image.fromarray, frames.reshape(-1, *frames.shape[-3:]))
    resized = [image.resize((side, side), Image.Resampling.BILINEAR) for image in images]
    return np.array(resized, np.uint8).reshape(*frames.shape[:-3], side, side, 3)
