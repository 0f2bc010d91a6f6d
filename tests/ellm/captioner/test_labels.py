"""Labelled frames: filming them, reading them, and judging captions by them."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ellm
from actors.captioners.compact import facts_in
from ellm.captioner.labels import LabelFile, Line
from ellm.captioner.rates import Payments, state_errors
from ellm.envs.crafter.frame_pairs import EVENTS, film
from ellm.envs.crafter.wordings import varied_state
from tests.helpers.fakes import FakeSimilarity
from tests.helpers.paintings import write_labels

PAIR = {"frame": "a.png", "next": "b.png", "transition": "öffne die Tür"}


@pytest.mark.parametrize("rules", ["paper", "stock"])
def test_footage_is_balanced_varied_and_shows_its_events(rules):
    pairs = list(film(176, 64, rules, 0, unseen=False))
    assert Counter(each.event for each in pairs) == dict.fromkeys(EVENTS, 4) | {"": 88}
    assert {each.night for each in pairs} == {True, False}
    assert len({each.transition for each in pairs}) > 2 * len(EVENTS)
    for each in pairs:
        assert each.frames.shape == (2, 64, 64, 3)
        assert bool(each.transition) == bool(each.event)
        assert not each.event or (each.frames[0] != each.frames[1]).any()
        assert each.world < 2**63


def test_footage_repeats_from_its_seed_and_unseen_worlds_are_apart():
    first, second = (list(film(44, 64, "paper", 3, unseen=True)) for _ in range(2))
    assert [e[1:] for e in first] == [e[1:] for e in second]
    assert np.array_equal([e.frames for e in first], [e.frames for e in second])
    assert min(each.world for each in first) >= 2**63


@given(st.integers(0, 2**32))
def test_a_reworded_state_has_the_same_facts(seed):
    plain = "You see a cow and water. You are facing grass. You have wood. You feel sleepy."
    assert len(facts_in(plain)) == 5
    assert facts_in(varied_state(plain, np.random.default_rng(seed))) == facts_in(plain)


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n  \n"]),
    st.sampled_from([str.lower, str.title, str.upper]),
)
def test_labels_read_alike_however_they_were_saved(tmp_path, encoding, newline, spelling):
    line = json.dumps({spelling(key): f" {PAIR[key]} " for key in PAIR}, ensure_ascii=False)
    (tmp_path / "labels.jsonl").write_bytes(newline.join([line, line]).encode(encoding))
    assert LabelFile.read(tmp_path).lines == 2 * [Line(**PAIR)]


def test_captions_that_look_alike_are_one_event():
    pasted = "o\N{COMBINING DIAERESIS}ffne\N{NO-BREAK SPACE}die  Tür"
    assert Line(**PAIR | {"transition": pasted}).goal == "öffne die Tür"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no labels"),
        ("\n[1]", "line 2: not a JSON object"),
        ('{"frame": "a.png",', "line 1: not JSON"),
        ('{"frame": "a", "frame": "b", "state": ""}', "frame is given twice"),
        ('{"frame": "a", "Frame": "b", "state": ""}', "given twice"),
        ('{"frame": "a"}', "neither a `transition` nor a `state`"),
        ('{"frame": "a", "transition": "eat"}', "`next` and `transition` go together"),
        ('{"frame": "a", "state": "", "event": "eat"}', "an `event` needs a `transition`"),
        ('{"frame": "a", "state": "", "caption": "x"}', "caption: unknown key; the keys are frame"),
        (json.dumps({"frame": "a", "state": "x" * 501}), "state: .* at most 500"),
        pytest.param("[" * 100_000, "nested too deeply", id="nested"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(tmp_path, text, cause):
    (tmp_path / "labels.jsonl").write_text(text)
    with pytest.raises(ellm.InputError, match=cause):
        ellm.train_captioner(tmp_path, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_newer_format_and_a_missing_image_are_named(tmp_path):
    data = LabelFile.read(write_labels(tmp_path, [PAIR]))
    with pytest.raises(ellm.InputError, match=r"cannot read the image a\.png"):
        data.frame_size()
    (tmp_path / "dataset.json").write_text('{"version": 2}')
    with pytest.raises(ellm.InputError, match="newer ellm-rl"):
        LabelFile.read(tmp_path)


def test_images_of_any_size_and_mode_become_alike(tmp_path):
    Image.new("L", (300, 200), 90).save(tmp_path / "a.png")
    Image.new("RGBA", (20, 20), (90, 90, 90, 255)).save(tmp_path / "b.png")
    data = LabelFile.read(write_labels(tmp_path, [PAIR]))
    clips = data.load(data.lines, data.frame_size()).clips
    assert np.array_equal(clips, np.full((1, 2, 144, 144, 3), 90))


@given(st.lists(st.integers(0, 30), min_size=2).filter(lambda worlds: len(set(worlds)) > 1))
def test_no_world_is_in_both_training_and_validation(tmp_path, worlds):
    data = LabelFile.read(write_labels(tmp_path, [PAIR | {"world": each} for each in worlds]))
    training, validation = ([line.world for line in side] for side in data.split())
    assert training
    assert validation
    assert not set(training) & set(validation)
    assert sorted(training + validation) == sorted(worlds)


def test_lines_may_name_their_own_split(tmp_path):
    lines = [PAIR | {"world": 1}, PAIR | {"world": 1, "split": "validation"}, PAIR]
    assert [len(each) for each in LabelFile.read(write_labels(tmp_path, lines)).split()] == [2, 1]


def test_errors_are_counted_by_what_would_be_paid():
    truths = ["eat", "eat", "eat", "dig", "", "", "", ""]
    captions = ["eat", "", "dig", "dig", "", "", "fly", "hum"]
    lines = [Line(**PAIR | {"transition": e}, night=n == 1) for n, e in enumerate(truths)]
    found = Payments(lines, captions, ["fly"], FakeSimilarity()).details(0.9)
    assert (found["false_negative_rate"], found["false_positive_rate"]) == (2 / 4, 2 / 8)
    assert found["night"] == {"pairs": 1, "false_negative_rate": 1, "false_positive_rate": 0}
    assert found["events"]["eat"]["false_negative_rate"] == pytest.approx(2 / 3)
    assert found["events"]["dig"]["false_positive_rate"] == pytest.approx(1 / 7)
    assert found["confusion"]["eat"] == pytest.approx({"eat": 1 / 3, "dig": 1 / 3})
    assert found["confusion"][""] == {"eat": 0, "dig": 0}


def test_the_threshold_falls_between_a_rewording_and_another_goal():
    class Table:
        def scores(self, captions, goals):
            near = {("munch", "eat"): 0.7, ("munch", "dig"): 0.5, ("dig", "dig"): 1}
            return np.array([[near.get((c, g), 0) for g in goals] for c in captions])

    lines = [Line(**PAIR | {"transition": each}) for each in ("eat", "dig")]
    threshold = Payments(lines, ["munch", "dig"], [], Table()).best_threshold()
    assert threshold == pytest.approx(0.6, abs=0.01)


def test_states_are_judged_by_their_facts():
    lines = [Line(frame="a", state=e) for e in ("You see a cow and water.", "You have wood.")]
    found = state_errors(lines, ["You see a cow.", "I have wood."])
    assert (found["precision"], found["recall"], found["exact_rate"]) == (1, 2 / 3, 0.5)
