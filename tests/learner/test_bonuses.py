"""Each bonus does what it claims, on states small enough to know what is novel."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from actors.fragment import Kind, Rows, States
from learner.bonuses.base import Trajectories
from learner.bonuses.scaled import ScaledBonus
from learner.dqn.network import NetworkSpec
from learner.replay.buffer import Paths, Replay
from learner.replay.first_visits import FirstVisits
from learner.settings import BONUS, BonusSettings
from tests.helpers.loops import spec, trained

GAMMA = 0.9
SPACES = NetworkSpec(action_count=2, levels=[10, 10], width=64)
BONUSES = {name: BONUS.load(name) for name in BONUS.built_in if name != "none"}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def steps(before, after, actions=None, firsts=None, captions=None):
    states = {"observations": torch.tensor(np.array([before, after]), dtype=torch.uint8)}
    if captions is not None:
        states["caption"] = captions.expand(2, -1, -1)
    count = len(before)
    actions = torch.tensor(np.zeros((1, count), int) if actions is None else actions[None])
    firsts = torch.tensor([[True] * count, firsts or [True] * count])
    return Trajectories(states, actions, firsts, torch.ones(1, count))


def fitted(name, draw, spaces=SPACES, updates=150, **settings):
    bonus = BONUSES[name](BonusSettings(name=name, **settings), spaces)
    adam = torch.optim.Adam([each for each in bonus.parameters() if each.requires_grad], 3e-3)
    for _ in range(updates):
        adam.zero_grad()
        bonus.loss(draw()).backward()
        adam.step()
    return bonus.requires_grad_(False)


OLD, OTHER, NEW = [0, 0], [1, 1], [7, 7]


def test_rnd_pays_for_states_that_it_has_not_been_trained_on():
    bonus = fitted("rnd", lambda: steps([OLD, OLD], [OLD, OTHER]))
    old, other, new = bonus(steps([NEW, OLD, OLD], [OLD, OTHER, NEW]))[0]
    assert new > 100 * max(old, other)


@pytest.mark.parametrize("name", ["rnd", "noveld", "apt"])
@pytest.mark.parametrize("caption_size", [0, 8])
def test_a_new_caption_counts_only_if_captions_are_seen(name, caption_size):
    captions, spaces = (
        torch.eye(8)[[0, 0, 1]],
        replace(SPACES, embedding_inputs={"caption": caption_size}),
    )
    bonus = fitted(name, lambda: steps([OLD], [OLD], captions=captions[:1]), spaces, updates=50)
    usual, _, unusual = bonus(steps([OLD] * 3, [OLD] * 3, captions=captions))[0]
    assert (unusual > 1.2 * usual + 1e-6) == bool(caption_size)


def test_noveld_pays_for_the_first_step_across_the_frontier_alone():
    bonus = fitted("noveld", lambda: steps([OLD], [OLD]))
    moves = steps([OLD, OLD, NEW, NEW], [NEW, NEW, OLD, NEW], firsts=[True, False, True, True])
    novelty = bonus.novelty(moves.states)[1, 0].item()
    expected = [novelty, 0, 0, novelty / 2]
    assert bonus(moves)[0].tolist() == pytest.approx(expected, abs=novelty / 50)


def test_apt_is_the_log_of_the_mean_distance_to_twelve_neighbours():
    bonus, states = (
        fitted("apt", None, updates=0),
        np.random.default_rng(0).integers(10, size=(20, 2)),
    )
    states[:13] = OLD
    batch = steps(states, states)
    points = bonus.features(batch.states)[1].numpy()
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, 1:13]
    assert bonus(batch)[0].numpy() == pytest.approx(np.log1p(distances.mean(1)), abs=1e-3)
    assert bonus(batch)[0, :13].max() < 1e-3 < bonus(batch)[0, 13:].min()


def test_apts_space_keeps_what_actions_change_and_drops_noise():
    rng = np.random.default_rng(0)

    def draw():
        actions, (before, after) = rng.integers(2, size=64), rng.integers(10, size=(2, 64, 2))
        before[:, 0], after[:, 0] = rng.integers(2, size=64), actions
        return steps(before, after, actions)

    features = fitted("apt", draw, updates=300).features
    base, controlled, noisy = features(steps(*[[[0, 0], [1, 0], [0, 5]]] * 2).states)[0]
    assert (base - controlled).norm() > 5 * (base - noisy).norm()


@pytest.mark.parametrize("name", BONUSES)
@pytest.mark.parametrize("weight", [0.1, 2.0])
def test_every_bonus_is_worth_its_weight(name, weight):
    settings, rng = BonusSettings(name=name, weight=weight, lr=1e-5), np.random.default_rng(0)
    exploration = ScaledBonus(settings, SPACES, GAMMA, torch.device("cpu"))
    paid = []
    for _ in range(10):
        states = States(rng.integers(10, size=(256, 2), dtype=np.uint8), None, None)
        firsts, ones = rng.random((2, 128)) < 0.5, np.ones((1, 128), np.float32)
        paths = Paths(states, np.zeros((1, 128), int), firsts, ones)
        paid.append(exploration.returns(paths, {"observations": torch.tensor(states.observations)}))
    assert np.mean(paid) / (1 - GAMMA) == pytest.approx(weight, rel=0.1)
    assert np.min(paid) >= 0


def rows(entries):
    envs, values, kinds = map(np.array, zip(*entries, strict=True))
    none = np.zeros((len(envs), 0), np.int32)
    return Rows(envs, values[:, None], none, none, values, np.zeros(len(envs)), kinds)


entries = st.tuples(
    st.integers(0, 1), st.integers(0, 3), st.sampled_from([*[Kind.STEP] * 4, *Kind])
)


@given(st.lists(entries, min_size=2, max_size=40), st.sampled_from(["observations", "actions"]))
def test_first_visits_are_per_environment_and_episode(history, column):
    expected, seen = [], {0: set(), 1: set()}
    for env, value, kind in history:
        expected.append(value not in seen[env])
        seen[env] = seen[env] | {value} if kind == Kind.STEP else set()
    visits = FirstVisits(column)
    assert [*visits(1, rows(history[:1])), *visits(1, rows(history[1:]))] == expected


def test_a_bonus_is_paid_on_each_step_that_leads_to_a_state():
    replay = Replay(20, 3, 0.5, 0)
    kinds = [*[Kind.STEP] * 4, Kind.FINAL, Kind.STEP, Kind.TERMINAL]
    replay.add(0, rows([(0, *each) for each in enumerate(kinds)]), firsts=np.arange(7) % 2 == 1)
    paths = replay.paths(np.array([0, 2, 5]))
    visited = paths.states.observations.reshape(4, 3).T
    assert visited.tolist() == [[0, 1, 2, 3], [2, 3, 4, 4], [5, 6, 6, 6]]
    assert paths.discounts.T.tolist() == [[1, 0.5, 0.25], [1, 0.5, 0], [1, 0, 0]]
    assert (visited % 2 == paths.firsts.T).all()


def test_a_bonus_adds_to_the_goals_reward():
    memory = trained(900, rollout=spec("everything"), bonus="uniform", n_step=1, gamma=GAMMA).memory
    batch, slots = memory.batch(500, np.random.default_rng(0))
    stored = memory.replay.export()
    expected = stored["rewards"][slots] + (1 - GAMMA) * (stored["kinds"][slots] == Kind.STEP)
    assert batch["rewards"] == pytest.approx(expected, abs=1e-5)
    assert stored["rewards"][slots].any()
