import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from actors.envs.inputs import learner_inputs
from actors.envs.settings import EnvSettings
from actors.fragment import Kind, Rows
from actors.policy.frames import FrameStack
from ellm.envs.crafter import names
from learner.dqn.encoders import NatureCNN, TileEncoder
from learner.replay.buffer import Replay
from tests.helpers.convert import load_world
from tests.helpers.loops import spec, trained
from tests.helpers.worlds import ONE, Pair

PAIR = Pair("paper")
OCCUPANTS = ("cow", "zombie", "skeleton", "arrow", "plant")
cells = st.tuples(
    st.sampled_from(names.MATERIALS[1:] + OCCUPANTS * 2),
    st.integers(-5, 5),
    st.integers(-4, 4),
    st.sampled_from(names.DIRECTIONS),
    st.sampled_from([0, 301]),
)


def pictures(size):
    load_world(PAIR.game, PAIR.world)
    return PAIR.fast.render(0, size), PAIR.reference.render(0, size)


@given(
    st.lists(cells, min_size=10, max_size=50),
    st.lists(st.integers(0, 9), min_size=16, max_size=16),
    st.sampled_from([(32, 32), (0, 1), (62, 63)]),
    st.sampled_from(names.DIRECTIONS),
    st.booleans(),
    st.integers(0, 599).filter(lambda time: not 147 < time % 300 < 273),
    st.sampled_from([64, 84]),
)
def test_by_day_every_pixel_is_crafters(things, counts, at, facing, asleep, time, size):
    PAIR.blank(at=at, facing=facing, **dict(zip(names.ITEMS, counts, strict=True)))
    for name, dx, dy, heading, timer in things:
        PAIR.put(name, dx, dy, facing=heading, timer=timer)
    PAIR.world["sleeping"], PAIR.world["time"] = asleep, time
    np.testing.assert_array_equal(*pictures(size))
    np.testing.assert_array_equal(PAIR.fast.frames(ONE, size), PAIR.reference.frames(ONE, size))


@pytest.mark.parametrize("time", [150, 180, 210, 260])
def test_by_night_only_the_noise_differs(time):
    PAIR.fast.reset(ONE, ONE)
    PAIR.world["time"], before = time, PAIR.fast.worlds.copy()
    ours, theirs = (each.astype(float) for each in pictures(216))
    blurred = [
        np.array(Image.fromarray(e.astype(np.uint8)).reduce(24), int) for e in (ours, theirs)
    ]
    assert np.abs(blurred[0] - blurred[1]).max() <= 2
    np.testing.assert_array_equal(ours[7 * 24 :], theirs[7 * 24 :])
    grain = [np.diff(each[: 7 * 24], axis=1).std() for each in (ours, theirs)]
    assert grain[0] == pytest.approx(grain[1], rel=0.02)
    assert (PAIR.fast.worlds["random_state"] == before["random_state"]).all()


steps = st.tuples(st.integers(0, 2), st.sampled_from([Kind.STEP] * 6 + [Kind.TERMINAL, Kind.FINAL]))


@given(st.lists(steps, min_size=10, max_size=60), st.integers(8, 70), st.booleans())
def test_the_replay_rebuilds_the_stacks_that_the_policy_saw(history, capacity, reload):
    """Each frame is its serial number. Of those overwritten, the oldest left takes the place."""
    stack, replay, seen = FrameStack(3, 4, (1,)), Replay(capacity, 2, 0.5, 0, history=4), []
    none = np.zeros((1, 0), np.int32)
    for serial, (env, kind) in enumerate(history):
        envs, frame = np.array([env]), np.array([[serial]], np.uint8)
        seen.append(stack.push(envs, frame)[0, :, 0].tolist())
        replay.add(0, Rows(envs, frame, none, none, envs, np.zeros(1), np.array([kind])))
        if kind != Kind.STEP:
            stack.reset(envs)
    if reload:
        arrays, replay = replay.export(), Replay(capacity, 2, 0.5, 0, history=4)
        replay.restore(arrays)
    if sample := replay.sample(100, np.random.default_rng(0)):
        for states in (sample.states, sample.next_states):
            for frames in states.observations[..., 0].tolist():
                kept = [each for each in seen[frames[-1]] if each >= len(history) - capacity]
                assert frames == kept[:1] * (4 - len(kept)) + kept


@pytest.mark.parametrize("bonus", ["none", "apt"])
def test_a_pixel_agent_trains_and_stores_each_frame_once(bonus):
    pixels = spec("oracle", env=EnvSettings(observation="pixels"))
    trainer = trained(140, rollout=pixels, bonus=bonus, batch_size=16, samples_per_insert=1)
    batch, _ = trainer.memory.batch(2, np.random.default_rng(0))
    assert batch["obs"]["observations"].shape == (2, 4, 84, 84)
    assert trainer.progress.updates == 2
    assert trainer.memory.replay.export()["observations"].shape == (140, 84, 84)
    assert trainer.learner.export()["online.pixels.linear.weight"].shape == (32, 3136)


def test_the_cnn_gives_nearly_the_same_features_in_half_precision():
    full, half = (NatureCNN((4, 84, 84), 16, dtype) for dtype in ("float32", "bfloat16"))
    half.load_state_dict(full.state_dict())
    stacks = torch.randint(256, (2, 4, 84, 84), generator=torch.Generator().manual_seed(0)).byte()
    assert not torch.equal(half(stacks), full(stacks))
    torch.testing.assert_close(half(stacks), full(stacks), atol=2e-3, rtol=0.02)


def test_a_tile_has_the_same_features_wherever_it_is():
    encoder, seen = TileEncoder((64, 64, 3), 7, 8), []
    encoder.linear.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    frames = torch.zeros(3, 64, 64, 3, dtype=torch.uint8)
    frames[1, 7:14, 14:21] = frames[2, 56:63, :7] = torch.arange(147).view(7, 7, 3)
    encoder(frames)
    blank, first, second = seen[0].view(3, 9, 9, -1)
    assert (first != blank).any(2).nonzero().tolist() == [[1, 2]]
    torch.testing.assert_close(first[1, 2], second[8, 0])


@pytest.mark.parametrize(("tile", "bonus"), [(7, "rnd"), (0, "none")])
def test_an_agent_learns_from_crafters_own_colour_frame(tile, bonus):
    colour = spec("oracle", env=EnvSettings(observation="colour"))
    trainer = trained(160, rollout=colour, tile=tile, bonus=bonus, tile_grid=False)
    assert isinstance(trainer.learner._q.online.pixels, TileEncoder if tile else NatureCNN)
    assert trainer.progress.updates > 0
    (envs := colour.create_envs(1, pays=False)).reset(ONE, ONE)
    np.testing.assert_array_equal(envs.observe(ONE)[0], envs.engine.render(0, 64))


def test_a_users_image_keeps_its_colours_at_any_size():
    image = np.zeros((40, 100, 3), np.uint8) + np.array([200, 30, 0], np.uint8)
    space, convert = learner_inputs(Box(0, 255, image.shape, np.uint8), "colour")
    assert convert(image) in space
    assert (convert(image) == image[0, 0]).all()
