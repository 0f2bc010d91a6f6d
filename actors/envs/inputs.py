"""Turns a Gymnasium env's observations into one of the three kinds that the learner takes."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, flatdim, flatten
from PIL import Image

from actors.envs.batched import COLOUR_SIZE, FRAME_SIZE, colour_space, frame_space
from actors.envs.images import as_picture, is_image, is_picture
from ellm_common.errors import UserCodeError

MAX_LEVELS = 256

Converter = Callable[[Any], np.ndarray]


def learner_inputs(
    space: Any, observation: str, *, renders: bool = False
) -> tuple[MultiDiscrete | Box, Converter]:
    """Returns the learner's space and a converter into it, for the setting `observation`.

    If `needs_render` holds, the converter takes a rendered frame in place of an observation.
    """
    rendered = needs_render(space, observation, renders=renders)
    if rendered or (is_image(space) and observation != "numbers"):
        taken, resized = frame_space(), grey_frame
        if observation == "colour":
            taken, resized = colour_space(), colour_frame
        return taken, resized if rendered else lambda image: resized(as_picture(space, image))
    if isinstance(space, Discrete | MultiDiscrete):
        levels = np.ravel(space.n if isinstance(space, Discrete) else space.nvec)
        if levels.max() <= MAX_LEVELS:
            return MultiDiscrete(levels), lambda e: (np.ravel(e) - np.ravel(space.start)).astype(
                np.uint8
            )
    try:
        numbers = Box(-np.inf, np.inf, (flatdim(space),), np.float32)
    except (ValueError, NotImplementedError):
        numbers = None
    if numbers is None or _has_text(space):
        raise UserCodeError(
            f"the learner cannot take observations of {space}; wrap the env so that they are "
            "symbols (MultiDiscrete), an image, or numbers of a fixed size"
        )
    return numbers, lambda observation: np.array(flatten(space, observation), np.float32)


def as_batch(space: MultiDiscrete | Box, converted: list[np.ndarray]) -> np.ndarray:
    """Stacks converted observations, of which there may be none, in the learner's type."""
    dtype = np.float32 if space.dtype == np.float32 else np.uint8
    return np.array(converted, dtype).reshape(-1, *space.shape)


def needs_render(space: Any, observation: str, *, renders: bool) -> bool:
    """Tells whether the frames come from `render`. Other images stand in only if there is none."""
    has_frames = is_picture(space) or (is_image(space) and not renders)
    return observation in ("pixels", "colour") and not has_frames


def _has_text(space: Any) -> bool:
    parts = getattr(space, "spaces", ())
    parts = parts.values() if isinstance(parts, dict) else parts
    return isinstance(space, gymnasium.spaces.Text) or any(map(_has_text, parts))


def grey_frame(image: np.ndarray) -> np.ndarray:
    grey = Image.fromarray(np.squeeze(image).astype(np.uint8)).convert("L")
    return np.asarray(grey.resize((FRAME_SIZE, FRAME_SIZE), Image.Resampling.BILINEAR))


def colour_frame(image: np.ndarray) -> np.ndarray:
    colour = Image.fromarray(np.squeeze(image).astype(np.uint8)).convert("RGB")
    return np.asarray(colour.resize((COLOUR_SIZE, COLOUR_SIZE), Image.Resampling.BILINEAR))
