"""Recognises a space of images, and turns each into the bytes of a grey or an RGB picture."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

MIN_SIDE = 32
MAX_PLANES = 16
"""An image has at most so many channels, or frames in a stack."""
MAX_RANGE = 2**16
"""Bounds that are further apart say nothing of an image's brightness."""


def is_picture(space: Any) -> bool:
    """Tells whether a space's values are pictures as they are: bytes, with any colours last."""
    return (
        isinstance(space, Box)
        and space.dtype == np.uint8
        and space.shape[2:] in ((), (1,), (3,))
        and _are_sides(space.shape[:2])
    )


def is_image(space: Any) -> bool:
    """Tells whether a space's values are images, of any type and layout, or stacks of them."""
    if not isinstance(space, Box) or not _has_image_shape(space.shape):
        return False
    if space.dtype == np.uint8:
        return True
    if len(np.unique(space.low)) > 1 or len(np.unique(space.high)) > 1:
        return False  # its numbers measure different things
    if len(space.shape) == 2 and not _bounds(space):  # it may be a table, as of past readings
        return space.shape[0] == space.shape[1] or min(space.shape) >= 2 * MIN_SIDE
    return True


def as_picture(space: Box, observation: Any) -> np.ndarray:
    """Converts a value of a space of images. Of a stack of colour frames, it takes the newest."""
    image = np.reshape(observation, space.shape)
    if is_picture(space):
        return image
    if image.ndim == 4:
        image = image[-1]
    if not _are_sides(image.shape[:2]):
        image = np.moveaxis(image, 0, -1)
    brightness = _brightness(space, np.atleast_3d(image).astype(np.float32))
    if brightness.shape[2] not in (1, 3):
        # These may be grey frames, of which the last is the newest, or channels that all matter.
        weights = np.geomspace(1, 8, brightness.shape[2], dtype=np.float32)
        brightness = brightness @ (weights / weights.sum())
    return np.rint(255 * brightness.clip(0, 1)).astype(np.uint8)


def _brightness(space: Box, image: np.ndarray) -> np.ndarray:
    """Scales to between 0 and 1. Without bounds, it keeps both small and large values apart."""
    bounds = _bounds(space)
    if bounds:
        low, high = bounds
        return (image - low) / (high - low)
    return 0.5 + np.arcsinh(image) / float(2 * np.arcsinh(255))


def _bounds(space: Box) -> tuple[float, float] | None:
    low, high = float(space.low.min()), float(space.high.max())
    return (low, high) if 0 < high - low <= MAX_RANGE else None


def _has_image_shape(shape: tuple[int, ...]) -> bool:
    if len(shape) == 4:
        return shape[0] <= MAX_PLANES and _has_image_shape(shape[1:])
    if len(shape) == 3:
        planes_first = shape[0] <= MAX_PLANES and _are_sides(shape[1:])
        return planes_first or (shape[2] <= MAX_PLANES and _are_sides(shape[:2]))
    return _are_sides(shape)


def _are_sides(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) >= MIN_SIDE
