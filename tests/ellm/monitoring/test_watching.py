"""The status, and its page and terminal forms. `test_cluster` has them on a live run."""

import http.client
import io
import json
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from selenium.webdriver.support.wait import WebDriverWait

import ellm
from actors.observers.goal_counts import GoalCounts
from actors.observers.snapshots import RewardEvent, Snapshot
from actors.stopwatch import Stopwatch
from ellm.cli import main
from ellm.config.settings import DashboardSettings
from ellm.monitoring.goal_history import PERIODS, GoalHistory
from ellm.monitoring.server import serve_page
from ellm.monitoring.tracker import Tracker
from learner.report import Activity, Progress, Report
from llm_service.queries import Exchange
from llm_service.service import LLMStats
from tests.helpers.browser import assert_shows_no_life, text, until
from tests.helpers.processes import Command
from tests.helpers.runs import serial

MARKUP = "<img src=x onerror=alert(1)>\x1b[2J"
RUN = {"name": MARKUP, "method": "ellm", "seed": 0, "steps": 10_000, "model": "model"}


def report(progress, **activity):
    return Report(progress, Activity(**activity), False, 0.5, 0.25, {})


@pytest.fixture
def tracker():
    """Ten seconds into a run of two actors, whose LLM has restarted."""
    tracker = Tracker(RUN, actors=2, carried={"llm_queries": 100})
    tracker.announce("training")
    tracker.add_report(report(Progress(1000, 10, lookups=[900, 0, 100])), 5, [], [])
    tracker.status(now=0)
    Image.new("RGB", (9, 9)).save(png := io.BytesIO(), "PNG")
    latest = report(
        Progress(3000, 60, lookups=[2800, 80, 120]),
        actor_steps=Counter({1: 2000}),
        lags=[2, 4],
        learner_seconds=Counter(updates=9, replay=1),
        snapshot=Snapshot(MARKUP, [MARKUP], [RewardEvent("sleep", MARKUP, 1.0)], png.getvalue()),
    )
    found = {"count": 3, "grade": 0.5, "graded_by": "stand-in", "verdict": "goal", "paid": 2}
    found |= {"reward": 0.9, "exchanges": [{"question": MARKUP, "answer": "Yes"}]}
    latest.discoveries = [{"caption": MARKUP} | found]
    episodes = [{"achievement_wake_up": count, "achievement_eat_cow": 1} for count in (0, 2)]
    tracker.add_report(latest, 15, episodes, [(1000, 0.5), (3000, 1.5)])
    tracker.add_llm(LLMStats("first", queries=8, batches=1, latency_seconds=16))
    tracker.add_llm(LLMStats("second", queries=4, batches=2, latency_seconds=8, queue=7))
    return tracker


def test_rates_are_of_the_last_seconds_and_totals_outlast_restarts(tracker):
    status = tracker.status(now=10)
    expected = {
        "steps_per_second": 200,
        "actor_steps_per_second": {"1": 200, "2": 0},
        "updates_per_second": 5,
        "seconds_left": 35,
        "cache_hit_rate": 0.96,
        "cache_tiers": {"memo": 0.95, "cache": 0.04, "llm": 0.01},
        "llm_queries": 112,
        "llm_batch_size": 4,
        "llm_latency_seconds": 2,
        "llm_queue": 7,
        "policy_lag": 3,
        "learner_time": {"updates": 0.9, "replay": 0.1},
        "restarts": {"actors": 0, "learner": 0, "llm": 1, "reward": 0, "cache": 0},
        "achievements_per_episode": 1.5,
    }
    assert {key: status[key] for key in expected} == expected
    stuck = tracker.status(now=21)
    assert (stuck["steps_per_second"], stuck["seconds_left"], stuck["policy_lag"]) == (0, None, 3)


def test_the_stopwatch_gives_each_second_to_one_part(monkeypatch):
    monkeypatch.setattr("actors.stopwatch.time.perf_counter", iter([0, 1, 3, 7, 15, 31]).__next__)
    clock = Stopwatch(rest="rest")
    with clock("outer"), clock("inner"):
        pass
    assert clock.take() == {"rest": 17, "outer": 10, "inner": 4}


def test_the_page_follows_a_run_and_shows_text_as_text(tracker, browser):
    shown = [Tracker(RUN, 1, {}).status(now=0)]
    with serve_page(DashboardSettings(port=0), lambda: shown[-1]) as url:
        browser.get(url)
        until(browser, "state", "starting".__eq__)
        shown.append(tracker.status(now=10))
        until(browser, "state", "training".__eq__)
        assert [text(browser, each) for each in ("speed", "hits", "score")] == [
            "200",
            "96.00%",
            "1.5",
        ]
        for element in ("name", "caption", "goals", "rewards"):
            assert MARKUP in text(browser, element)
        assert text(browser, "achievements").split() == ["eat", "cow", "100%", "wake", "up", "50%"]
        assert text(browser, "discoveries").startswith(MARKUP[:20])
        assert text(browser, "discoveries").split()[-5:] == ["3", "~+0.50", "+0.90", "goal", "2"]
        assert len(browser.find_elements("css selector", "img[src], #curve polyline")) == 2
        loaded = browser.execute_script(
            "return performance.getEntriesByType('resource').map(e => e.name)"
        )
        assert all(each.startswith(url) for each in loaded)
        assert browser.get_log("browser") == []
    until(browser, "state", "silent".__eq__)
    assert_shows_no_life(browser)


def test_the_page_shows_goals_an_outage_and_the_end(tracker, browser):
    said = Exchange("Examples.", MARKUP, "chop tree")
    counts = GoalCounts(
        Counter({"chop tree": 70}), Counter({"chop tree": 3}), {"chop tree": [said]}
    )
    latest = report(Progress(4000), goals=counts)
    latest.actors_down = [2]
    tracker.add_report(latest, 20, [], [])
    with serve_page(DashboardSettings(port=0), lambda: tracker.status(20) | {"resume": "R"}) as url:
        browser.get(url)
        until(browser, "state", "recovering".__eq__)
        assert "actor 2" in text(browser, "notice")
        assert not browser.find_elements("css selector", ".well")
        assert text(browser, "history").split() == ["chop", "tree", "70", "3"]
        browser.find_element("css selector", "#history summary").click()
        assert f"Examples.{MARKUP} chop tree" in text(browser, "history")
        tracker.announce("stopped")
    WebDriverWait(browser, 60).until(lambda _: browser.get_log("browser"))  # the server has gone
    assert (text(browser, "state"), text(browser, "notice")[-11:]) == ("stopped", "To go on: R")
    assert "Examples." in text(browser, "history")


@given(st.lists(st.tuples(st.integers(1, 9000), st.sampled_from("ab")), min_size=1, max_size=30))
def test_a_goals_history_loses_no_count_and_stays_small(events):
    history, steps = GoalHistory(None), 0
    for more, goal in events:
        history = GoalHistory(json.loads(json.dumps(history.export())))
        history.add(steps := steps + more, GoalCounts(Counter({goal: more}), Counter(goal)))
    assert sum(sum(row["suggested"]) for row in history.rows()) == steps
    assert sum(sum(row["reached"]) for row in history.rows()) == len(events)
    assert all(len(row["reached"]) <= PERIODS for row in history.rows())


@pytest.mark.extended
def test_a_stopped_run_has_a_page_with_its_whole_past_and_a_folder_lists_its_runs(
    llm_server, tmp_path, capsys
):
    own = llm_server.settings | {"steps": 2000, "actors.envs": 2, "eval.episodes": 1}
    run = serial(tmp_path, "sweep/a", **own)
    before = ellm.status(run)
    shutil.copytree(run.path, other := tmp_path / "sweep" / "b")
    for name in ("summary.json", "status.json"):
        (other / name).unlink()
    ellm.resume(run, steps=3000, progress=False)
    with Command("watch", run.path, "--port", 0) as page:
        page.until(lambda: "http" in page.stdout)
        after = ellm.status(page.stdout.split()[2])
    assert (after["state"], after["curve"][:-1]) == ("finished", before["curve"])
    [sleep] = (row for row in after["goals"] if row["goal"] == "sleep")
    assert sum(sleep["suggested"]) == 3000
    assert sleep["exchanges"][0]["question"].endswith("Coach:")
    assert "sleep" in sleep["exchanges"][0]["answer"]
    assert main(["status", str(tmp_path / "sweep")]) == 0
    first, second, total = capsys.readouterr().out.splitlines()
    assert (first.split()[:3], second[0]) == (["a", "finished", "100%"], "b")
    assert total.startswith("1 of 2")


def test_text_on_the_page_stays_selected_while_other_text_changes(tracker, browser):
    counts = GoalCounts(Counter({"chop tree": 70, "sleep": 1}))
    tracker.add_report(report(Progress(4000), goals=counts), 20, [{"achievement_eat_cow": 1}], [])
    tracker.announce("failed", "the disk is full")
    status = tracker.status(20) | {"resume": "ellm resume run"}
    status["discoveries"] = [{"caption": "You sleep.", "count": 1, "paid": 0}]
    places = ["#notice code", "#notice p", "#name", "#caption", "#goals li", "#rewards span"]
    places += ["#history summary span", "#discoveries td", "#achievements span", "#system dt"]
    remember = """
        const nodes = arguments[0].map((each) => document.querySelector(each).firstChild);
        window.ranges = nodes.map((node) => {
            const range = new Range();
            range.selectNodeContents(node);
            return range;
        });
        getSelection().addRange(ranges[0]);
    """
    selected = "return [getSelection(), ...ranges].map(String)"
    with serve_page(DashboardSettings(port=0), lambda: status) as url:
        browser.get(url)
        until(browser, "state", "failed".__eq__)
        browser.execute_script(remember, places)
        before = browser.execute_script(selected)
        status["discoveries"][0]["count"] = 77
        until(browser, "discoveries", lambda rows: "77" in rows)
        assert browser.execute_script(selected) == before
    assert (before[0], all(before)) == ("ellm resume run", True)


def test_the_server_answers_for_its_own_name_and_files_alone(tracker):
    def get(path, host):
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status

    with serve_page(DashboardSettings(port=0), dict) as url:
        assert get("/", "localhost:1234") == 200
        assert get("/status.json", "elsewhere.invalid") == 403
        assert get("/../server.py", "127.0.0.1") == 404
        with serve_page(DashboardSettings(port=int(url.rpartition(":")[2])), dict) as second:
            assert second not in (None, url)


def test_the_terminal_form_from_a_page_and_from_a_folder(tracker, tmp_path, capsys):
    status = tracker.status(now=10)
    with serve_page(DashboardSettings(port=0), lambda: status) as url:
        assert main(["status", url]) == 0
    output = capsys.readouterr().out
    for part in ("200 steps/s", "96.000% hits", "updates 90%", "llm 1", "▃█ 1.5", "wake_up 50%"):
        assert part in output
    assert "\x1b" not in output
    assert main(["status", url]) == main(["status", str(tmp_path)]) == 2
    (tmp_path / "status.json").write_text(json.dumps(status | {"updated": 1.0}))
    assert ellm.status(tmp_path)["state"] == "silent"
    assert main(["status", str(tmp_path), "--watch"]) == 0
