"""Games whose observation is text, and whose actions are a changing list of commands."""

import json
import re
import zlib

import minari
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.commands import mark_goals, stacked, state_row, word_numbers
from actors.fragment import Kind, Rows
from actors.policy.command_inputs import command_inputs
from learner.checkpoint import load_checkpoint
from learner.dqn.commands import shared_words, shared_words_by_comparing
from learner.dqn.network import NetworkSpec
from learner.replay.buffer import Replay
from learner.replay.changes import apply_changes, changes_since
from tests.ellm.wrapper.worlds import services
from tests.helpers.fields import Adventure

pytestmark = pytest.mark.xdist_group("text games")
PHRASES = st.lists(st.sampled_from(["the", "red", "key", "é", "box"]), min_size=1, max_size=6).map(
    " ".join
)
STATES = st.lists(
    st.tuples(
        st.lists(PHRASES, max_size=4, unique=True), st.lists(PHRASES, min_size=1, max_size=5)
    ),
    min_size=1,
    max_size=4,
)


def rows_of(states):
    return stacked([state_row("\n".join(lines), commands) for lines, commands in states])


def lines_in(tensor):
    return [[word for word in line if word] for line in tensor.tolist() if any(line)]


@given(STATES)
def test_a_row_gives_back_its_sentences_and_commands(states):
    rows = rows_of(states)
    for row, (_, commands) in zip(rows, states, strict=True):
        mark_goals(row, [len(commands) - 1])
    inputs = command_inputs(rows)
    for at, (lines, commands) in enumerate(states):
        assert lines_in(inputs["observations"][at]) == list(map(word_numbers, lines))
        assert lines_in(inputs["commands"][at]) == list(map(word_numbers, commands))
        assert inputs["action_mask"][at].sum() == len(commands)
        assert inputs["goal_commands"][at].nonzero().tolist() == [[len(commands) - 1]]
    words = inputs["observations"], inputs["commands"]
    assert torch.allclose(shared_words(*words), shared_words_by_comparing(*words))


@pytest.fixture(scope="module")
def network():
    return NetworkSpec(1024, width=16, text_width=8, commands=True).build()


@given(states=STATES)
def test_a_commands_value_depends_neither_on_its_place_nor_on_the_batch(network, states):
    together = network.allowed_values(command_inputs(rows_of(states)))
    for values, (lines, commands) in zip(together, states, strict=True):
        [alone] = network(command_inputs(rows_of([(lines, commands[::-1])])))
        assert torch.allclose(values[: len(commands)], alone.flip(0), atol=1e-4)
        assert values[len(commands) :].isneginf().all()


@given(st.lists(st.integers(1, 40), min_size=1, max_size=12))
def test_the_replay_and_its_copy_keep_rows_of_any_length(lengths):
    replay, copy, none = Replay(5, 1, 0.9, 0), {}, np.zeros((1, 0), int)
    for length in lengths:
        row, inserted = np.full((1, length), length, np.uint16), replay.inserted
        replay.add(
            0, Rows(np.zeros(1, int), row, none, none, *np.zeros((2, 1)), np.full(1, Kind.TERMINAL))
        )
        copy = apply_changes(copy, changes_since(replay.export(), inserted))
    kept = replay.export()["observations"]
    assert sorted((kept > 0).sum(1)) == sorted(kept[:, 0]) == sorted(lengths[-5:])
    assert np.array_equal(copy["observations"], kept)


def train(folder, steps, **changes):
    overrides = {"serial": True, "learner.samples_per_insert": 8, "learner.width": 32} | changes
    return ellm.pretrain(env=Adventure, steps=steps, overrides=overrides, out=folder / "run")


def test_it_picks_among_commands_never_seen_and_keeps_none_of_their_texts(tmp_path):
    run = train(
        tmp_path,
        4000,
        **{"method": "game", "env.options.endless": True, "learner.replay_size": 2048},
    )
    assert run.summary["game_reward"] > 3.8  # of 4; random play has 0.7
    sizes = []
    for steps in (4000, 6000):
        ellm.resume(run.path, steps=steps)
        checkpoint = load_checkpoint(run.path / "checkpoints")
        assert checkpoint.state["texts"] == []
        sizes.append(
            sum(each.nbytes for file in checkpoint.arrays.values() for each in file.values())
        )
    assert sizes[0] == sizes[1]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adventure")
    return train(folder, 4000, **services(folder))


def test_the_llms_goals_are_paid_shown_to_the_policy_and_explored(run):
    rows = ellm.discoveries(run.path)["captions"]
    met = {each["caption"]: each["count"] for each in rows if each["count"]}
    goals = {each["caption"] for each in rows if each["count"] and each["verdict"] == "goal"}
    assert goals == {each for each in met if "clean" in each}
    assert met["You clean the cup."] > 3 * met["You break the cup."]
    with ellm.load_agent(run.path) as agent, agent.make_env() as env:
        observation, info = env.reset(seed=0)
        assert agent.act(observation, info).startswith("clean")
        marks = agent.players(1)[0].inputs()["goal_commands"][0].tolist()
        assert marks == [each.startswith("clean") for each in info["admissible_commands"]]
        agent.reset()
        explored = [agent.act([observation] * 200, [info] * 200, epsilon=1)]
        assert np.mean([each.startswith("clean") for each in explored[0]]) > 0.58


def test_it_follows_an_order_and_is_filmed(run, tmp_path):
    order, film = "You clean the pan.", tmp_path / "play.gif"
    result = ellm.play_agent(run.path, goals=order, episodes=10, video=film)
    assert result["goals"][0]["success_rate"] == 1
    assert np.mean([each["steps"] for each in result["episodes"]]) < 2
    assert film.stat().st_size


def test_until_an_order_can_be_obeyed_it_sees_and_acts_as_in_training(run):
    state = "The cup is dirty.", {"admissible_commands": ["break the cup", "clean the cup"]}
    with ellm.load_agent(run.path) as agent:
        usual, values = agent.act(*state, q_values=True)
        agent.reset()
        ordered, same = agent.act(*state, goals="You clean the pan.", q_values=True)
        assert (ordered, same.tolist()) == (usual, values.tolist())
        with pytest.raises(ellm.InputError, match="admissible_commands"):
            agent.act("The cup is dirty.")


def test_a_recording_has_the_texts_and_the_commands(run, tmp_path, monkeypatch):
    name = ellm.record_dataset(run.path, tmp_path, episodes=2)["dataset_id"]
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episode = minari.load_dataset(name)[1]
    assert re.fullmatch(r"The \w+ is dirty.", episode.observations[0])
    offered = map(json.loads, episode.infos["commands"])
    assert [e in commands for e, commands in zip(episode.actions, offered, strict=False)] == [
        True
    ] * 4


def test_the_export_values_commands_as_the_agent_does(run, tmp_path):
    ellm.export_agent(run.path, tmp_path / "agent.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    with ellm.load_agent(run.path) as agent, agent.make_env() as env:
        for seed in range(4):
            agent.reset()
            _, values = agent.act(*env.reset(seed=seed), q_values=True)
            inputs = {name: each.numpy() for name, each in agent.players(1)[0].inputs().items()}
            assert session.run(None, inputs)[0][0] == pytest.approx(values, abs=1e-4)
    assert inputs["observations"][0, 0, 0] == 4 + zlib.crc32(b"the") % 8188


def test_a_bonus_and_a_downstream_run_work_on_text(run, tmp_path):
    assert train(tmp_path, 600, method="noveld").summary["episodes"] == 100
    guided = ellm.transfer(
        run.path,
        task="game_score",
        mode="instructed",
        steps=600,
        overrides={"serial": True},
        out=tmp_path / "next",
    )
    assert guided.summary["episodes"] == 100


class Mute(Adventure):
    def commands(self, state):
        return []


class Numbered(Adventure):
    def commands(self, state):
        return range(3)


class Flooding(Adventure):
    def commands(self, state):
        return ["wait"] * 2000


@pytest.mark.parametrize(
    ("env", "overrides", "message"),
    [
        (Mute, {}, "no action to take"),
        (Numbered, {}, "a list of texts"),
        (Flooding, {}, "the limit is 1,024"),
        (Adventure, {"learner.orders": 4}, "not for text games"),
        (Adventure, {"method": "apt"}, "not for text games"),
        (Adventure, {"env.observation": "pixels"}, "does not apply to a text game"),
    ],
)
def test_mistakes_are_named(env, overrides, message):
    with pytest.raises(ellm.InputError, match=message):
        ellm.check_environment(env=env, overrides=overrides)
