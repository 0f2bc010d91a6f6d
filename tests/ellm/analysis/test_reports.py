import csv
import json
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ellm
from ellm.analysis.reports.estimates import curve, estimate, steps_to_reach
from ellm.analysis.reports.sources import Group, _name, read_groups
from ellm.envs.crafter.names import ACHIEVEMENTS
from tests.ellm.envs.crafter.test_scoring import episode, published
from tests.helpers.servers import ROOT


@given(st.lists(st.floats(-100, 100), min_size=2, max_size=8))
def test_an_interval_holds_the_mean_and_stays_within_the_seeds(values):
    mean, low, high = estimate(values)
    assert min(values) - 1e-9 <= low <= mean + 1e-9 <= high + 2e-9 <= max(values) + 3e-9
    assert estimate(values[::-1]) == (mean, low, high)


def test_an_interval_is_95_percent_and_one_seed_has_none():
    values = np.random.default_rng(0).normal(size=400)
    _, low, high = estimate(values)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert estimate([3, math.nan]).mean == 3
    assert math.isnan(estimate([3]).low)


def test_a_curve_weighs_seeds_alike_however_many_episodes_they_have():
    few, many = np.linspace(1, 99, 40), np.linspace(1, 99, 400)
    result = curve([(few, few > 50), (many, np.full(400, 3))], 100)
    assert result.steps.tolist() == [25, 75]
    assert [each.mean for each in result.estimates] == [1.5, 2]


def test_a_level_is_reached_by_a_hundred_episodes_and_not_by_a_lucky_one():
    ends = np.arange(1, 401) * 10
    assert steps_to_reach(5, ends, [22] + [0] * 199 + [10] * 200) == 2500
    assert math.isnan(steps_to_reach(5, ends[:99], [10] * 99))


def test_groups_are_named_by_what_sets_them_apart():
    overrides = [
        {},
        {"learner.lr": 0.1, "learner.width": 8, "steps": 9, "serial": True},
        {"method": "rnd", "steps": 5},
    ]
    groups = [Group("", ellm.load_settings(overrides=each)) for each in overrides]
    _name(groups)
    assert [group.label for group in groups] == ["ellm", "ellm learner.lr=0.1", "rnd"]


def test_a_report_of_outside_files_stands_alone_and_keeps_text_as_text(tmp_path, browser):
    hostile = "=1<img src=x onerror=document.title=1>$\\frac$"
    runs = [published(hostile, seed, wake_up=[1, seed, 1]) for seed in (0, 1)]
    (tmp_path / "scores.json").write_text(json.dumps(runs))
    for seed in (0, 1):
        (folder := tmp_path / "ppo" / str(seed)).mkdir(parents=True)
        (folder / "stats.jsonl").write_text(episode(**dict.fromkeys(ACHIEVEMENTS[seed:3], 1)))
    page = ellm.report(tmp_path / "scores.json", tmp_path / "ppo", out=tmp_path / "out")
    with (tmp_path / "out" / "scores.csv").open() as file:
        table = list(csv.DictReader(file))
    assert [(row["method"], row["seeds"]) for row in table] == [
        ("ppo", "2"),
        (f"'{hostile}", "2"),
        ("random", "1"),
    ]
    expected = ellm.score(tmp_path / "scores.json")["training_crafter_score"]
    assert float(table[1]["training_crafter_score_percent"]) == pytest.approx(expected, rel=1e-4)
    assert float(table[2]["training_crafter_score_percent"]) == pytest.approx(
        1.6, abs=0.3
    )  # Crafter's own

    browser.get(page.rename(tmp_path / "alone.html").as_uri())
    assert (browser.title, browser.get_log("browser")) == ("ELLM", [])
    assert hostile in browser.execute_script("return document.body.innerText")
    assert (
        browser.execute_script("return [...document.images].map(e => e.naturalWidth)") == [1400] * 3
    )


def test_a_report_overwrites_nothing_of_the_users(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(ellm.InputError, match="neither empty nor an earlier report"):
        ellm.report(tmp_path, out=tmp_path)
    with pytest.raises(ellm.InputError, match="holds no run"):
        ellm.report(tmp_path / "absent", out=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["index.html"]


def test_a_stored_score_is_reported_and_a_second_report_replaces_only_the_first(tmp_path):
    run, out = shutil.copytree(ROOT / "tests/stored/v1/run", tmp_path / "run"), tmp_path / "out"
    ellm.report(run, out=out)
    (out / "notes.csv").write_text("mine")
    page = ellm.report(run, out=out, title="Again")
    assert ("Again" in page.read_text(), (out / "notes.csv").read_text()) == (True, "mine")
    with (out / "scores.csv").open() as file:
        [row] = (each for each in csv.DictReader(file) if each["method"] != "random")
    stored = json.loads((run / "summary.json").read_text())["crafter_score"]
    assert float(row["evaluation_crafter_score_percent"]) == pytest.approx(stored, rel=1e-4)
    assert "crafter_score_percent" not in row

    page.write_text(page.read_text().replace("scores.csv", "notes.csv"))  # it had no such table
    (out / "scores.csv").write_text("mine")
    with pytest.raises(ellm.InputError, match=r"scores\.csv is no part of the earlier report"):
        ellm.report(run, out=out)
    assert (out / "scores.csv").read_text() == "mine"


def test_a_run_that_was_stopped_is_neither_pooled_nor_labelled_as_a_whole_one(tmp_path):
    own = {"method": "random", "serial": True, "env.name": "tests.helpers.toys:Cart"}
    own |= {"actors.envs": 4, "output.log_every": 128, "eval.episodes": 1, "steps": 400}
    for seed, callback in enumerate([None, None, lambda row: False]):
        ellm.pretrain(own, seed=seed, out=tmp_path / str(seed), callback=callback, progress=False)
    stopped = ellm.metrics(tmp_path / "2").steps.max()
    assert stopped < 400
    found = [(each.label, each.steps, len(each.seeds)) for each in read_groups([tmp_path])]
    assert found == [("random steps=400", 400, 2), (f"random steps={stopped}", stopped, 1)]
    assert [each.steps for each in read_groups([tmp_path / "2"])] == [stopped]


def test_recordings_from_elsewhere_are_pooled_only_if_they_are_as_long(tmp_path):
    line = json.dumps(json.loads(episode()) | {"length": 10}) + "\n"
    for seed, count in enumerate([40, 41, 10]):
        (folder := tmp_path / "ppo" / str(seed)).mkdir(parents=True)
        (folder / "stats.jsonl").write_text(line * count)
    found = [(each.label, each.steps, len(each.seeds)) for each in read_groups([tmp_path])]
    assert found[:-1] == [("ppo steps=400", 400, 2), ("ppo steps=100", 100, 1)]
