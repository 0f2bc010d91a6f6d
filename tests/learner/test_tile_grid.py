"""The grid network on tiled frames, in a world that is not Crafter."""

import json

import gymnasium
import numpy as np
import pytest
import torch

import ellm
from actors.envs.grid_view import STEPS, GridView
from actors.envs.inputs import colour_frame
from ellm.agent.onnx_file import _Positional, _traced
from learner.dqn.network import NetworkSpec

SIDE, TILE = 5, 10
FLOOR, COIN, WALL, *POSES = np.random.default_rng(0).integers(256, size=(7, TILE, TILE, 3))
VIEW = GridView(SIDE, SIDE, moves=[0, 1, 2, 3], picture=(SIDE, SIDE + 1))
CLOCKWISE = [2, 3, 1, 0]


def painted(cells, pose):
    """Has a column of wall beside the view."""
    tiles = np.array([FLOOR, COIN, WALL])[np.pad(cells, [(0, 0), (0, 1)], constant_values=2)]
    tiles[SIDE // 2, SIDE // 2] = POSES[pose]
    return tiles.swapaxes(1, 2).reshape(SIDE * TILE, -1, 3).astype(np.uint8)


class CoinEnv(gymnasium.Env):
    """The fifth action takes the coin, if the agent faces it."""

    observation_space = gymnasium.spaces.Box(0, 255, (SIDE * TILE, (SIDE + 1) * TILE, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin, self.pose = self.np_random.choice([-2, -1, 1, 2], 2), 0
        return self.seen(), {}

    def step(self, action):
        taken = action == 4 and tuple(self.coin) == STEPS[self.pose]
        if action < 4:
            moved, self.pose = self.coin - STEPS[action], action
            self.coin = moved if 0 < abs(moved).max() <= 2 else self.coin
        return self.seen(), float(taken), taken, False, {"success": taken}

    def seen(self):
        cells = np.zeros((SIDE, SIDE), int)
        cells[tuple(self.coin[::-1] + SIDE // 2)] = 1
        return painted(cells, self.pose)


class Coins(ellm.Environment):
    grid_view, max_steps = VIEW, 8

    def make(self):
        return CoinEnv()

    def caption_state(self, state):
        return "You see a coin."

    def caption_transition(self, before, action, after):
        return ""


GAME = {"method": "game", "serial": True, "env.name": f"{__name__}:Coins"}


def test_a_turned_frame_has_the_same_kinds_at_the_same_distances():
    torch.manual_seed(0)
    network = NetworkSpec(5, colour=(64, 64, 3), grid=VIEW.plain(), width=16).build().eval()
    network.grid.heading.forward = lambda tiles: torch.tensor([0, CLOCKWISE[0]])
    cells = np.zeros((SIDE, SIDE), int)
    cells[[1, 2, 2, 3], [2, 1, 3, 2]], cells[0, 1] = 2, 1
    frames = [colour_frame(painted(each, 0), VIEW.picture) for each in (cells, np.rot90(cells, -1))]
    found = network.grid(torch.tensor(np.array(frames)))
    offsets = network.grid.offsets[found["nearest"]]
    torch.testing.assert_close(*found["presence"])
    torch.testing.assert_close(*offsets.abs().sum(2))
    assert found["outputs"][1, CLOCKWISE].tolist() == found["outputs"][0, :4].tolist()


def test_a_resized_frame_keeps_each_tile_apart():
    colours = np.random.default_rng(0).integers(256, size=(7, 9, 3), dtype=np.uint8)
    frame = colour_frame(colours.repeat(32, 0).repeat(32, 1), (7, 9))
    np.testing.assert_array_equal(frame[:63, :63], colours.repeat(9, 0).repeat(7, 1))


def test_it_learns_the_heading_and_the_way_from_a_users_tiles(tmp_path):
    assert ellm.check_environment(GAME)["warnings"] == []
    given = GAME | {"learner.batch_size": 64, "learner.samples_per_insert": 8, "learner.width": 64}
    given |= {"learner.learning_starts": 1000, "learner.gamma": 0.8, "actors.envs": 16}
    run = ellm.pretrain(given, steps=5000, out=tmp_path / "run", progress=False)
    assert run.summary["success_rate"] > 0.8
    with ellm.load_agent(run) as agent:
        heading = agent.policy._network.grid.heading
    tiles = [colour_frame(painted(np.zeros((5, 5), int), e), VIEW.picture) for e in range(4)]
    assert heading(torch.tensor(np.array(tiles)[:, 24:36, 20:30])).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("picture", "problem"),
    [((4, 9), "at least as many rows"), ((5,), "two numbers"), ((5, 40), "up to 21")],
)
def test_a_picture_that_cannot_hold_the_view_is_refused(picture, problem):
    class Wrong(Coins):
        grid_view = GridView(SIDE, SIDE, range(4), picture=picture)

    with pytest.raises(ellm.InputError, match=problem):
        ellm.check_environment({"method": "game"}, env=Wrong)


def test_a_view_that_goes_unused_is_pointed_out():
    class Plain(Coins):
        grid_view = GridView(SIDE, SIDE, range(4))

    [warning] = ellm.check_environment({"method": "game"}, env=Plain, steps=50)["warnings"]
    assert warning.startswith("grid_view is not used")


@pytest.mark.parametrize("seen", [{"colour": (64, 64, 3)}, {"levels": [3] * SIDE**2}])
def test_onnx_has_the_same_values_where_the_moves_are_all_the_actions(seen):
    network = NetworkSpec(4, grid=VIEW.plain(), width=8, **seen).build().eval()
    shape = seen.get("colour", [SIDE**2])
    inputs = {"observations": torch.randint(3, (1, *shape), dtype=torch.uint8)}
    program = _traced(_Positional(network, [*inputs]).eval(), inputs, {})
    torch.testing.assert_close(program(inputs["observations"])[0], network(inputs))


def test_a_stored_run_on_frames_keeps_its_network():
    config = ellm.load_settings(preset="pixels").public()
    del config["learner"]["tile_grid"]
    assert not ellm.load_settings(json.loads(json.dumps(config))).learner.tile_grid
