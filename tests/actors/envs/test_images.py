"""An image is the same picture to the learner, whatever its layout and its type."""

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

from actors.envs.batched import colour_space, frame_space
from actors.envs.inputs import learner_inputs, needs_render

LAYOUTS = {
    "channels last": lambda image: image,
    "channels first": lambda image: image.transpose(2, 0, 1),
    "a stack": lambda image: np.stack([255 - image, image]),
    "a stack, channels first": lambda image: np.stack([255 - image, image]).transpose(0, 3, 1, 2),
}
RANGES = [(0, 255, np.uint8), (0, 1, np.float32), (-1, 1, np.float64), (0, 255, np.int64)]


def seen(space, observation, setting="symbols"):
    taken, convert = learner_inputs(space, setting)
    assert taken == (colour_space() if setting == "colour" else frame_space())
    assert convert(observation) in taken
    return convert(observation)


@given(
    st.tuples(st.integers(32, 96), st.integers(32, 96), st.sampled_from([1, 3])),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(RANGES),
    st.sampled_from(["symbols", "pixels", "colour"]),
)
def test_every_layout_and_type_gives_the_same_frame(shape, layout, scale, setting):
    picture, (low, high, dtype) = np.random.default_rng(0).integers(256, size=shape), scale
    image = (low + LAYOUTS[layout](picture) * (high - low) / 255).astype(dtype)
    np.testing.assert_equal(
        seen(Box(low, high, image.shape, dtype), image, setting),
        seen(Box(0, 255, shape, np.uint8), picture, setting),
    )


@pytest.mark.parametrize("axis", [0, 2])
def test_every_plane_shows_and_the_newest_most(axis):
    images = [np.moveaxis(255 * np.tile(e, (84, 84, 1)), 2, axis) for e in np.eye(4)]
    space = Box(0, 255, images[0].shape, np.uint8)
    assert [seen(space, each)[0, 0] for each in images] == [17, 34, 68, 136]


def test_an_image_without_bounds_keeps_small_and_large_values_apart():
    space, values = Box(-np.inf, np.inf, (3, 40, 40)), [-3, 0, 0.5, 1, 100, 255]
    greys = [seen(space, np.full(space.shape, each))[0, 0] for each in values]
    assert greys == sorted(set(greys))


@pytest.mark.parametrize(
    ("space", "setting"),
    [
        (Box(0, 255, (3, 8, 8), np.uint8), "symbols"),
        (Box(-np.inf, np.inf, (50, 40)), "symbols"),
        (Box(0, np.tile(np.arange(1, 41, dtype=np.float32), (40, 1))), "symbols"),
        (Box(0, 1, (3, 32, 32)), "numbers"),
    ],
)
def test_what_is_no_image_stays_a_vector(space, setting):
    assert learner_inputs(space, setting)[0].shape == (np.prod(space.shape),)


def test_pixels_are_rendered_if_they_can_be():
    space = Box(0, 1, (3, 32, 32))
    assert [needs_render(space, "pixels", renders=e) for e in (True, False)] == [True, False]
