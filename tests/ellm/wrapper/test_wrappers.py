"""What `ellm.wrap` pays and tells, round each kind of env."""

import copy
import json
import logging
import re
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import ellm
from ellm.cli import main
from ellm.envs.crafter.actions import PAPER_ACTIONS
from tests.ellm.wrapper.worlds import (
    ABOUT,
    EVENTS,
    GOOD,
    HARM,
    OTHER,
    Sink,
    Tap,
    Wordy,
    asked,
    event,
    services,
    wrapped,
)
from tests.helpers.runs import rows
from tests.helpers.servers import ROOT

pytestmark = pytest.mark.xdist_group("wrapper")
LENGTHS = (2, 3, 5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One wrapper stays open, so that the others find its models loaded and its captions graded."""
    folder = tmp_path_factory.mktemp("wrapper")
    with wrapped(Sink(), folder) as env:
        play(env, [1, 2, 3])
        yield folder


def play(env, actions):
    env.reset(seed=0)
    return [env.step(action) for action in actions]


def expected(actions, length):
    """What one env is paid, by the rule: 1 the first time in an episode, and 0.2 for a repeat."""
    rewards = []
    for step, action in enumerate(actions):
        repeated = action in actions[step - step % length : step]
        rewards.append({0: 0, 2: -0.25}.get(action, 0.2 if repeated else 1))
    return rewards


def test_the_first_good_deed_is_paid_harm_is_charged_and_the_games_reward_is_apart(tmp_path):
    with wrapped(Sink(), tmp_path) as env:
        steps = play(env, [1, 1, 2, 0])
    assert [each[1] for each in steps] == pytest.approx([1, 0.2, -0.25, 0])
    first = steps[0][4]["ellm"]
    assert (first["caption"], first["intrinsic"], first["game_reward"]) == (GOOD, 1, 10)
    assert steps[0][0].tolist() == [1]
    assert steps[0][4]["event"] == GOOD


def test_the_goals_and_their_actions_are_those_still_to_achieve(folder):
    with wrapped(Sink(), folder) as env:
        before, after = env.reset()[1]["ellm"], env.step(1)[4]["ellm"]
    assert ({*before["goals"]}, before["actions"]) == ({GOOD, OTHER}, [1, 3])
    assert (after["goals"], after["actions"]) == ([OTHER], [3])


def test_the_games_reward_is_added_only_on_request(folder):
    with wrapped(Sink(), folder, game_weight=0.5) as env:
        [(_, reward, *_, info)] = play(env, [1])
    assert (reward, info["ellm"]["intrinsic"]) == (6, 1)


def test_any_spaces_will_do(folder):
    with wrapped(Tap(), folder, show_goals=True) as env:
        steps = play(env, np.array([[1, 0], [-1, 0]], np.float32))
        assert all(each[0] in env.observation_space for each in steps)
    assert [each[1] for each in steps] == [1, -0.25]
    assert steps[0][0].keys() == {"time", "mission", "goals"}


@pytest.mark.parametrize("show_goals", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_it_passes_both_env_checkers(tmp_path, show_goals):
    with wrapped(Sink(), tmp_path, show_goals=show_goals) as env:
        check_env(env)
        env_checker.check_env(env)
        assert isinstance(env.observation_space, gymnasium.spaces.Dict) == show_goals


ACTIONS = st.lists(st.lists(st.integers(0, 3), min_size=3, max_size=3), min_size=1, max_size=14)


@pytest.mark.parametrize("mode", AutoresetMode)
@settings(max_examples=15)
@given(ACTIONS)
def test_a_vector_env_is_paid_as_its_envs_would_be_alone(folder, mode, actions):
    envs = SyncVectorEnv([partial(Sink, each) for each in LENGTHS], autoreset_mode=mode)
    taken, paid, resetting = [[], [], []], [[], [], []], np.zeros(3, bool)
    with closing(wrapped(envs, folder, show_goals=True)) as envs:
        envs.reset(seed=0)
        for row in actions:
            observations, rewards, ended, _, infos = envs.step(np.array(row))
            assert observations in envs.observation_space
            assert not rewards[resetting].any()
            for index in np.flatnonzero(~resetting):
                assert infos["ellm"]["caption"][index] == EVENTS[row[index]]
                taken[index].append(row[index])
                paid[index].append(rewards[index])
            resetting = ended & (mode == AutoresetMode.NEXT_STEP)
            if mode == AutoresetMode.DISABLED and ended.any():
                envs.reset(options={"reset_mask": ended})
    for index, length in enumerate(LENGTHS):
        assert paid[index] == pytest.approx(expected(taken[index], length))


@settings(max_examples=15)
@given(ACTIONS)
def test_a_vec_env_is_paid_as_its_envs_would_be_alone(folder, actions):
    envs = DummyVecEnv([partial(Sink, each) for each in LENGTHS])
    with closing(wrapped(envs, folder, show_goals=True)) as envs:
        envs.reset()
        steps = [envs.step(np.array(row)) for row in actions]
    for index, length in enumerate(LENGTHS):
        paid = [rewards[index] for _, rewards, *_ in steps]
        assert paid == pytest.approx(expected([row[index] for row in actions], length))
        for *_, dones, infos in steps:
            if dones[index]:
                assert infos[index]["terminal_observation"] in envs.observation_space


def test_stored_transitions_are_scored_as_they_were_paid(folder):
    actions = [1, 1, 2, 3, 1]
    infos, seen = [{"event": EVENTS[each]} for each in actions], np.zeros((5, 1), np.float32)
    with wrapped(Sink(), folder) as env:
        in_order = env.score(seen, actions, seen, next_infos=infos, dones=[0, 0, 0, 1, 0])
        assert in_order == pytest.approx(expected(actions, 4))
        assert env.score_captions([GOOD, GOOD, HARM, ""]) == pytest.approx([1, 1, -0.25, 0])
        with pytest.raises(ellm.InputError, match="5 actions need as many"):
            env.score(seen[:2], actions, seen)


def test_a_caption_that_only_a_dataset_has_is_graded_before_it_is_scored(tmp_path):
    with wrapped(Sink(), tmp_path) as env:
        scores = env.score_captions(["You take out the bin.", "You smash the oven."])
    assert scores.tolist() == [1, -0.25]


def test_a_saved_reward_pays_the_same_and_asks_nothing(tmp_path):
    with wrapped(Sink(), tmp_path) as env:
        paid = [each[1] for each in play(env, [1, 1, 2])]
        env.save(tmp_path / "reward.json")
    questions = asked(tmp_path)
    with ellm.wrap(Sink(), saved=tmp_path / "reward.json") as frozen:
        assert [each[1] for each in play(frozen, [1, 1, 2, 3])] == [*paid, 0]
    assert asked(tmp_path) == questions
    assert str(tmp_path) not in (tmp_path / "reward.json").read_text()


def test_a_closed_wrapper_can_still_be_saved(tmp_path):
    with wrapped(Sink(), tmp_path) as env:
        paid = [each[1] for each in play(env, [1, 2])]
    env.save(tmp_path / "reward.json")
    with pytest.raises(ellm.RunError, match="is closed"):
        env.score_captions([OTHER])
    with ellm.wrap(Sink(), saved=tmp_path / "reward.json") as frozen:
        assert [each[1] for each in play(frozen, [1, 2])] == paid == [1, -0.25]


@pytest.mark.parametrize("change", [{"method": "everything"}, {"goals.budget": 200}])
def test_a_saved_reward_refuses_what_it_would_ignore(folder, tmp_path, change):
    with wrapped(Sink(), folder) as env:
        env.save(tmp_path / "reward.json")
    with pytest.raises(ellm.InputError, match="is frozen"):
        ellm.wrap(Sink(), saved=tmp_path / "reward.json", overrides=change)


@pytest.mark.parametrize("batch", [lambda makers: makers[0](), SyncVectorEnv, DummyVecEnv])
def test_wrapping_twice_is_refused(folder, batch):
    with closing(wrapped(batch([lambda: wrapped(Sink(), folder)]), folder)) as env:
        env.reset()
        with pytest.raises(ellm.InputError, match="wrapped already"):
            env.step(np.array([1]) if hasattr(env, "num_envs") else 1)


def test_what_it_cannot_score_or_copy_is_refused_with_the_cause(folder):
    with wrapped(Sink(), folder) as env:
        for captions in (GOOD, [None]):
            with pytest.raises(ellm.InputError, match="list of texts"):
                env.score_captions(captions)
        with pytest.raises(ellm.InputError, match="a list or a batch"):
            env.score(1.0, [1], 2.0)
        infos = {"event": np.array([GOOD, HARM], object)}
        assert env.score([0, 1], [1, 2], [1, 2], next_infos=infos).tolist() == [1, -0.25]
        with pytest.raises(TypeError, match="cannot be pickled or copied"):
            copy.deepcopy(env)


def test_a_program_that_fails_leaves_a_failed_run(tmp_path):
    with suppress(ZeroDivisionError), wrapped(Sink(), tmp_path, out=tmp_path / "run") as env:
        play(env, [1])
        raise ZeroDivisionError("oops")
    status = ellm.status(tmp_path / "run")
    assert (status["state"], "ZeroDivisionError" in status["reason"]) == ("failed", True)


def test_a_report_keeps_the_runs_of_different_envs_apart(tmp_path, caplog):
    class Basin(Sink):
        pass

    for name, env in {
        "one": Sink(),
        "two": SyncVectorEnv([Basin]),
        "3": DummyVecEnv([Sink]),
    }.items():
        with closing(wrapped(env, tmp_path, out=tmp_path / "runs" / name)) as env:
            env.reset()
            for _ in range(4):
                env.step(1 if name == "one" else np.array([1]))
    page = ellm.report(tmp_path / "runs", out=tmp_path / "report").read_text()
    assert set(re.findall(r"Pretraining \((\w+), wrapped\)", page)) == {"Sink", "Basin"}
    assert "final evaluation" not in page
    assert "Leaving out" not in caplog.text


def test_saving_replaces_no_other_kind_of_file(folder, tmp_path):
    (path := tmp_path / "notes.json").write_text("{}")
    with wrapped(Sink(), folder) as env, pytest.raises(ellm.InputError, match="exists"):
        env.save(path)
    with pytest.raises(ellm.InputError, match="not a reward that a wrapper has saved"):
        ellm.wrap(Sink(), saved=path)
    assert path.read_text() == "{}"


@pytest.mark.parametrize("strategy", ["factored", "closed", "open", "discover"])
def test_every_strategy_gives_goals_and_a_saved_one_gives_the_same(tmp_path, strategy):
    def goals(env):
        actions = [PAPER_ACTIONS.index(each) for each in ("chop grass", "move left")]
        return [each[4]["ellm"]["goals"] for each in play(env, actions)]

    given = services(tmp_path) | {"goals.strategy": strategy, "env.success": "always"}
    if strategy in ("closed", "discover"):
        given["llm.backend"], given["llm.options.log"] = f"{__name__}:Chopper", tmp_path / "log"
    with ellm.wrap(
        gymnasium.make("ellm/Crafter-v0"), environment="crafter", overrides=given
    ) as env:
        goals(env)
        env.save(tmp_path / "reward.json")
        found = goals(env)
    assert any(found)
    with ellm.wrap(gymnasium.make("ellm/Crafter-v0"), saved=tmp_path / "reward.json") as frozen:
        assert goals(frozen) == found


class Chopper(Wordy):
    def _scores(self, choice):
        question = choice.question.replace("chop", "wash").replace("move", "wash")
        return super()._scores(replace(choice, question=question))


def test_the_control_pays_for_every_caption_and_loads_no_llm(tmp_path):
    with wrapped(Sink(), tmp_path, {"method": "everything"}) as env:
        assert [each[1] for each in play(env, [1, 2, 2])] == pytest.approx([1, 1, 0.2])
    assert not (tmp_path / "llm.log").exists()


def test_it_warns_when_nothing_has_been_paid(tmp_path, caplog):
    with caplog.at_level(logging.WARNING), wrapped(Sink(500), tmp_path) as env:
        play(env, [0] * 300)
    assert "no transition has had a caption" in caplog.text.lower()


def test_with_a_folder_it_has_metrics_a_live_page_and_discoveries(tmp_path, caplog, capsys):
    out, given = tmp_path / "run", {"output.log_every": 500, "dashboard.port": 0}
    with caplog.at_level(logging.INFO, "ellm"), wrapped(Sink(), tmp_path, given, out=out) as env:
        for _ in range(300):
            play(env, [1, 2, 0, 3])
        [url] = re.findall(r"Live page: (\S+)", caplog.text)
        with build_opener(ProxyHandler({})).open(f"{url}/status.json") as page:
            assert json.load(page)["run"]["steps"] is None
    assert rows(out / "metrics.jsonl")[-1]["steps"] == 1200
    assert rows(out / "metrics.jsonl")[-1]["reward_per_step"] == pytest.approx(1.75 / 4, abs=0.02)
    verdicts = {row["caption"]: row["verdict"] for row in ellm.discoveries(out)["captions"]}
    assert (verdicts[GOOD], verdicts[HARM]) == ("goal", "bad")
    assert main(["status", str(out)]) == 0
    assert "1,200 steps" in capsys.readouterr().out
    for command in (ellm.evaluate, ellm.resume, ellm.load_agent):
        with pytest.raises(ellm.InputError, match="your own learner"):
            command(out)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"description": None}, "needs a sentence"),
        ({"caption_state": str, "facts": dict}, "facts would have no effect"),
        ({"facts": lambda observation, info: {}}, r"facts must be a function of \(state\)"),
        ({"caption_transition": "x"}, "must be a function"),
        ({"overrides": {"learner.lr": 1}}, "is for `pretrain`"),
        ({"overrides": {"goals.temperature": 1}}, "is for goals.strategy=open"),
        ({"overrides": {"method": "rnd"}}, "needs `pretrain`"),
        ({"action_names": ["one"]}, "4 actions, but 1"),
        ({"env": Sink}, "already made"),
        ({"env": 3}, "takes a Gymnasium Env"),
        ({"env": Tap(), "action_names": ["a", "b"]}, "only for Discrete"),
        ({"overrides": {"steps": 5}}, "is for `pretrain`"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(arguments, problem):
    given = {"env": Sink(), "description": ABOUT, "caption_transition": event} | arguments
    with pytest.raises(ellm.InputError, match=problem):
        ellm.wrap(**given)


def in_workers(folder, start_method):
    """Runs as a program of its own, whose main process wraps nothing."""
    envs = SubprocVecEnv([lambda: wrapped(Sink(), Path(folder))] * 3, start_method)
    envs.reset()
    paid = [envs.step(np.array(row))[1].tolist() for row in ([1, 2, 0], [2, 1, 1])]
    envs.close()
    print(json.dumps({"paid": paid, "ray": "ray" in sys.modules}))


@pytest.mark.parametrize("start", ["fork", pytest.param("forkserver", marks=pytest.mark.extended)])
def test_workers_share_one_llm_which_ends_with_the_program(tmp_path, start):
    script = f"from {__name__} import in_workers; in_workers({str(tmp_path)!r}, {start!r})"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert json.loads(done.stdout) == {"paid": [[1, -0.25, 0], [-0.25, 1, 1]], "ray": False}
    [loaded] = [line for line in asked(tmp_path) if line.startswith("loaded")]
    assert len(asked(tmp_path)) == len({*asked(tmp_path)})
    with suppress(psutil.NoSuchProcess):
        host = psutil.Process(int(loaded.split()[-1]))
        assert host.status() == psutil.STATUS_ZOMBIE or not psutil.wait_procs([host], 10)[1]


@pytest.mark.extended
def test_a_wrapper_imports_no_ray(tmp_path):
    script = (
        "import sys, pathlib; from tests.ellm.wrapper.worlds import *;"
        f"env = wrapped(Sink(), pathlib.Path({str(tmp_path)!r}), out={str(tmp_path / 'run')!r});"
        "env.reset(); print(env.step(1)[1], 'ray' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT) == b"1.0 False\n"
    assert (tmp_path / "run" / "summary.json").exists()  # though it was never closed
