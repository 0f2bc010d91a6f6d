"""A trained agent in a user's loop, under orders, in other formats, and watched from code."""

import json
import re
import sys
import textwrap
from types import SimpleNamespace

import gymnasium
import minari
import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import ellm
from actors.rollout import Rollout
from ellm.cli import main
from ellm.envs.crafter.names import Outcome
from learner.checkpoint import list_checkpoints, load_checkpoint
from learner.dqn.orders.following import OrderFollower
from learner.dqn.orders.prerequisites import Prerequisites
from tests.helpers.fakes import FakeBackend
from tests.helpers.flats import write_scene
from tests.helpers.processes import Command
from tests.helpers.runs import check_logs, serial
from tests.helpers.servers import ROOT

pytestmark = pytest.mark.xdist_group("play")

SHORT = {"method": "oracle", "eval.episodes": 2, "learner.width": 32}


class Literal(FakeBackend):
    """Takes an order to mean the skill whose last word it has."""

    def __init__(self, *_):
        super().__init__()

    async def score(self, choices):
        def fits(question):
            order = re.search(r"[Oo]rder: (.*)", question)
            skill = re.search(r"(?:Skill|Event): (.*)", question)
            return bool(order and skill) and skill[1].split()[-1] in order[1]

        return [[0, -9] if fits(each.question) else [-9, 0] for each in choices]


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    rows, folder = [], tmp_path_factory.mktemp("play")
    own = SHORT | {"serial": True, "cache.dir": folder, "eval.every": 1200}
    own["llm.backend"] = f"{__name__}:Literal"
    given = {"preset": "smoke", "steps": 3000, "progress": False}
    return ellm.pretrain(overrides=own, out=folder / "run", callback=rows.append, **given), rows


@pytest.fixture(scope="module")
def agent(watched):
    with ellm.load_agent(watched[0]) as agent:
        yield agent


def walk(agent, steps, **options):
    """What `act` gives in each state."""
    with agent.make_env() as env:
        state, _ = env.reset(seed=0), agent.reset()
        for _ in range(steps):
            yield (result := agent.act(*state, q_values=True, **options))
            observation, _, *ends, info = env.step(result[0])
            state = observation, info
            if any(ends):
                state, _ = env.reset(), agent.reset()


def test_it_has_the_goals_and_values_of_the_goal_loop(agent):
    """Through Gymnasium it must infer what the world tells the loop directly."""
    loop = Rollout(agent.spec, agent.policy, 1, np.random.SeedSequence(0)).loop
    engine, achieved = loop.envs.engine, 0
    agent.reset()
    [player] = agent.players(1)
    while not loop.finished:
        info = {"outcome": int(engine.status["outcome"][0])}
        agent.act(engine.observations[0].copy(), info)
        rows = loop.step(np.arange(1))
        assert agent.goals == loop.actor.texts.table.names(rows.goals[0])
        player._acted = player._acted[0], int(rows.actions[0])  # the loop explores
        achieved += rows.rewards[0] > 0
    assert achieved > 0


def test_a_batch_acts_as_its_envs_would_alone(agent):
    envs = gymnasium.make_vec("ellm/Crafter-v0", num_envs=3)
    observations, infos = envs.reset(seed=0)
    agent.reset()
    together = []
    for _ in range(40):
        actions, values = agent.act(observations, infos, epsilon=0, q_values=True)
        assert (actions == values.argmax(1)).all()
        together.append(values[0])
        observations, *_, infos = envs.step(actions)
    np.testing.assert_array_equal(together, [each for _, each in walk(agent, 40, epsilon=0)])


@pytest.mark.parametrize("chosen", [2, [2], np.array([False, False, True])])
def test_places_of_a_batch_are_reset_by_number_or_by_mask(agent, chosen):
    agent.act(*gymnasium.make_vec("ellm/Crafter-v0", num_envs=3).reset(seed=0), goals="place plant")
    agent.reset(chosen)
    assert [bool(each.goals) for each in agent.players(3)] == [True, True, False]
    with pytest.raises(ellm.InputError, match="batch of 3"):
        agent.reset([9])


def test_an_order_is_grounded_or_refused(agent, watched, capsys):
    assert "place plant" in agent.known_goals
    assert [agent.understand(e) for e in ("Place  plant!", "grow a plant", "fly")] == [
        *["place plant"] * 2,
        None,
    ]
    next(walk(agent, 1, goals=["grow a plant"]))
    assert agent.goals == ["place plant"]
    with pytest.raises(ellm.InputError, match=r"'fly' is not understood.*place plant"):
        next(walk(agent, 1, goals="fly"))
    assert main(["play", str(watched[0].path), "--goal", "grow a plant", "--max-steps", "5"]) == 0
    assert "'grow a plant' was understood as 'place plant'" in capsys.readouterr().out


@pytest.mark.parametrize(
    "observation", [np.zeros(5), np.full(83, 99), np.full(83, 0.5), "tree", (np.zeros(83), {})]
)
def test_what_is_no_observation_is_refused(agent, observation):
    with pytest.raises(ellm.InputError, match="observation"):
        agent.act(observation, {})


def test_orders_for_each_env_and_overrides_as_a_list_are_refused(agent, watched):
    with pytest.raises(ellm.InputError, match="every env of a batch"):
        next(walk(agent, 1, goals=[["place plant"], ["chop grass"]]))
    with pytest.raises(ellm.InputError, match="overrides must be a mapping"):
        ellm.load_agent(watched[0], overrides=["eval.epsilon=0"])


def test_the_video_of_an_order_ends_on_its_outcome(watched, tmp_path):
    result = ellm.play_agent(watched[0], goals="place plant", max_steps=3, video=tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").n_frames == result["episodes"][0]["steps"] + 1


def test_it_tells_when_an_order_is_done(agent):
    with agent.make_env() as env:
        state, _ = env.reset(seed=0), agent.reset()
        agent.act(*state, goals="chop grass")
        assert agent.achieved == []
        found = []
        while True not in found:  # chopping grass seldom gives a plant, and only that is done
            observation, *_, info = env.step(agent.action_names.index("chop grass"))
            agent.act(observation, info, goals="chop grass")
            found.append(info["outcome"] == Outcome.EFFECT)
            assert agent.achieved == ["chop grass"] * found[-1]
            assert len(found) < 200
    assert len(found) > 1


def test_onnxruntime_picks_torchs_actions(agent, watched, tmp_path):
    described = ellm.export_agent(watched[0], tmp_path / "agent.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["ellm"]) == described
    [player] = agent.players(1)
    seen = [(values, player.inputs()) for _, values in walk(agent, 1000, epsilon=0.5)]
    inputs = {name: torch.cat([e[name] for _, e in seen]).numpy() for name in described["inputs"]}
    [found] = session.run(None, inputs)
    assert found.argmax(1).tolist() == [values.argmax() for values, _ in seen]
    next(walk(agent, 1, goals="place plant"))
    assert (
        described["goal_vectors"]["place plant"]["matches"]
        == player.inputs()["matches"][0].tolist()
    )


def seen_under(agent, goal):
    """After each choice, the episode's deeds so far. Whatever it chooses, it chops grass."""
    with agent.make_world() as env:
        (observation, info), deeds = env.reset(seed=0), set()
        agent.reset()
        for _ in range(60):
            agent.act(observation, info, goals=goal)
            yield deeds
            observation, *_, info = env.step(agent.action_names.index("chop grass"))
            deeds = deeds | {info["transition"]}


def test_an_agent_that_has_learned_orders_does_first_what_they_need_and_exports(tmp_path):
    own = {"learner.orders": 8, "learner.blocks": 1, "learner.epsilon_goals": 0.75}
    own |= {"learner.grid": True}
    run = serial(tmp_path, "run", **SHORT, **own, **{"env.success": "strict", "steps": 6000})
    described = ellm.export_agent(run, tmp_path / "agent.onnx")
    with ellm.load_agent(run) as agent:
        [player] = agent.players(1)
        seen = [(*e, player.inputs()) for e in walk(agent, 200, goals="chop grass", epsilon=0)]
        with agent.make_env() as env:
            state = env.reset(seed=0)
            greedy, varied = (
                {agent.act(*state, goals="chop grass", epsilon=epsilon) for _ in range(9)}
                for epsilon in (0, 1e-9)
            )
        assert agent.plan("Place plant.") == ["chop grass", "place plant"]
        told = [
            (player.inputs()["orders"].argmax().item(), "chop grass" in transitions)
            for transitions in seen_under(agent, "place plant")
        ]
    flag = {goal: np.argmax(each["matches"]) for goal, each in described["goal_vectors"].items()}
    assert {*told} == {(flag["chop grass"], False), (flag["place plant"], True)}
    assert described["prerequisites"]["place plant"] == ["chop grass"]
    assert len(greedy) == 1 < len(varied)
    inputs = {name: torch.cat([e[name] for *_, e in seen]).numpy() for name in described["inputs"]}
    assert inputs["orders"].any(1).all()
    [found] = onnxruntime.InferenceSession(tmp_path / "agent.onnx").run(None, inputs)
    assert found.argmax(1).tolist() == [action for action, *_ in seen]


def test_minari_opens_a_recording(watched, tmp_path, monkeypatch):
    ids = [ellm.record_dataset(watched[0], tmp_path, episodes=n)["dataset_id"] for n in (1, 2)]
    assert ids == ["ellm/crafter-v0", "ellm/crafter-v1"]
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    first, _ = minari.load_dataset(ids[1])
    assert first.observations.shape == (len(first.actions) + 1, 83)
    assert first.terminations[-1] or first.truncations[-1]
    assert first.infos["caption"][0].startswith(b"You see")
    assert any(map(json.loads, first.infos["goals"]))


def test_evaluations_change_nothing_and_keep_the_best(watched, tmp_path):
    run, rows = watched
    plain = serial(tmp_path, "plain", **SHORT)
    weights = [
        load_checkpoint(each.path / "checkpoints").arrays["learner"] for each in (run, plain)
    ]
    np.testing.assert_equal(*weights)
    table = ellm.metrics(run)
    assert table.steps.tolist() == [each["steps"] for each in rows]
    scores = table.set_index("steps").eval_achievements_per_episode.dropna()
    assert (len(scores), len(list_checkpoints(run.path / "best"))) == (3, 1)
    assert ellm.load_agent(run, checkpoint="best").steps == scores.idxmax()
    with pytest.raises(ellm.InputError, match=r"eval\.every"):
        ellm.evaluate(plain, checkpoint="best")


def test_a_callback_stops_a_run_and_its_error_loses_nothing(tmp_path):
    given = {
        "preset": "smoke",
        "overrides": {"method": "random", "serial": True},
        "progress": False,
    }
    run = ellm.pretrain(out=tmp_path, callback=lambda row: row["steps"] < 2000, **given)
    assert (run.summary["steps"] // 1000, run.summary["stopped_early"]) == (2, True)
    check_logs(tmp_path)
    with pytest.raises(ZeroDivisionError):
        ellm.resume(run, callback=lambda _: 1 / 0, progress=False)
    assert ellm.load_agent(run).steps // 1000 == 3
    assert "stopped_early" not in ellm.resume(run, steps=4000, progress=False).summary
    check_logs(tmp_path)


@pytest.mark.parametrize("in_one_process", [True, False])
@pytest.mark.extended
def test_an_environment_from_a_script(tmp_path, in_one_process):
    script = (ROOT / "examples" / "chores.py").read_text() + textwrap.dedent(f"""
        own = {{"method": "rnd", "serial": {in_one_process}, "eval.episodes": 1}}
        run = ellm.pretrain(env=Chores, steps=500, overrides=own, out="run")
        agent = ellm.load_agent(run)
        env = agent.make_env()
        print("acts", agent.act(*env.reset(seed=0)) in env.action_space, env.unwrapped)
    """)
    (tmp_path / "train.py").write_text(script)
    ran = Command("train.py", program=[sys.executable], cwd=tmp_path).finish()
    assert "acts True <Flat" in ran.stdout
    with pytest.raises(ellm.InputError, match="defined in a script"):
        ellm.load_agent(tmp_path / "run")


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["pixels", "housekeep", "task"])
def test_an_agent_that_needs_its_world_gets_it_through_info(watched, tmp_path, kind):
    if kind == "task":
        run = ellm.transfer(watched[0], task="attack_cow", steps=100, out=tmp_path / "run")
    elif kind == "pixels":
        run = serial(tmp_path, "run", **SHORT, **{"env.observation": "pixels", "steps": 100})
    else:
        own = SHORT | {"env": write_scene(tmp_path), "serial": True}
        run = ellm.pretrain(preset="housekeep", overrides=own, steps=100, out=tmp_path / "run")
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        assert all(action in env.action_space for action, _ in walk(agent, 10))
        with pytest.raises(ellm.InputError, match="make_env"):
            agent.act(env.reset()[0], {})
    described = ellm.export_agent(run, tmp_path / "agent.onnx")
    inputs = onnxruntime.InferenceSession(tmp_path / "agent.onnx").get_inputs()
    assert [each.name for each in inputs] == [*described["inputs"]]


def test_under_an_order_other_deeds_count_for_less_unless_it_needs_them(agent):
    names, values = agent.action_names, torch.zeros(1, len(agent.action_names))
    wood, table, water, left = (
        names.index(e) for e in ("chop tree", "place crafting table", "drink water", "move left")
    )
    values[0, [wood, water, left]] = torch.tensor([0.55, 0.6, 0.5])
    counts = [[wood, wood, 50], [water, water, 50], [table, table, 50], [table, wood, 50]]
    core = SimpleNamespace(flag_actions=range(len(names)))  # each action has its own flag
    player = OrderFollower(core, lambda _: values, Prerequisites(counts))
    chosen = {
        order: player._without_detours({"orders": torch.eye(len(names))[[order]]}).argmax()
        for order in (table, water, names.index("sleep"))
    }
    assert list(chosen.values()) == [wood, water, left]


@pytest.mark.parametrize(("under_order", "chosen"), [([0.11, 0.1], 1), ([0.9, 0.3], 0)])
def test_the_agents_own_values_decide_where_an_order_hardly_does(under_order, chosen):
    def policy(inputs):  # its own values say that the first action is risky; the last is masked
        return torch.tensor([[*(under_order if inputs["orders"].any() else [2, 4]), -torch.inf]])

    player = OrderFollower(SimpleNamespace(flag_actions=range(3)), policy, Prerequisites())
    values = player.q_function({"orders": torch.eye(3)[[0]]})
    assert (values.argmax(), values[0, 2]) == (chosen, -torch.inf)
