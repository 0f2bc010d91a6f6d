"""Learned captioners: training, storing and serving them, and pretraining by their captions."""

import asyncio
import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import transformers
from safetensors.numpy import load_file

import ellm
from actors.captioners.captioned import CaptionerAccess, LearnedCaptions
from actors.captioners.clipcap import ImageEncoder
from actors.captioners.service import Batcher
from actors.envs.registry import create_envs
from actors.envs.settings import EnvSettings
from ellm.captioner.labels import LabelFile
from ellm.captioner.options import DINO, TrainingOptions
from ellm.captioner.training import labels_to_learn, train
from ellm.cli import main
from tests.helpers.loops import EVERYONE, always, rollout
from tests.helpers.paintings import paint, write_labels
from tests.helpers.processes import Command, assignments, survivors
from tests.helpers.runs import check_logs, rows, serial, summary

pytestmark = pytest.mark.xdist_group("captioners")

DECODER = "distilbert/distilgpt2"


@pytest.fixture(scope="module")
def paintings(tmp_path_factory):
    root = tmp_path_factory.mktemp("paintings")
    return paint(root / "seen", 90), paint(root / "unseen", 18, seed=1)


@pytest.fixture(scope="module")
def painter(paintings):
    model = paintings[0].with_name("model")
    ellm.train_captioner(paintings[0], model, epochs=40, progress=False)
    return model


@pytest.fixture(scope="module")
def crafter_model(tmp_path_factory):
    data, model = (tmp_path_factory.mktemp(name) for name in ("frames", "model"))
    assert main(["captioner", "collect", "--pairs", "0.3k", "--out", str(data)]) == 0
    assert main(["captioner", "train", str(data), "--out", str(model)]) == 0
    return model


class Parrot:
    """Says one thing, and keeps what it was shown."""

    def __init__(self, text):
        self.text, self.shown = text, []

    def caption(self, kind, clips):
        self.shown.append(clips)
        return [self.text] * len(clips)


def test_the_compact_model_learns_a_users_frames(painter, paintings):
    result = ellm.evaluate_captioner(painter, data=paintings[1])
    assert (result["false_negative_rate"], result["false_positive_rate"]) == (0, 0)
    assert result["state"]["exact_rate"] == 1
    assert not result["synthetic"]
    assert {path.suffix for path in painter.iterdir()} == {".json", ".safetensors"}
    with pytest.raises(ellm.InputError, match="--data"):
        ellm.evaluate_captioner(painter)


def test_training_repeats_from_its_seed_and_overwrites_nothing(paintings, tmp_path):
    for name, seed in {"a": 0, "b": 0, "c": 1}.items():
        ellm.train_captioner(paintings[0], tmp_path / name, epochs=1, only="state", seed=seed)
    a, b, c = ((tmp_path / name / "weights.safetensors").read_bytes() for name in "abc")
    assert a == b != c
    with pytest.raises(ellm.InputError, match="not an empty folder"):
        ellm.train_captioner(paintings[0], tmp_path / "a")
    with pytest.raises(ellm.InputError, match="has no transition captioner"):
        serial(tmp_path, "run", method="oracle", **{"captioner.model": tmp_path / "a"})


def test_a_sample_too_small_for_a_kind_is_refused_before_training(paintings, tmp_path):
    labels = LabelFile.read(paintings[0])
    lines = [
        e.model_copy(update={"state": None}) if n % 9 else e for n, e in enumerate(labels.lines)
    ]
    options = TrainingOptions(max_labels=2)
    with pytest.raises(ellm.InputError, match=r"too few state labels.*max_labels=2"):
        train(replace(labels, lines=lines), tmp_path, options, progress=False)


def test_an_event_is_learned_in_its_commonest_wording_and_a_state_without_it(tmp_path):
    said = ["you cut down tree", "chop tree", "chop tree"]
    lines = [{"transition": each, "event": "chop tree"} for each in said]
    lines += [{"transition": "open door"}, {"transition": ""}]
    frames = {"frame": "0.png", "next": "1.png", "state": "You see a cow."}
    read = LabelFile.read(write_labels(tmp_path, [frames | each for each in lines])).lines
    learned = [each.caption for each in labels_to_learn("transition", read)]
    assert learned == ["chop tree"] * 3 + ["open door", ""]
    assert set(labels_to_learn("state", read)) == {("You see a cow.", "")}


def test_free_text_states_are_left_to_clipcap(tmp_path):
    lines = [{"frame": f"{number}.png", "state": "A quiet meadow."} for number in range(9)]
    with pytest.raises(ellm.InputError, match="for free text, use clipcap"):
        ellm.train_captioner(write_labels(tmp_path, lines), tmp_path / "model")


@pytest.mark.extended
def test_clipcap_learns_between_real_frozen_models(paintings, tmp_path):
    options = {"encoder": DINO, "decoder": DECODER, "patches": 2, "only": "transition"}
    ellm.train_captioner(
        paintings[0], tmp_path, architecture="clipcap", max_labels=32, epochs=15, **options
    )
    result = ellm.evaluate_captioner(tmp_path, data=paintings[1])
    said = {event: row["commonest_caption"] for event, row in result["events"].items()}
    assert said == {"paint it red": "paint it red", "paint it blue": "paint it blue"}
    names = load_file(tmp_path / "weights.safetensors")
    assert all(name.startswith("transition.prefix.") for name in names)


def test_clipcap_takes_the_vision_half_of_clip(paintings, tmp_path):
    tiny = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    tiny["num_hidden_layers"] = 2
    config = transformers.CLIPConfig(text_config=tiny, vision_config=tiny)
    transformers.CLIPModel(config).save_pretrained(tmp_path / "clip")
    options = {"encoder": str(tmp_path / "clip"), "decoder": DECODER, "patches": 3, "layers": 1}
    options |= {"max_updates": 1}
    model = tmp_path / "model"
    ellm.train_captioner(paintings[0], model, architecture="clipcap", max_labels=4, **options)
    weights = load_file(model / "weights.safetensors")
    assert weights["state.prefix.0.weight"].shape[1] == 16
    assert weights["transition.prefix.0.weight"].shape[1] == 2 * 16
    frames = np.arange(48, dtype=np.uint8).reshape(1, 4, 4, 3)
    whole, first, beyond = (
        ImageEncoder(options["encoder"], None, "float32", e)(frames, 3) for e in (None, 1, 9)
    )
    assert whole.equal(beyond)
    assert not whole.equal(first)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("weights.safetensors", "torn", "cannot load the captioner"),
        ("captioner.json", '{"version": 2}', "newer ellm-rl"),
        ("captioner.json", '{"version": 1}', "architecture: Field required"),
    ],
)
def test_a_damaged_model_is_refused(painter, paintings, tmp_path, name, content, cause):
    (shutil.copytree(painter, tmp_path / "model") / name).write_text(content)
    with pytest.raises(ellm.InputError, match=cause):
        ellm.evaluate_captioner(tmp_path / "model", data=paintings[1])


def test_the_report_has_errors_and_confusion_on_unseen_worlds(crafter_model, tmp_path, capsys):
    with pytest.raises(ellm.InputError, match="has not been evaluated"):
        ellm.report(crafter_model, out=tmp_path)
    assert main(["captioner", "eval", str(crafter_model), "--pairs", "88"]) == 0
    assert "(by night)" in capsys.readouterr().out
    assert "Synthetic labels." in ellm.report(crafter_model, out=tmp_path).read_text()
    with (tmp_path / "captioner-confusion.csv").open() as file:
        goals, *events = csv.reader(file)
    assert [row[0].replace(" ", "_") for row in events] == [*goals[1:], "(nothing)"]
    assert len(events) == 23
    assert (tmp_path / "captioner-confusion.pdf").is_file()


def test_requests_that_wait_together_share_a_batch():
    batches = []

    class Echo:
        def caption(self, kind, clips):
            batches.append((kind, len(clips)))
            return [f"{kind} {each}" for each in clips]

    async def ask():
        batcher = Batcher(Echo())
        requests = [("state", [1, 2]), ("transition", [3]), ("state", [4])]
        return await asyncio.gather(*(batcher.caption(k, np.array(e)) for k, e in requests))

    assert asyncio.run(ask()) == [["state 1", "state 2"], ["transition 3"], ["state 4"]]
    assert batches == [("state", 3), ("transition", 1)]


@pytest.mark.parametrize("success", ["loose", "strict"])
def test_the_captioner_alone_decides_what_is_paid(success):
    def paid(action, said):
        access = None if said is None else CaptionerAccess(Parrot(said), ("transition",), 64)
        env = EnvSettings(success=success)
        loop = rollout(q=always(action), captioner=access, env=env).loop
        return sum(loop.step(EVERYONE).rewards.sum() for _ in range(30))

    assert paid("chop grass", None) > 0
    assert paid("chop grass", "") == 0
    assert paid("do nothing", "mine diamond") == pytest.approx(len(EVERYONE), abs=1e-3)


def test_a_captioner_is_shown_the_frames_round_each_step_and_nothing_else():
    parrot, plain = Parrot("You see a cow."), create_envs(EnvSettings(), 8)
    envs = LearnedCaptions(plain, CaptionerAccess(parrot, ("transition", "state"), 64))
    envs.reset(EVERYONE, EVERYONE.astype(np.uint64))
    some = EVERYONE[2:5]
    before = plain.pictures(some, 64)
    envs.step(some, np.array([1, 2, 3]))
    assert envs.captions_for_llm(some) == envs.captions_for_policy(some) == 3 * [parrot.text]
    pairs, states = parrot.shown
    assert np.array_equal(pairs, np.stack([before, plain.pictures(some, 64)], 1))
    assert np.array_equal(states, pairs[:, 1:])


@pytest.mark.extended
def test_actors_share_a_captioner_that_may_die_and_move_but_not_change(crafter_model, tmp_path):
    model, run = shutil.copytree(crafter_model, tmp_path / "model"), tmp_path / "run"
    settings = {"method": "oracle", "captioner.model": model, "captioner.use": "both"}
    settings |= {"policy.state_caption": True, "actors.count": 2, "actors.cpus": 0.5}
    settings |= {"steps": 4000, "eval.episodes": 2, "output.log_every": 500}
    with Command("pretrain", "--preset", "smoke", "--out", run, *assignments(settings)) as command:
        command.until(lambda: (run / "metrics.jsonl").exists() and rows(run / "metrics.jsonl"))
        (actor,) = command.descendants("CaptionerActor")
        actor.kill()
        command.finish()
        assert survivors(command.family) == command.outside_addresses == []
    check_logs(run)
    description = json.loads((model / "captioner.json").read_text())
    stored = json.loads((run / "config.json").read_text())["captioner"]
    assert stored["threshold"] == description["threshold"]

    moved = {"serial": True, "captioner.model": model.rename(tmp_path / "moved")}
    ellm.resume(run, steps=4500, overrides=moved, progress=False)
    assert summary(run)["steps"] == 4500
    with (tmp_path / "moved/weights.safetensors").open("ab") as file:
        file.write(b" ")
    with pytest.raises(ellm.InputError, match="not the captioner that this run began with"):
        ellm.resume(run, steps=5000, overrides=moved, progress=False)


def test_an_environment_without_pictures_is_refused(painter, tmp_path):
    settings = {
        "env.name": "tests.helpers.toys:Cart",
        "goals.strategy": "open",
        "captioner.model": painter,
    }
    with pytest.raises(ellm.InputError, match=r"captioner\.model needs an env that renders"):
        serial(tmp_path, "run", **settings)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"captioner.threshold": 0.5}, r"needs captioner\.model"),
        ({"captioner.model": "m", "reward.threshold": 0.5}, r"set captioner\.threshold"),
        ({"captioner.model": "nowhere"}, "not a captioner's folder"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(tmp_path, overrides, cause):
    with pytest.raises(ellm.InputError, match=cause):
        serial(tmp_path, "run", method="oracle", **overrides)
    assert not (tmp_path / "run").exists()
