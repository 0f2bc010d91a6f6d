"""A run that cannot fit is refused by the name of its setting, and no other is."""

import resource
from types import SimpleNamespace

import gymnasium
import numpy as np
import psutil
import pytest
import torch
from gymnasium.spaces import Box

import ellm
from ellm.run import memory
from ellm.run.footprint import Footprint
from learner.plan import Plan, create_memory, network_spec
from tests.helpers import loops
from tests.helpers.toys import Cart

GB = 10**9
PLAIN = {"method": "rnd", "serial": True, "learner.grid": False, "steps": "2M"}
PLAIN |= {"learner.width": 256, "learner.batch_size": 256, "actors.envs": 64}


class Wide(Cart):
    size = 5_000_000

    def make(self):
        space = Box(0, 1, (self.size,))
        return gymnasium.wrappers.TransformObservation(
            super().make(), lambda _: np.zeros(self.size, np.float32), space
        )


class LessWide(Wide):
    size = 30_000


class Heavy(Cart):
    def make(self):
        env = super().make()
        env.scenery = np.ones(40 * 10**6, np.uint8)
        return env


class Sharing(Cart):
    """One scene serves all the envs of a batch."""

    def batch(self, count, *, pays):
        envs = super().batch(count, pays=pays)
        envs.scenery = np.ones(100 * 10**6, np.uint8)
        return envs


def settings(changes):
    return ellm.load_settings(overrides=PLAIN | changes)


@pytest.fixture(autouse=True)
def _container_of_8_gb(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 8 * GB)
    monkeypatch.setattr(memory, "swap_limit", lambda: 0)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.mark.parametrize(
    ("key", "changes"),
    [
        ("learner.batch_size", {"learner.batch_size": "1e9"}),
        ("learner.batch_size", {"learner.batch_size": "1e9", "serial": False, "learner.gpus": 1}),
        ("learner.batch_size", {"learner.batch_size": "1e5", "method": "apt"}),
        ("learner.batch_size", {"learner.batch_size": "2e5", "env.observation": "pixels"}),
        ("learner.replay_size", {"learner.replay_size": "2M", "env.observation": "pixels"}),
        ("learner.width", {"learner.width": "1e18"}),
        ("learner.width", {"env.name": f"{__name__}:Wide", "steps": 10, "actors.envs": 1}),
        ("bonus.width", {"bonus.width": "1e5"}),
        ("bonus.width", {"bonus.width": "2e4", "method": "apt"}),
        ("learner.text_width", {"learner.text_width": "1e8", "policy.state_caption": True}),
        ("actors.envs", {"env.name": f"{__name__}:Heavy", "actors.envs": 1024}),
    ],
)
def test_what_cannot_fit_is_refused_by_name(key, changes, tmp_path):
    with pytest.raises(ellm.InputError, match=rf"^{key}: .* at least [\d,.]+ GB of"):
        ellm.pretrain(PLAIN | changes, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"env.observation": "pixels", "learner.replay_size": "500k"},
        {"learner.batch_size": "1e5"},
        {"learner.batch_size": "1e9", "method": "random"},
        {"learner.text_width": "1e8"},
        {"learner.replay_size": "1e7", "steps": 1000},
        {"env.name": f"{__name__}:Heavy", "actors.envs": 64},
        {"env.name": f"{__name__}:Sharing", "actors.envs": 1024},
    ],
)
def test_what_fits_is_not_refused(changes):
    assert memory.check_memory(settings(changes)) is None


def test_actors_count_unless_they_may_be_on_other_nodes(monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    many = settings({"env.name": f"{__name__}:Heavy", "actors.count": 8, "serial": False})
    memory.check_memory(many, "head:6379")
    with pytest.raises(ellm.InputError, match=r"^actors\.envs"):
        memory.check_memory(many)


def test_an_update_must_fit_the_gpu_and_not_the_host(monkeypatch):
    card = SimpleNamespace(total_memory=80 * GB)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    memory.check_memory(settings({"learner.gpus": 1, "learner.batch_size": "4M"}))
    with pytest.raises(ellm.InputError, match="of GPU memory, and may use 80 GB"):
        memory.check_memory(settings({"learner.gpus": 1, "learner.batch_size": "1e9"}))


def test_a_replay_that_cannot_be_reserved_is_refused_though_the_run_is_short():
    short = settings(
        {"env.name": f"{__name__}:LessWide", "steps": 100, "learner.replay_size": "1M"}
    )
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 8 * GB, before[1]))
    try:
        with pytest.raises(ellm.InputError, match=r"^learner\.replay_size: .* at least 120 GB"):
            memory.check_memory(short)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.mark.parametrize("method", ["rnd", "apt"])
@pytest.mark.parametrize(
    "changes",
    [
        {"learner.blocks": 2},
        {"env.name": "tests.helpers.toys:Cart"},
        {"env.observation": "pixels"},
        {"env.observation": "colour", "learner.tile": 0, "learner.tile_grid": False},
        {"env.observation": "colour", "learner.tile": 7, "learner.tile_grid": False},
        {"env.observation": "colour"},
    ],
)
def test_the_weights_counted_are_nearly_all_that_the_networks_have(changes, method):
    own = settings(changes | {"method": method, "bonus.width": 256, "learner.width": 256})
    rollout = loops.spec(method, env=own.env, policy=own.active_policy, similarity=None)
    spec = network_spec(rollout, own.learner)
    plan = Plan(rollout, own.learner, own.steps, 0, 1, own.active_bonus)
    bonus = create_memory(plan, spec, torch.device("cpu")).bonus
    counted = Footprint(own).updates()
    real = sum(5 * each.nbytes for each in spec.build().parameters())
    assert 0.75 * real < counted["learner.width"] <= real
    real = sum((4 if each.requires_grad else 1) * each.nbytes for each in bonus.parameters())
    assert 0.75 * real < counted["bonus.width"] <= real
