"""Envs that wait move to worker processes, and play there as they would at home."""

import multiprocessing
import os
import random
import threading
import time
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from uuid import uuid4

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.spaces import Box, Discrete

import ellm
from actors.envs import overlap
from actors.envs.random_play import random_play
from actors.envs.registry import create_envs
from actors.envs.settings import EnvSettings
from ellm_common.errors import UserCodeError
from ellm_common.parts import define

SHARED = np.zeros(1, np.float32)
PORTS = count(9000)
EVERYONE = np.arange(5)


class Slow(gymnasium.Env):
    """All its kind write to one array, and its episodes differ in length."""

    observation_space, action_space, render_mode = Box(0, 1, (1,)), Discrete(2), "rgb_array"

    def __init__(self, kind):
        self.kind, self.name = kind, str(uuid4())
        self.port = next(PORTS) if kind == "numbered" else 0
        if kind == "parent":
            helper = multiprocessing.get_context("fork").Process(target=int)
            helper.start()
            helper.join()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._look(), self._info()

    def step(self, action):
        time.sleep(0 if self.kind == "quick" else 0.003)
        if action == 7:
            raise ValueError("the simulator is confused")
        return self._look(), float(action), bool(self.value < 0.3), False, self._info()

    def close(self):
        if "CLOSED_IN" in os.environ:
            Path(os.environ["CLOSED_IN"], str(os.getpid())).touch()

    def render(self):
        return np.full((2, 2, 3), self.value)

    def _look(self):
        SHARED[0] = self.value = self.np_random.random()
        return SHARED

    def _info(self):
        draws = np.random.random(), random.random()
        return {"pid": os.getpid(), "lock": threading.Lock(), "draws": draws}


class Simulator(ellm.Environment):
    def make(self):
        env = Slow(self.settings.variant)
        return gymnasium.wrappers.NormalizeObservation(env)

    def caption_state(self, state):
        if self.settings.variant == "lock":
            state.info["lock"].locked()
        return str(state.info["pid"])

    def caption_transition(self, before, action, after):
        return f"{before.observation} {action} {after.observation}"


@pytest.fixture(autouse=True)
def _idle(monkeypatch):
    """The envs count as idle, however busy the machine that tests them is."""
    monkeypatch.setattr(overlap, "_cpu_seconds", lambda: 0)
    monkeypatch.setattr(overlap, "TRIAL_SECONDS", 0.01)
    monkeypatch.setattr(overlap, "_most_workers", {})


def opened(kind=None, environment=Simulator):
    settings = EnvSettings(name=define(environment), variant=kind)
    return closing(create_envs(settings, len(EVERYONE), pays=True))


def pids(envs):
    envs.reset(EVERYONE, EVERYONE)
    return set(map(int, envs.captions_for_llm(EVERYONE)))


def history(envs):
    steps = [[*map(list, each)] for each in islice(random_play(envs), 12)]
    some = np.array([3, 0])
    captions = envs.step(some, np.array([1, 0])).captions
    return steps, captions, envs.observe(EVERYONE).tolist(), envs.pictures(some, 2).tolist()


def test_two_workers_play_five_envs_as_one_process_does(monkeypatch):
    monkeypatch.setattr(overlap.WorkerGroup, "bytes_each", 100)
    monkeypatch.setattr(overlap, "MOST_BYTES", 250)
    with opened() as apart:
        played, statistics = history(apart), apart.statistics()
        assert len(pids(apart) - {os.getpid()}) == 2
        apart.restore_statistics(statistics, frozen=True)
        history(apart)
        assert apart.statistics()["obs_rms"]["count"] == statistics["obs_rms"]["count"]
    monkeypatch.setattr(overlap, "MOST_BYTES", 150)
    overlap._most_workers.clear()
    with opened() as together:
        assert history(together) == played
        wanted = together.statistics()["obs_rms"]["count"]
        assert statistics["obs_rms"]["count"] == pytest.approx(wanted, rel=0.1)
        assert pids(together) == {os.getpid()}


def test_a_class_of_a_script_gets_workers_that_may_have_children_and_end_with_it():
    class Local(Simulator):
        pass

    with opened("parent", Local) as envs:
        workers = pids(envs)
        assert len(workers) == len(EVERYONE)
        assert os.getsid(0) not in map(os.getsid, workers)  # so Ctrl-C does not reach them
    assert not any(map(psutil.pid_exists, workers))


def test_quick_or_busy_envs_stay_at_home(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(overlap, "QUICK_SECONDS", 60)
        with opened("quick") as envs:
            assert pids(envs) == {os.getpid()}
    monkeypatch.setattr(overlap, "_cpu_seconds", count(0, 60).__next__)
    with opened() as envs:
        assert pids(envs) == {os.getpid()}


@pytest.mark.parametrize(("kind", "cause"), [("lock", "`locked`"), ("numbered", "same `port`")])
def test_envs_that_need_one_process_take_turns_and_say_why_once(caplog, kind, cause):
    for _ in range(2):
        with opened(kind) as envs:
            assert pids(envs) == {os.getpid()}
    assert caplog.text.count("take turns") == 1
    assert cause in caplog.text


def test_the_envs_of_an_inner_environment_take_turns():
    class Outer(Simulator):
        def batch(self, count, *, pays):
            return Simulator(self.settings).batch(count, pays=pays)

    with opened(environment=Outer) as envs:
        assert pids(envs) == {os.getpid()}


@pytest.mark.parametrize("kind", ["slow", "quick"])
def test_global_draws_differ_among_envs_and_batches_and_repeat_with_or_without_a_trial(kind):
    def draws():
        with opened(kind) as envs:
            pids(envs)
            return [draw for each in EVERYONE for draw in envs.state_of(each).info["draws"]]

    runs = []
    for _ in range(2):
        random.seed(0)
        np.random.seed(0)
        runs.append(draws() + draws())
    assert runs[0] == runs[1]
    assert len(set(runs[0])) == len(runs[0])


def test_an_error_or_a_crash_is_named_and_the_other_envs_close(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOSED_IN", str(tmp_path))
    with opened() as envs:
        workers = list(map(psutil.Process, pids(envs)))
        with pytest.raises(UserCodeError, match=r"confused \(in step, .*test_overlap.py"):
            envs.step(EVERYONE, np.full(5, 7))
        workers[0].kill()
        with pytest.raises(UserCodeError, match="crashed, or was killed"):
            envs.step(EVERYONE, np.zeros(5, int))
    assert psutil.wait_procs(workers, timeout=30)[1] == []
    assert all((tmp_path / str(each.pid)).exists() for each in workers[1:])
