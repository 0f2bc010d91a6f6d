"""That the benchmarks count what they say. No test judges a speed."""

import json
from itertools import count, repeat

import numpy as np
import pytest

import ellm
from ellm.benchmarks.meters import rates, with_bytes
from ellm.benchmarks.simulators import LAYOUTS
from ellm.cli import main
from tests.ellm.wrapper.worlds import services
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.processes import Command, assignments, survivors
from tests.helpers.runs import download


def test_a_rate_is_steps_over_time_without_the_first_moment():
    ticks = count()
    first_is_huge = (10**6 if moment == 0 else 6 for moment in count())
    found = rates({"a": first_is_huge, "b": repeat(2)}, 20, clock=lambda: 2 * next(ticks))
    assert found == {"a": 3, "b": 1}


def test_a_thing_weighs_what_it_keeps():
    _, held = with_bytes(lambda: np.ones(10**7, np.uint8)[: 10**6].copy())
    assert held == pytest.approx(10**6, rel=0.05)


def test_both_engines_are_reported(capsys):
    assert main(["bench", "--only", "engine", "--seconds", "0.1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)["engine"]
    assert result["ratio"] == pytest.approx(result["fast"] / result["crafter"])


@pytest.mark.extended
def test_every_part_is_reported_and_stays_on_this_machine(tmp_path):
    download(ellm.load_settings(preset="smoke").llm.model)
    settings = assignments({"cache.dir": tmp_path, "learner.learning_starts": 500})
    with Command("bench", "--preset", "smoke", "--seconds", "0.5", "--json", *settings) as command:
        command.finish()
        assert survivors(command.family) == command.outside_addresses == []
    results = json.loads(command.stdout)
    system = results["system"]
    for other in "rllib", "sb3_dqn", "sb3_ppo":
        assert system[f"ratio_to_{other}"] == pytest.approx(system["ellm"] / system[other])
    assert results["replay"]["pixels"] - results["replay"]["symbols"] == pytest.approx(
        84 * 84 - 83, abs=20
    )
    for small, large in results["scaling"].values():
        assert large["size"] == 10 * small["size"]
        assert large["bytes"] > small["bytes"] > 0


def test_the_llm_is_timed_in_each_precision_and_a_server_must_be_local(capsys):
    download(SMALL_MODEL)
    given = ["bench", "--only", "llm", "--seconds", "0.01", "--json"]
    given += assignments({"llm.model": SMALL_MODEL, "llm.batch_size": 1})
    assert main(given) == 0
    result = json.loads(capsys.readouterr().out)["llm"]
    assert {"float32", "int8"} <= result.keys()
    assert min(result.values()) > 0
    assert main([*given, "--server", "http://localhost"]) == 2
    assert "--server must be a process of yours" in capsys.readouterr().err


@pytest.mark.extended
def test_each_layout_of_slow_simulators_is_timed_and_leaves_no_worker():
    with Command("bench", "--only", "simulators", "--seconds", "0.5", "--json") as command:
        command.until(lambda: command.process.poll() is not None, 600).finish()
        assert survivors(command.family) == command.outside_addresses == []
    speeds = json.loads(command.stdout)["simulators"]
    assert len(speeds) == len(LAYOUTS)
    assert min(speeds.values()) > 0


def test_the_wrappers_cost_is_reported_for_one_env_and_for_a_batch(tmp_path, capsys):
    given = assignments(services(tmp_path))
    assert main(["bench", "--only", "wrapper", "--seconds", "0.1", "--json", *given]) == 0
    result = json.loads(capsys.readouterr().out)["wrapper"]
    assert list(result) == ["one env", "a batch of 64"]
    assert np.isfinite(list(result.values())).all()
