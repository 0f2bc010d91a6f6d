import csv
import json
import shutil

import pytest

import ellm
from ellm.analysis.reports.groups import Group
from ellm.analysis.reports.labels import name_groups
from ellm.analysis.reports.sources import read_groups
from ellm.envs.crafter.names import ACHIEVEMENTS
from tests.ellm.envs.crafter.test_scoring import episode, published
from tests.helpers.servers import ROOT


def test_groups_are_named_by_what_sets_them_apart():
    overrides = [
        {},
        {"learner.lr": 0.1, "learner.width": 8, "steps": 9, "serial": True},
        {"method": "rnd", "steps": 5},
    ]
    groups = [Group("", ellm.load_settings(overrides=each)) for each in overrides]
    name_groups(groups)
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
