"""The public interface of an environment: the built-in ones, the example, and users' mistakes."""

import csv
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

import ellm
from actors.envs.inputs import learner_inputs
from actors.envs.registry import create_envs
from actors.envs.settings import ENVIRONMENT, EnvSettings
from ellm.cli import main
from ellm.cluster.connection import user_modules
from ellm.envs.crafter.actions import PAPER_ACTIONS
from ellm.envs.crafter.captions import TransitionCaptioner, caption_states
from ellm.envs.crafter.environment import Crafter
from ellm.envs.housekeep.captions import Captioner
from ellm.envs.housekeep.flat import load_flat
from ellm.envs.housekeep.state import GRAB, WORLD
from learner.checkpoint import load_checkpoint
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.flats import solution, write_scene
from tests.helpers.runs import check_logs, serial
from tests.helpers.servers import ROOT
from tests.helpers.toys import Cart

ONLY = np.array([0])
OF_FLAT = {"scene", "episode", "data_dir"}


class PlainCrafter(Crafter):
    """Through its Gymnasium env, as a user would write it."""

    batch = ellm.Environment.batch

    def __init__(self, settings):
        super().__init__(settings)
        self.captioner = TransitionCaptioner(settings.rules, settings.success)
        self.deeds = {deed: self.captioner.action_for(deed) for deed in PAPER_ACTIONS}

    def caption_state(self, state):
        return caption_states(state.observation[None], all_needs=False)[0]

    def caption_transition(self, before, action, after):
        actions, outcomes = np.array([[action], [after.info["outcome"]]])
        return self.captioner(before.observation[None], actions, outcomes)[0]


class VectorCrafter(PlainCrafter):
    def make_vec(self, count):
        return gymnasium.make_vec("ellm/Crafter-v0", count)


class PlainHousekeep(ellm.Environment):
    def __init__(self, settings):
        super().__init__(settings)
        self.captioner = Captioner(load_flat(settings))
        self.deeds = dict.fromkeys(self.captioner.deeds, GRAB)

    def make(self):
        return gymnasium.make("ellm/Housekeep-v0", **self.settings.model_dump(include=OF_FLAT))

    def caption_state(self, state):
        return self.captioner.states(np.frombuffer(state.info["world"], WORLD))[0]

    def caption_transition(self, before, action, after):
        return self.captioner.transitions(np.frombuffer(after.info["world"], WORLD))[0]


def compare(environment, actions, batch, pays=False):
    """Its captioners on its Gymnasium env must say what its compiled batch does."""
    plain, deeds = environment.batch(1, pays=pays), set()
    plain.reset(ONLY, ONLY)
    for action in np.reshape(actions, (-1, 1)):
        np.testing.assert_equal(plain.observe(ONLY), batch.observe(ONLY))
        assert plain.captions_for_llm(ONLY) == batch.captions_for_llm(ONLY)
        step = plain.step(ONLY, action)
        np.testing.assert_equal(tuple(step), tuple(batch.step(ONLY, action)))
        deeds.update(step.captions)
    assert (plain.deeds, plain.caption_actions) == (
        list(batch.deeds),
        batch.caption_actions,
    )
    assert len(deeds) > 4


@pytest.mark.parametrize("plain", [PlainCrafter, VectorCrafter])
def test_crafters_batch_plays_as_its_gymnasium_envs_do(plain):
    batch = create_envs(EnvSettings(), 1)
    batch.reset(ONLY, np.array([np.random.default_rng(0).integers(2**63)]))
    compare(plain(EnvSettings()), np.random.default_rng(0).integers(139, size=100), batch)


@pytest.mark.xdist_group("housekeep")
def test_housekeeps_batch_plays_as_its_gymnasium_env_does(tmp_path):
    settings = EnvSettings(**write_scene(tmp_path))
    batch = create_envs(settings, 1, "rearrange")
    compare(PlainHousekeep(settings), solution(load_flat(settings)), batch, pays=True)


@pytest.mark.parametrize(
    ("space", "observation", "expected"),
    [
        (Discrete(3, start=5), 6, [1]),
        (Discrete(300), 299, np.eye(300)[299]),
        (MultiDiscrete([[2, 3]]), np.array([[1, 2]]), [1, 2]),
        (Dict(a=Discrete(2), b=Box(0, 1)), {"a": 1, "b": np.array([0.5])}, [0, 1, 0.5]),
        (Box(0, 255, (40, 50, 3), np.uint8), np.full((40, 50, 3), 9, np.uint8), [[9] * 84] * 84),
    ],
)
def test_each_kind_of_observation_becomes_one_that_the_learner_takes(space, observation, expected):
    taken, convert = learner_inputs(space, "symbols")
    np.testing.assert_equal(convert(observation), expected)
    assert convert(observation) in taken


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("minecraft", "there is no 'minecraft'; choose from crafter, housekeep"),
        ("absent:Env", "cannot import absent:Env"),
        ("os:getcwd", "not a subclass of ellm.Environment"),
        ("tests.helpers.toys:Unfinished", "lacks make, or a gymnasium_id"),
        ("tests.helpers.toys:Swinging", "needs Discrete actions"),
        ("tests.helpers.toys:Unbounded", "cannot take observations of Dict"),
        ("tests.helpers.toys:OutOfBounds", r"observation is 3, which is not in Discrete\(3\)"),
        ("tests.helpers.toys:Silent", r"caption_transition\(\) must return a str"),
        (
            "tests.helpers.toys:Crashing",
            r"KeyError: 'room' \(in caption_state, .*toys.py, line \d+",
        ),
        ("tests.helpers.toys:Forgetful", "gave 'chop left', which `deeds` lacks"),
        ("tests.helpers.toys:Misnumbered", "the action 2"),
        ("tests.helpers.toys:Misworded", r"the prompt 'open' uses \$state"),
    ],
)
def test_the_check_names_what_is_wrong(name, problem):
    with pytest.raises(ellm.InputError, match=problem):
        ellm.check_environment(overrides={"env.name": name, "goals.strategy": "open"}, steps=50)


def test_the_check_warns_of_what_may_be_wrong():
    def warnings(name):
        given = {"env.name": f"tests.helpers.toys:{name}", "goals.strategy": "open"}
        return " ".join(ellm.check_environment(overrides=given, steps=50)["warnings"])

    assert warnings("Cart") == ""
    assert re.search("different episodes.*no transition.*costs a prompt", warnings("Doubtful"))


@pytest.mark.parametrize(
    ("overrides", "problem"),
    [
        ({}, "for factored goals, give it a `vocabulary`.*or set goals.strategy=open"),
        ({"env.name": "tests.helpers.toys:Undescribed"}, "environment: give it a `description`"),
        ({"method": "everything", "goals.strategy": "open"}, "needs the environment's `deeds`"),
        ({"goals.strategy": "open", "learner.epsilon_goals": 0.5}, "name their actions"),
        ({"method": "novelty", "env.name": "tests.helpers.toys:Forgetful"}, "bonus.name=novelty"),
        ({"method": "oracle", "env.name": "tests.helpers.toys:Forgetful"}, "has no oracle"),
    ],
)
def test_a_run_that_the_environment_cannot_serve_is_refused(tmp_path, overrides, problem):
    with pytest.raises(ellm.InputError, match=problem):
        serial(tmp_path, "run", **{"env.name": "tests.helpers.toys:Cart"} | overrides)
    assert not (tmp_path / "run").exists()


def test_an_entry_point_names_an_environment(tmp_path, monkeypatch):
    (info := tmp_path / "toys-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: toys\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[ellm.environments]\ncart = tests.helpers.toys:Cart\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert ENVIRONMENT.load("cart") is Cart
    assert user_modules(ellm.load_settings(overrides={"env.name": "cart"})) == ["tests"]


def test_an_envs_own_reward_is_paid_downstream_only(tmp_path, llm_server):
    given = {"env.name": "tests.helpers.toys:Cart", "bonus.name": "rnd", "steps": 1200}
    given |= {"policy.goal_embeddings": True, "reward.repeats": 0}
    run = serial(tmp_path, "run", **llm_server.settings, **given)
    replay = load_checkpoint(run.path / "checkpoints").arrays["replay"]
    assert replay["observations"].dtype == np.float32
    assert set(replay["actions"][replay["rewards"] > 0]) == {0}
    assert 0 < (replay["rewards"] > 0).sum() <= run.summary["training_episodes"] + 16
    assert "crafter_score" not in run.summary
    assert 8 <= run.summary["game_reward"] <= Cart.max_steps
    options = {"steps": 1200, "overrides": {"serial": True}, "progress": False}
    tuned = ellm.transfer(run, task="game_score", mode="finetune", out=tmp_path / "t", **options)
    assert load_checkpoint(tuned.path / "checkpoints").arrays["replay"]["rewards"].sum() == 1200
    with pytest.raises(ellm.InputError, match="its tasks are game_score, not attack_cow"):
        ellm.transfer(run, task="attack_cow", out=tmp_path / "cow")


@pytest.mark.extended
def test_the_example_runs_on_minigrid_with_a_real_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT / "examples")
    assert len((ROOT / "examples" / "minigrid_rooms.py").read_text().splitlines()) < 100
    assert main(["check", "minigrid.yaml", "--steps", "800"]) == 0
    assert "Nothing is wrong" in capsys.readouterr().out
    given = {"llm.model": SMALL_MODEL, "serial": True, "cache.dir": tmp_path, "eval.episodes": 8}
    run = ellm.pretrain("minigrid.yaml", overrides=given, steps=6000, out=tmp_path / "run")
    found = ellm.discoveries(run)
    assert run.summary["llm_queries"] == found["questions"]
    assert [each["graded_by"] for each in found["captions"]] == 8 * ["llm"]
    assert ellm.metrics(run)["reward_per_step"].max() > 0  # the replay keeps events, not rewards
    assert "pick up the key" in run.summary["success_rates"]


@pytest.mark.xdist_group("housekeep")
@pytest.mark.extended
def test_housekeep_is_pretrained_transferred_filmed_and_reported(tmp_path):
    shared = {"serial": True, "eval.episodes": 2, "learner.learning_starts": 1000, "steps": 2000}
    given = shared | {"env": write_scene(tmp_path / "data"), "actors.envs": 2}
    given |= {"llm.model": SMALL_MODEL, "cache.dir": tmp_path}
    run = ellm.pretrain(preset="housekeep", overrides=given, out=tmp_path / "runs/ellm")
    assert run.summary["llm_queries"] == 6
    check_logs(run.path)
    assert run.summary["game_reward"] == 2 * run.summary["success_rate"]  # of two objects
    assert ellm.status(run)["measure"] == "Success, %"
    for mode in ("guided", "finetune"):
        out = tmp_path / "runs" / mode
        after = ellm.transfer(run, task="rearrange", mode=mode, overrides=shared, out=out)
        assert (after.summary["llm_queries"], after.summary["cache_hit_rate"]) == (0, 1)
    scores = ellm.evaluate(run, video=tmp_path / "play.mp4")
    assert scores["success_rate"] == run.summary["success_rate"]
    assert (tmp_path / "play.mp4").stat().st_size > 1000

    ellm.report(tmp_path / "runs", out=tmp_path / "report")
    for name, methods in {
        "pretraining": ["ellm", "random"],
        "downstream": ["finetune ellm", "guided ellm", "random"],
    }.items():
        with (tmp_path / "report" / f"{name}.csv").open() as file:
            assert [row["method"] for row in csv.DictReader(file)] == methods
    accuracy = ellm.housekeep_accuracy(overrides=given, episodes=[7], whole_scene=True)["episodes"]
    assert [(e["pairs"], e["right_pairs"]) for e in accuracy.values()] == [(6, 2), (9, 3)]
    assert 0 < accuracy["all"]["calibrated"]["mismatch"] <= 100
