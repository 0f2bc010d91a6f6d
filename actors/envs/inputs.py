"""Turns a Gymnasium env's observations into one of the three kinds that the learner takes."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text, Tuple, flatdim, flatten
from PIL import Image

from actors.envs.batched import COLOUR_SIZE, FRAME_SIZE, colour_space, frame_space
from actors.envs.commands import word_numbers
from actors.envs.families import family_name, load_family, packages_of
from actors.envs.grid_view import GridView, tile_size
from actors.envs.images import as_picture, is_image, is_picture
from ellm_common.errors import UserCodeError

MAX_LEVELS = 256
TEXT_FEATURES = 256

Converter = Callable[[Any], np.ndarray]


def learner_inputs(
    space: Any, observation: str, *, renders: bool = False, view: GridView | None = None
) -> tuple[MultiDiscrete | Box, Converter]:
    """Returns the learner's space and a converter into it, for the setting `observation`.

    If `needs_render` holds, the converter takes a rendered frame in place of an observation.
    """
    rendered = needs_render(space, observation, renders=renders)
    if rendered or (is_image(space) and observation != "numbers"):
        taken, resized = frame_space(), grey_frame
        tiles = view.picture if isinstance(view, GridView) else ()
        if observation == "colour" or (tiles and observation == "symbols"):
            taken, resized = colour_space(), partial(colour_frame, tiles=tiles)
        return taken, resized if rendered else lambda image: resized(as_picture(space, image))
    own = load_family(family_name(packages_of(space))).learner_inputs(space)
    if own:
        return own
    if isinstance(space, Discrete | MultiDiscrete):
        levels = np.ravel(space.n if isinstance(space, Discrete) else space.nvec)
        if levels.max() <= MAX_LEVELS:
            return MultiDiscrete(levels), lambda e: (np.ravel(e) - np.ravel(space.start)).astype(
                np.uint8
            )
    try:
        size, convert = _flattener(space)
    except (ValueError, NotImplementedError):
        raise UserCodeError(
            f"the learner cannot take observations of {space}; wrap the env so that they are "
            "symbols (MultiDiscrete), an image, text, or numbers of a fixed size"
        ) from None
    numbers = Box(-np.inf, np.inf, (size,), np.float32)
    return numbers, lambda observation: np.array(convert(observation), np.float32)


def as_batch(space: MultiDiscrete | Box, converted: list[np.ndarray]) -> np.ndarray:
    """Stacks converted observations, of which there may be none, in the learner's type."""
    dtype = np.float32 if space.dtype == np.float32 else np.uint8
    return np.array(converted, dtype).reshape(-1, *space.shape)


def needs_render(space: Any, observation: str, *, renders: bool) -> bool:
    """Tells whether the frames come from `render`. Other images stand in only if there is none."""
    has_frames = is_picture(space) or (is_image(space) and not renders)
    return observation in ("pixels", "colour") and not has_frames


def _flattener(space: Any) -> tuple[int, Converter]:
    """Returns the length of a flat observation, and what makes one."""
    if isinstance(space, Text) or space.dtype == np.dtype(str):
        return TEXT_FEATURES, _text_features
    if not isinstance(space, Dict | Tuple):
        return flatdim(space), lambda observation: np.asarray(flatten(space, observation))
    keys: Any = space.keys() if isinstance(space, Dict) else range(len(space))
    parts = {key: _flattener(space[key]) for key in keys}
    size = sum(length for length, _ in parts.values())
    return size, lambda whole: np.concatenate([e(whole[key]) for key, (_, e) in parts.items()])


@lru_cache(maxsize=1024)
def _text_features(text: str) -> np.ndarray:
    """Flags a text's words and pairs of words, by their hashes."""
    words = word_numbers(text)
    features = np.zeros(TEXT_FEATURES, np.float32)
    hashes = [*words, *(31 * first + second for first, second in pairwise(words))]
    features[np.array(hashes, int) % TEXT_FEATURES] = 1
    return features


def grey_frame(image: np.ndarray) -> np.ndarray:
    grey = Image.fromarray(np.squeeze(image).astype(np.uint8)).convert("L")
    return np.asarray(grey.resize((FRAME_SIZE, FRAME_SIZE), Image.Resampling.BILINEAR))


def colour_frame(image: np.ndarray, tiles: Sequence[int] = ()) -> np.ndarray:
    """Resizes an image. Each of its rows and columns of `tiles` gets whole pixels of its own."""
    colour = Image.fromarray(np.squeeze(image).astype(np.uint8)).convert("RGB")
    if not tiles:
        return np.asarray(colour.resize((COLOUR_SIZE, COLOUR_SIZE), Image.Resampling.BILINEAR))
    height, width = tile_size(tiles)
    colour = colour.resize((tiles[1] * width, tiles[0] * height), Image.Resampling.BOX)
    return np.asarray(colour.crop((0, 0, COLOUR_SIZE, COLOUR_SIZE)))  # black beyond the tiles
