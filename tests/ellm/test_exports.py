"""What `export` and `record` write is right for the env that it came from."""

import json

import gymnasium
import minari
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Discrete

import ellm
from ellm.agent import dataset
from tests.helpers.runs import serial

pytestmark = pytest.mark.xdist_group("exports")

SHORT = {"method": "rnd", "steps": 100, "eval.episodes": 1, "learner.width": 32, "actors.envs": 2}


class Line(gymnasium.Env):
    observation_space, action_space = Box(-99, 99, (1,)), Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.random(1, np.float32)
        return self.place, {}

    def step(self, action):
        assert action in self.action_space
        self.place = self.place + np.float32(action) + self.np_random.random(1, np.float32)
        return self.place, float(action), False, False, {}


class Walk(ellm.Environment):
    max_steps = 8

    def make(self):
        return Line()

    def caption_state(self, state):
        return "You stand on a line."

    def caption_transition(self, before, action, after):
        return f"step by {action}"


class Described(Walk):
    description = "You walk along a line."


@pytest.fixture(scope="module")
def walker(tmp_path_factory):
    own = {"env.name": f"{__name__}:Walk", "eval.epsilon": 0.5}
    return serial(tmp_path_factory.mktemp("walk"), "run", **SHORT, **own)


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    def record(run, out="data", **options):
        result = ellm.record_dataset(run, tmp_path / out, episodes=3, **options)
        monkeypatch.setenv("MINARI_DATASETS_PATH", result["folder"])
        assert result["dataset_id"] in minari.list_local_datasets()
        return minari.load_dataset(result["dataset_id"])

    return record


def seeds(data):
    return [each["seed"] for each in data.storage.get_episode_metadata(range(len(data)))]


def check_replay(run, data):
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        assert data.action_space == env.action_space
        for seed, episode in zip(seeds(data), data, strict=True):
            first, _ = env.reset(seed=seed)
            seen, rewards, *_ = zip(*map(env.step, episode.actions), strict=True)
            np.testing.assert_array_equal([first, *seen], episode.observations)
            np.testing.assert_allclose(rewards, episode.rewards)


def test_a_recording_has_the_envs_own_actions_and_replays_from_its_seeds(walker, recorded):
    check_replay(walker, data := recorded(walker))
    captions = [b"", *(b"step by %d" % action for action in data[0].actions)]
    assert list(data[0].infos["transition"]) == captions


@pytest.mark.parametrize("observation", ["symbols", "colour"])
def test_a_recording_of_crafter_replays(tmp_path, recorded, observation):
    run = serial(tmp_path, "run", **SHORT | {"method": "random", "env.observation": observation})
    check_replay(run, recorded(run))


def test_recording_again_gives_new_episodes_unless_a_seed_is_given(walker, recorded):
    new = [recorded(walker), recorded(walker), recorded(walker, "elsewhere")]
    assert len({seed for each in new for seed in seeds(each)}) == 9
    assert len({episode.observations.tobytes() for each in new for episode in each}) == 9
    one, other = (recorded(walker, overrides={"seed": 5}) for _ in range(2))
    np.testing.assert_equal(*([each.observations for each in data] for data in (one, other)))


def test_play_repeats_for_a_seed(walker):
    one, same, other = (
        ellm.play_agent(walker, episodes=6, overrides={"seed": seed}) for seed in (1, 1, 2)
    )
    assert one == same != other


@pytest.mark.parametrize("fails", [False, True])
def test_a_slow_recording_leaves_a_faster_one_whole(walker, tmp_path, monkeypatch, fails):
    faster, play = [], dataset.play_episode

    def overtaken(*arguments):
        monkeypatch.setattr(dataset, "play_episode", play)
        faster.append(ellm.record_dataset(walker, tmp_path, episodes=2)["dataset_id"])
        if fails:
            raise KeyboardInterrupt
        return play(*arguments)

    monkeypatch.setattr(dataset, "play_episode", overtaken)
    try:
        slower = {ellm.record_dataset(walker, tmp_path, episodes=1)["dataset_id"]: 1}
    except KeyboardInterrupt:
        slower = {}
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    found = {name: len(minari.load_dataset(name)) for name in minari.list_local_datasets()}
    assert found == {faster[0]: 2} | slower
    assert len(list((tmp_path / "ellm").glob("walk-*"))) == 2 - fails


def test_onnx_names_the_envs_own_actions(walker, tmp_path):
    (path := tmp_path / "agent.onnx").write_text("an earlier one")
    ellm.export_agent(walker, path, force=True)
    session = onnxruntime.InferenceSession(path)
    actions = json.loads(session.get_modelmeta().custom_metadata_map["ellm"])["actions"]
    places = np.linspace(-9, 9, 20, dtype=np.float32)[:, None]
    [values] = session.run(None, {"observations": places})
    with ellm.load_agent(walker) as agent:
        chosen = [agent.act(place, {}, epsilon=0) for place in places]
    assert (actions, [actions[each] for each in values.argmax(1)]) == ([-1, 0, 1], chosen)


@pytest.mark.extended
def test_a_bfloat16_cnn_exports(tmp_path):
    own = {"env.observation": "pixels", "learner.cnn_dtype": "bfloat16"}
    run = serial(tmp_path, "run", **SHORT, **own)
    ellm.export_agent(run, tmp_path / "agent.onnx")
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        _, values = agent.act(*env.reset(seed=0), q_values=True)
        frames = agent.players(1)[0].inputs()["observations"].numpy()
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    np.testing.assert_allclose(session.run(None, {"observations": frames})[0][0], values, atol=0.03)


def test_rnd_exports_on_an_env_with_a_description(tmp_path):
    run = serial(tmp_path, "run", **SHORT, **{"env.name": f"{__name__}:Described"})
    assert [*ellm.export_agent(run, tmp_path / "agent.onnx")["inputs"]] == ["observations"]


class Batched(Walk):
    make = ellm.Environment.make

    def make_vec(self, count):
        return gymnasium.vector.SyncVectorEnv([Line] * count)


def test_a_recording_of_a_vector_env_replays(tmp_path, recorded):
    run = serial(tmp_path, "run", **SHORT, **{"env.name": f"{__name__}:Batched"})
    check_replay(run, data := recorded(run))
    assert data.action_space == Line.action_space


@pytest.mark.parametrize("film", [ellm.evaluate, ellm.play_agent])
def test_a_video_replaces_a_file_with_force(walker, tmp_path, film):
    (path := tmp_path / "agent.gif").write_text("an earlier one")
    film(walker, video=path, force=True)
    assert (path.read_bytes()[:3], list(tmp_path.iterdir())) == (b"GIF", [path])
