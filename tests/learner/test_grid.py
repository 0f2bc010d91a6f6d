from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.grid_view import STEPS, GridView
from actors.envs.settings import EnvSettings
from ellm.envs.crafter.actions import PAPER_ACTIONS, STOCK_ACTIONS
from ellm.envs.crafter.environment import Crafter
from ellm.envs.crafter.observation import GRID_VIEW, observation_space
from ellm_common.errors import UserCodeError
from learner.dqn.loss import dqn_loss
from learner.dqn.network import NetworkSpec
from learner.plan import network_spec
from learner.settings import LearnerSettings
from tests.helpers.loops import spec

SIDE, KINDS, ACTIONS = 9, 30, 6
CELLS = SIDE * SIDE
MOVES = [5, 0, 3, 2]
VIEW = GridView(SIDE, SIDE, MOVES, facing=CELLS + 1, counts=[CELLS])
LEVELS = [*[KINDS] * CELLS, 7, 4, 3]
CLOCKWISE = [2, 3, 1, 0]
"""What each direction becomes."""


def built(view=VIEW, levels=LEVELS, **more):
    torch.manual_seed(0)
    sizes = {"caption_actions": [1, 4], "width": 16, "blocks": 1}
    network = NetworkSpec(ACTIONS, levels, grid=view.plain(), **sizes, **more).build().eval()
    if more:
        network.orders.add([0, 1])
    return network


def states(*views):
    """Each is its cells and where the agent looks."""
    rows = np.array([[*cells.ravel(), 5, facing, 1] for cells, facing in views], np.uint8)
    return {"observations": torch.from_numpy(rows), "matches": torch.ones(len(rows), 2)}


def scattered(seed):
    """One of each kind, so that the nearest is never a tie, round a ring of the first."""
    cells, rng = np.zeros(CELLS, int), np.random.default_rng(seed)
    free = np.delete(np.arange(CELLS), CELLS // 2)
    cells[rng.choice(free, KINDS - 1, replace=False)] = range(1, KINDS)
    return cells.reshape(SIDE, SIDE)


@given(st.integers(0, 2**32), st.integers(0, 3), st.booleans())
def test_a_turned_world_has_the_same_values_for_the_turned_moves(seed, facing, ordered):
    cells, network = scattered(seed), built(orders=2)
    inputs = states((cells, facing), (np.rot90(cells, -1), CLOCKWISE[facing]))
    values, turned = network(inputs | ({"orders": torch.eye(2)[[0, 0]]} if ordered else {}))
    torch.testing.assert_close(turned[[MOVES[e] for e in CLOCKWISE]], values[MOVES])
    torch.testing.assert_close(turned[[1, 4]], values[[1, 4]])
    assert len(set(values.tolist())) == ACTIONS


@given(st.integers(0, 2**32), st.integers(0, 3))
def test_an_update_sees_every_other_state_mirrored(seed, facing):
    cells, network = scattered(seed), built()
    axis, swapped = (0, [0, 1, 3, 2]) if facing < 2 else (1, [1, 0, 2, 3])
    plain, mirrored = network(states((cells, facing), (np.flip(cells, axis), facing)))
    first, second = network.train()(inputs := states((cells, facing), (cells, facing)))
    torch.testing.assert_close(first, plain)
    torch.testing.assert_close(second[MOVES], mirrored[[MOVES[e] for e in swapped]])
    with torch.no_grad():
        torch.testing.assert_close(network(inputs)[1], plain)


@pytest.mark.parametrize("facing", range(4))
@pytest.mark.parametrize("way", range(4))
def test_a_wanted_thing_pulls_the_agent_towards_the_nearest_one(facing, way):
    network, cells, (right, down) = built(), np.zeros((SIDE, SIDE), int), STEPS[way]
    network.clear_values()
    network.move_head.pulls.bias.data[7] = 1
    cells[4 + 3 * down, 4 + 3 * right] = cells[4 - 4 * down, 4 - 4 * right] = 7
    assert network(states((cells, facing))).argmax() == MOVES[way]


@pytest.mark.parametrize("double", [False, True])
def test_an_order_is_learned_for_the_move_that_was_made(double):
    network, seen = built(orders=2).train(), states(*[(scattered(0), 0)] * 2)
    batch = {"obs": seen, "new_obs": seen, "actions": torch.tensor([MOVES[3], MOVES[0]])}
    batch |= {"rewards": torch.zeros(2), "discounts": torch.zeros(2), "weights": torch.eye(2)[0]}
    batch |= {"deeds": torch.zeros(2, 1), "deed_discounts": torch.ones(2, 1), "order_discounts": 0}
    adam = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(30):
        adam.zero_grad()
        dqn_loss(network, network, batch, 0.6, double)["loss"].backward()
        adam.step()
    assert network.eval()(seen | {"orders": torch.eye(2)[[0, 0]]})[0].argmax() == MOVES[3]


def test_an_instructed_agent_starts_with_the_features_that_the_orders_do_not_share():
    network, seen = built(orders=2), states((scattered(0), 1))
    instructed = replace(network.spec, instructed="orders").build().eval()
    instructed.start_from(network.state_dict())
    torch.testing.assert_close(*(e.encoded(seen)["encoded"] for e in (network, instructed.task)))
    assert not instructed.task(seen).any()
    network(seen | {"orders": torch.ones(1, 2)}).sum().backward()
    own, others = network.grid.numbers.weight.grad.chunk(2)
    assert (own.any(), others.any()) == (False, True)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 5), (7, 3)])
def test_a_view_needs_no_other_symbols(rows, columns):
    network = built(GridView(rows, columns, MOVES), [3] * rows * columns).train()
    inputs = {"observations": torch.randint(3, (4, rows * columns)), "matches": torch.ones(4, 2)}
    actions = torch.tensor([0, 1, 2, 5])
    torch.testing.assert_close(
        network.value_of(inputs, actions), network(inputs)[range(4), actions]
    )


@pytest.mark.parametrize(
    ("view", "needs"),
    [
        (GridView(8, 9, MOVES), "an odd number"),
        (GridView(-9, -9, MOVES), "an odd number"),
        (GridView(9, 11, MOVES), "begins with 99 symbols"),
        (GridView(1, 83, MOVES), "of the same range"),
        (GridView(9, 9, [0, 1, 2]), "four different moves"),
        (GridView(9, 9, [0, 1, 2, 2]), "four different moves"),
        (GridView(9, 9, [0, 1, 2, 6]), "from 0 to 5"),
        (GridView(9, 9, [0.0, 1.0, 2.0, 3.0]), "whole numbers as its moves"),
        (GridView(9, 9, "wasd"), "whole numbers as its moves"),
        (GridView(9.0, 9, MOVES), "a whole number as its rows"),
        (GridView(9, 9, MOVES, counts=81), "whole numbers as its counts"),
        (GridView(9, 9, MOVES, facing=[82]), "a whole number as its facing"),
        (GridView(9, 9, MOVES, counts=[80]), "after its cells"),
        (GridView(9, 9, MOVES, facing=82, counts=[82]), "different symbols"),
        (GridView(9, 9, MOVES, facing=81), "four values"),
    ],
)
def test_a_view_that_does_not_fit_its_environment_is_refused(view, needs):
    with pytest.raises(UserCodeError, match=needs):
        view.check(LEVELS, ACTIONS)


def test_crafters_view_holds_under_both_rule_sets_and_not_for_grey_frames():
    GRID_VIEW.check(observation_space().nvec.tolist(), len(STOCK_ACTIONS))
    for names in (PAPER_ACTIONS, STOCK_ACTIONS):
        assert [names[e][5:] for e in GRID_VIEW.moves] == ["left", "right", "up", "down"]
    symbols, colour, grey = (
        network_spec(spec("oracle", env=EnvSettings(observation=e)), LearnerSettings(grid=True))
        for e in ("symbols", "colour", "pixels")
    )
    assert (symbols.grid, colour.grid, grey.grid) == (GRID_VIEW.plain(), GRID_VIEW.plain(), None)


@pytest.mark.parametrize(
    ("view", "once", "warning"),
    [
        (GRID_VIEW, "make *", None),
        (GRID_VIEW, "plase *", "'plase *' in reward.once matches none"),
        (replace(GRID_VIEW, moves=[3, 4, 1, 2]), "", "the moves [3, 4, 1, 2] do not shift"),
        (replace(GRID_VIEW, rows=9, columns=7), "", "the moves [3, 4] do not shift"),
        (None, "", None),
    ],
)
def test_a_check_warns_of_a_view_or_a_pattern_that_misses(monkeypatch, view, once, warning):
    monkeypatch.setattr(Crafter, "grid_view", view)
    found = ellm.check_environment(preset="tuned", overrides={"reward.once": once}, steps=500)
    assert [warning in each for each in found["warnings"]] == ([True] if warning else [])


def test_a_view_of_another_type_is_refused(monkeypatch):
    monkeypatch.setattr(Crafter, "grid_view", (7, 9, MOVES))
    with pytest.raises(ellm.InputError, match=r"must be an ellm\.GridView"):
        ellm.check_environment(preset="tuned")
