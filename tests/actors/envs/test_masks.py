"""`info["action_mask"]`, in acting, exploring, the targets, play and the exports."""

import gymnasium
import minari
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.masks import random_actions, read_masks
from actors.fragment import Kind, Rows
from ellm_common.errors import UserCodeError
from learner.dqn.loss import dqn_loss, dqn_targets
from learner.dqn.network import NetworkSpec
from learner.replay.buffer import Replay
from tests.ellm.wrapper.worlds import services
from tests.helpers.fields import ABOUT, Locks, Masked

pytestmark = pytest.mark.xdist_group("masks")


@given(st.lists(st.lists(st.booleans(), min_size=5, max_size=5).filter(any), min_size=1))
def test_random_actions_are_all_of_the_allowed_ones_and_no_others(rows):
    masks, rng = np.array(rows), np.random.default_rng(0)
    drawn = np.zeros_like(masks)
    for _ in range(80):
        drawn[np.arange(len(masks)), random_actions(rng, 5, len(masks), masks)] = True
    assert (drawn == masks).all()


@pytest.mark.parametrize("mask", [[1, 0], [0, 2, 3], "yes", [0.0, -np.inf, 0.0]])
def test_what_is_no_mask_is_refused(mask):
    with pytest.raises(UserCodeError, match="a 0 or a 1 for each of the 3 actions"):
        read_masks([ellm.State(0, {"action_mask": mask})], 3)


@pytest.mark.parametrize("double", [False, True])
def test_a_masked_actions_value_changes_no_target_and_no_loss(double):
    torch.manual_seed(0)
    network = NetworkSpec(3, numbers=2, width=8, orders=1, caption_actions=[0]).build()
    network.orders.add([0])
    states = {"observations": torch.randn(6, 2), "matches": torch.zeros(6, 1)}
    states["action_mask"] = torch.tensor([[True, True, False]] * 6)
    ones = torch.ones(6)
    batch = {"obs": states, "new_obs": states, "actions": torch.arange(6) % 2, "weights": ones}
    batch |= {"rewards": ones, "discounts": ones, "order_discounts": ones}
    batch |= {"deeds": -torch.ones(6, 1), "deed_discounts": ones[:, None]}
    before = dqn_loss(network, network, batch, 0.5, double)
    lift = torch.tensor([0, 0, 50])
    network.register_forward_hook(lambda _, __, q: q + lift if q.shape[1] == 3 else q)
    log_odds = network.orders.log_odds
    network.orders.log_odds = lambda e, actions=None: (
        log_odds(e, actions) + (lift if actions is None else 0)
    )
    after = dqn_loss(network, network, batch, 0.5, double)
    assert torch.equal(before["td_errors"], after["td_errors"])
    assert before["loss"] == after["loss"]
    del states["action_mask"]
    assert dqn_targets(network, network, batch, 0, False)["values"].min() > 40


def test_the_replay_allows_everything_in_rows_that_came_without_a_mask():
    replay, none = Replay(4, 1, 0.9, 0), np.zeros((2, 0), int)
    rows = Rows(
        np.arange(2), np.ones((2, 1)), none, none, *np.zeros((2, 2)), np.full(2, Kind.TERMINAL)
    )
    masked = rows._replace(observations=np.zeros((2, 1)), blocked=np.eye(3, dtype=bool)[:2])
    for each in (masked, Rows.joined([rows, masked]), rows):
        replay.add(0, each)
        states = replay.sample(20, np.random.default_rng(0)).states
        assert (states.blocked.sum(1) == 1 - states.observations[:, 0]).all()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """`Locks` fails on any masked action, be it greedy, random, for a goal, or an attempt."""
    folder = tmp_path_factory.mktemp("masks")
    overrides = services(folder) | {"serial": True, "learner.samples_per_insert": 8}
    return ellm.pretrain(env=Masked, steps=4000, overrides=overrides, out=folder / "run")


def test_no_masked_action_is_taken_in_training_evaluation_or_play(run):
    assert run.summary["game_reward"] > 3  # random play has 1.7
    assert ellm.evaluate(run.path, overrides={"eval.epsilon": 1})["episodes"] == 100
    assert (
        len(ellm.play_agent(run.path, episodes=5, overrides={"eval.epsilon": 0.5})["episodes"]) == 5
    )
    with ellm.load_agent(run.path) as agent:
        action, values = agent.act(0, {"action_mask": [0, 0, 0, 1]}, q_values=True)
        assert action == 4
        assert np.isneginf(values).tolist() == [True, True, True, False]
        with pytest.raises(ellm.RunError, match="no action to take"):
            agent.act(0, {"action_mask": [0, 0, 0, 0]})


def test_the_exports_have_the_masks(run, tmp_path, monkeypatch):
    size = ellm.export_agent(run.path, tmp_path / "agent.onnx")["inputs"]["matches"]["shape"][1]
    inputs = {"observations": np.zeros((4, 1), np.uint8), "action_mask": np.eye(4, dtype=bool)}
    inputs["matches"] = np.zeros((4, size), np.float32)
    [values] = onnxruntime.InferenceSession(tmp_path / "agent.onnx").run(None, inputs)
    assert values.argmax(1).tolist() == [0, 1, 2, 3]

    name = ellm.record_dataset(run.path, tmp_path / "data", episodes=1)["dataset_id"]
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "data"))
    episode = minari.load_dataset(name)[0]
    assert (episode.infos["action_mask"][:-1].argmin(1) == episode.observations[:-1, 0]).all()


class Together(Masked):
    def make_vec(self, count):
        return gymnasium.vector.SyncVectorEnv([Locks] * count)


def test_a_vector_env_that_is_left_out_of_the_last_step_takes_no_masked_action(tmp_path):
    overrides = {"method": "random", "serial": True, "actors.envs": 64}
    run = ellm.pretrain(env=Together, steps=65, overrides=overrides, out=tmp_path / "run")
    assert run.summary["steps"] == 65


def test_the_wrapper_suggests_no_masked_action(tmp_path):
    suggested = set()
    with ellm.wrap(Locks(), ABOUT, overrides=services(tmp_path)) as env:
        for seed in range(30):
            locked, info = env.reset(seed=seed)
            suggested |= {(locked + 1, each) for each in info["ellm"]["actions"]}
            env.step((locked + 1) % 4 + 1)
    assert suggested
    assert all(masked != action for masked, action in suggested)


@pytest.mark.extended
def test_taxi_is_solved_with_no_masked_action(tmp_path, monkeypatch):
    taxi = type(gymnasium.make("Taxi-v3").unwrapped)
    step = taxi.step

    def guarded(self, action):
        assert self.action_mask(self.s)[action]
        return step(self, action)

    monkeypatch.setattr(taxi, "step", guarded)
    overrides = {"method": "game", "serial": True}
    run = ellm.pretrain(env="Taxi", steps="300k", overrides=overrides, out=tmp_path / "run")
    assert run.summary["game_reward"] > 7
