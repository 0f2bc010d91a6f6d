"""A real sweep, stopped and resumed, and all that can be done with its runs."""

import csv
import json
import os
import shutil
import signal
from types import SimpleNamespace

import av
import pytest
from PIL import Image

import ellm
from ellm.cli import main
from ellm.monitoring.wandb_log import WandbLog
from tests.helpers.processes import Command, survivors
from tests.helpers.runs import check_logs, download, rows, saved_steps, serial, summary

pytestmark = pytest.mark.xdist_group("experiments")

GRID = {
    "preset": "smoke",
    "settings": {"steps": 6000, "eval.episodes": 4, "output.trace_every": 500},
    "methods": ["oracle", "noveld"],
    "transfer": {
        "tasks": ["attack_cow"],
        "settings": {"steps": 1500},
        "arms": {
            "guided": {"from": "noveld", "mode": "guided"},
            "tuned": {"from": "oracle", "mode": "finetune"},
        },
    },
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    download()
    root = tmp_path_factory.mktemp("sweep")
    (root / "grid.yaml").write_text(json.dumps(GRID))
    arguments = ["sweep", root / "grid.yaml", "--out", root / "runs", "--parallel", "1"]
    with Command(*arguments) as first:
        episodes = root / "runs/noveld/seed-0/stats.jsonl"
        first.until(lambda: episodes.exists() and episodes.stat().st_size)  # it has taken steps
        os.killpg(first.process.pid, signal.SIGINT)
        first.finish(1)
        assert survivors(first.family) == []
    finished = summary(root / "runs/oracle/seed-0")
    saved = saved_steps(root / "runs/noveld/seed-0")
    return root / "runs", first, finished, saved, Command(*arguments).finish()


@pytest.fixture
def oracle(swept):
    return swept[0] / "oracle" / "seed-0"


def test_a_sweep_stops_with_checkpoints_and_goes_on_where_it_was(swept, oracle):
    root, first, finished, saved, second = swept
    assert "runs are unfinished" in first.stderr
    assert "Traceback" not in first.stderr
    assert saved > 0
    assert summary(oracle) == finished
    assert first.outside_addresses == second.outside_addresses == []
    runs = ellm.sweep(GRID, out=root)
    assert [run.summary["steps"] for run in runs] == [6000, 6000, 1500, 1500]
    for run in runs:
        check_logs(run.path)
    with pytest.raises(ellm.InputError, match=r"another run \(it differs in steps"):
        ellm.sweep(GRID, out=root, steps=7000)


@pytest.mark.extended
@pytest.mark.parametrize("actors", [1, 2], ids=["processes", "ray"])
def test_a_sweeps_runs_have_the_users_home(tmp_path, actors):
    (tmp_path / "homely.py").write_text(
        "import os, pathlib\n"
        "def keep(goal, caption):\n"
        f"    pathlib.Path({str(tmp_path)!r}, 'seen').write_text(os.environ['HOME'])\n"
        "    return True\n"
    )
    settings = {"steps": 200, "eval.episodes": 1, "goals.filter": "homely:keep"}
    # One run that needs Ray takes the serial one there too.
    variants = {
        "serial": {"method": "oracle"},
        "other": {"method": "random", "actors.count": actors},
    }
    grid = {"preset": "smoke", "variants": variants, "settings": settings}
    (tmp_path / "grid.yaml").write_text(json.dumps(grid))
    swept = Command("sweep", "grid.yaml", "--out", "runs", cwd=tmp_path).finish()
    assert (tmp_path / "seen").read_text() == os.environ["HOME"]
    assert swept.outside_addresses == []


@pytest.mark.parametrize("mode", ["guided", "instructed"])
def test_a_downstream_run_needs_its_source_no_more(oracle, tmp_path, capsys, mode):
    shutil.copytree(oracle, source := tmp_path / "source")
    arguments = ["--task", "Game-Score", "--mode", mode, "--steps", "1200", "--set", "serial=true"]
    assert main(["transfer", str(source), *arguments, "--out", str(tmp_path / "run")]) == 0
    assert "the game's reward" in capsys.readouterr().out
    shutil.rmtree(source)
    run = ellm.resume(tmp_path / "run", steps=1500, progress=False)
    assert ellm.evaluate(run)["game_reward"] == run.summary["game_reward"]
    assert run.summary["llm_queries"] == 0


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"task": "fly"}, "there is no 'fly'; choose from place_crafting"),
        ({"mode": "finetune", "overrides": {"learner.width": 8}}, "learner.width: is fixed"),
        ({"overrides": {"env.observation": "pixels"}}, "env.observation: is fixed"),
        ({"overrides": {"env.success": "loose"}}, "env.success: is fixed"),
    ],
)
def test_a_transfer_that_cannot_work_is_refused(oracle, tmp_path, arguments, problem):
    with pytest.raises(ellm.InputError, match=problem):
        ellm.transfer(oracle, out=tmp_path / "run", **{"task": "gardening"} | arguments)
    assert not (tmp_path / "run").exists()


def test_the_oracles_goals_are_good_and_another_llms_are_judged_on_the_same_play(
    oracle, llm_server, tmp_path
):
    own = ellm.goal_quality(oracle)
    assert own["suggested"]["percent"]["good"] == 100
    assert "collect_diamond" in own["never_suggested"]
    assert own["missed_within_reach"] == []
    given = llm_server.settings | {"cache.dir": tmp_path, "goals.deny": "sleep, chop tree"}
    other = ellm.goal_quality(oracle, states=20, overrides=given)
    commonest = other["suggested"]["commonest"]
    assert list(commonest["good"]) == ["chop grass"]
    assert any(goal.startswith("visit") for goal in commonest["impossible"])
    assert {"wake_up", "collect_wood"} <= set(other["never_suggested"])
    assert (other["states"], other["rewarded"]) == (20, None)
    assert ellm.goal_quality(oracle, overrides={"eval.epsilon": 1}) != own
    assert json.loads((oracle / "quality.json").read_text()) == own
    assert any(row["reward"] for row in rows(oracle / "trace.jsonl"))


@pytest.mark.extended
def test_a_video_has_a_frame_for_each_step(oracle, tmp_path):
    for name in ("play.mp4", "play.gif"):
        ellm.evaluate(oracle, episodes=1, video=tmp_path / name)
    with av.open(tmp_path / "play.mp4") as video, Image.open(tmp_path / "play.gif") as gif:
        assert len(list(video.decode())) == gif.n_frames > 20
    for bad, problem in {"play.txt": "ends in", "absent/play.mp4": "folder"}.items():
        with pytest.raises(ellm.InputError, match=problem):
            ellm.evaluate(oracle, video=tmp_path / bad)


@pytest.mark.extended
def test_the_report_fits_a_phone_and_follows_dark_mode(oracle, tmp_path, browser):
    shutil.copytree(oracle, run := tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    config["output"]["label"] = "a_label_without_any_space" * 4
    (run / "config.json").write_text(json.dumps(config))
    size = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    browser.get(ellm.report(run, out=tmp_path / "report").as_uri())
    edges = "return [...document.querySelectorAll('*')].map(e => e.getBoundingClientRect().right)"
    assert max(browser.execute_script(edges)) <= 360
    body = browser.find_element("tag name", "body")
    assert body.value_of_css_property("background-color") == "rgba(17, 20, 23, 1)"


def test_the_report_has_every_figure_and_the_runs_own_results(swept, oracle, tmp_path):
    page = ellm.report(swept[0], oracle, out=tmp_path)
    for name in ("learning-curves", "scores", "achievements", "downstream", "downstream-curves"):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert Image.open(tmp_path / f"{name}.png").width == 1400
    assert page.read_text().count("<picture>") == 5
    with (tmp_path / "scores.csv").open() as scores, (tmp_path / "downstream.csv").open() as tasks:
        scores = {row["method"]: row for row in csv.DictReader(scores)}
        assert [row["method"] for row in csv.DictReader(tasks)] == ["guided", "tuned", "random"]
    assert float(scores["random"]["achievements_per_episode"]) == pytest.approx(0.59, abs=0.1)
    assert scores["oracle"]["seeds"] == "1"
    for key, value in {
        "achievements_per_episode": summary(oracle)["achievements_per_episode"],
        "training_crafter_score_percent": ellm.score(oracle)["training_crafter_score"],
    }.items():
        assert float(scores["oracle"][key]) == pytest.approx(value, rel=1e-4)


def test_a_threshold_is_shown_on_the_real_encoder(capsys):
    result = ellm.inspect_threshold(["chop the tree"], overrides={"reward.threshold": 0.85})
    [goal], ladder = result["goals"], result["thresholds"]
    assert (goal["caption"], goal["accepted"]) == ("chop tree", True)
    assert goal["similarity"] == pytest.approx(0.909, abs=0.002)
    assert [row["other_deeds_accepted"] > 0 for row in ladder] == [True] * 6 + [False]
    assert main(["threshold", "chop the tree"]) == 0
    assert "0.909  rejected  'chop the tree' for 'chop tree'" in capsys.readouterr().out


def test_weights_and_biases_gets_the_metrics_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    url = "redis://:hunter2@127.0.0.1:1"
    monkeypatch.setattr("sys.argv", ["ellm", url])
    run = serial(
        tmp_path, "run", method="random", **{"output.wandb_project": "p", "cache.url": url}
    )
    [log] = run.path.rglob("*.wandb")
    assert b"reward_per_step" in log.read_bytes()
    assert b"evaluation_crafter_score" in log.read_bytes()
    assert not any(
        b"hunter2" in path.read_bytes() for path in run.path.rglob("*") if path.is_file()
    )


def test_a_failure_of_weights_and_biases_does_not_end_a_run(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(WandbLog, "_start", lambda *_: SimpleNamespace(log=lambda _: 1 / 0))
    run = serial(tmp_path, "run", method="random", **{"output.wandb_project": "p"})
    assert run.summary["steps"] == 3000
    assert caplog.text.count("Going on without Weights & Biases") == 1


@pytest.mark.parametrize(
    ("name", "problem"),
    [("absent:keep", "cannot import"), ("os:getcwd", "function of `goal`"), ("keep", "module:")],
)
def test_a_bad_filter_is_refused_at_the_start(tmp_path, name, problem):
    with pytest.raises(ellm.InputError, match=f"goals.filter: .*{problem}"):
        serial(tmp_path, "run", method="oracle", **{"goals.filter": name})
