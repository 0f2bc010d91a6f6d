"""A run that is held up, or has ended, says so and why: on the page, in its status and its line."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray.exceptions import RayTaskError

import ellm
from ellm.config.settings import DashboardSettings
from ellm.monitoring.progress_line import ProgressLine
from ellm.monitoring.reasons import public_line, reason_of
from ellm.monitoring.server import serve_page
from ellm.monitoring.states import this_process
from ellm.monitoring.terminal import render
from ellm.monitoring.tracker import Tracker
from ellm_common.signals import Terminated
from learner.report import Activity, Progress, Report
from llm_service.service import LLMStats
from tests.helpers.browser import assert_shows_no_life, text, until
from tests.helpers.servers import ROOT

KEY = "sk-of-the-test"
RUN = {"name": "run", "method": "ellm", "seed": 0, "steps": 10_000}


def take_steps(tracker, steps):
    activity = Activity(actor_steps=Counter({1: 1000}))
    tracker.add_report(Report(Progress(steps), activity, False, 0.5, 0.25, {}), 5, [], [])


@pytest.fixture
def tracker():
    """It has been training for five seconds."""
    tracker = Tracker(RUN, 1, {})
    tracker.announce("training")
    tracker.status(now=0)
    take_steps(tracker, 1000)
    assert tracker.status(now=5)["seconds_left"] == 45
    return tracker


@pytest.mark.parametrize(
    ("llm", "now", "state", "reason"),
    [
        (LLMStats(failure=f"503, {KEY}\nmore"), 6, "stalled", "The LLM fails: 503, ***"),
        (
            LLMStats(activity="Starting the LLM"),
            17,
            "waiting",
            "No step for 12 s. Starting the LLM",
        ),
        (LLMStats(), 17, "stalled", "No step for 12 s."),
    ],
)
def test_a_run_that_is_held_up_says_why_and_has_no_countdown(
    tracker, monkeypatch, capsys, llm, now, state, reason
):
    monkeypatch.setenv("ELLM_API_KEY", KEY)
    tracker.add_llm(llm)
    status = tracker.status(now)
    assert (status["state"], status["reason"], status["seconds_left"]) == (state, reason, None)
    assert f": {state}\nReason      {reason}\n" in render(status)
    assert "left" not in render(status)
    line = ProgressLine(1000, 10_000, shown=True)
    line.follow(status)
    assert capsys.readouterr().err.splitlines()[-1].endswith(f"k steps, {state}: {reason}")
    line.close()
    assert re.search(r"1.00k/10.0k steps\s*$", capsys.readouterr().err)

    tracker.add_llm(LLMStats(llm.incarnation))
    take_steps(tracker, 2000)
    status = tracker.status(now + 1)
    assert (status["state"], status["reason"]) == ("training", None)
    assert status["seconds_left"] > 0


def test_a_run_without_a_first_step_is_still_starting():
    tracker = Tracker(RUN, 1, {})
    tracker.announce("training")
    tracker.status(now=0)
    status = tracker.status(now=60)
    assert (status["state"], status["reason"]) == ("starting", "No step for 60 s.")


def test_a_slow_simulators_usual_pause_is_no_stall(tracker):
    take_steps(tracker, 2000)
    states = [tracker.status(now)["state"] for now in (20, 40, 51)]
    assert states == ["training", "training", "stalled"]


def test_the_page_is_green_and_counts_down_only_while_the_run_trains(tracker, browser):
    def is_green():
        return bool(browser.find_elements("css selector", ".well"))

    with serve_page(DashboardSettings(port=0), lambda: tracker.status(6) | {"resume": "R"}) as url:
        browser.get(url)
        until(browser, "state", "training".__eq__)
        assert (is_green(), text(browser, "progress")[-4:]) == (True, "left")
        tracker.add_llm(LLMStats(failure="<b>503</b>"))
        until(browser, "state", "stalled".__eq__)
        assert text(browser, "notice") == "The LLM fails: <b>503</b>"
        assert not is_green()
        assert "left" not in text(browser, "progress")
        tracker.announce("failed", "the LLM is down")
        until(browser, "state", "failed".__eq__)
        assert text(browser, "notice") == "The run has failed: the LLM is down\n\nTo go on: R"
        assert not is_green()
        assert_shows_no_life(browser)


@pytest.mark.parametrize(
    ("error", "state", "reason"),
    [
        (KeyboardInterrupt(), "stopped", None),
        (Terminated(), "stopped", None),
        (ellm.RunError(f"the server refuses {KEY}\nmore"), "failed", "the server refuses ***"),
        (ZeroDivisionError("by zero"), "failed", "ZeroDivisionError: by zero"),
    ],
)
def test_a_crash_has_a_reason_and_a_stop_has_none(tmp_path, monkeypatch, error, state, reason):
    def end(_):
        raise error

    monkeypatch.setenv("ELLM_API_KEY", KEY)
    own = {"method": "random", "serial": True, "dashboard.enabled": False}
    with pytest.raises((type(error), ellm.RunError)):
        ellm.pretrain(
            preset="smoke", overrides=own, out=tmp_path / "run", progress=False, callback=end
        )
    status = ellm.status(tmp_path / "run")
    assert (status["state"], status["reason"]) == (state, reason)
    stored = json.loads((tmp_path / "run" / "status.json").read_text())
    assert (stored["steps_per_second"], stored["seconds_left"]) == (0, None)
    assert "steps/s" not in render(status)
    assert "Resume      ellm resume" in render(status)
    assert ellm.status(tmp_path)["state"] == state
    assert (reason or state) in render(ellm.status(tmp_path))


def test_a_killed_run_is_not_shown_as_live(tracker, tmp_path):
    def state_with(process):
        status = tracker.status(now=6) | {"updated": time.time() - 3, "process": process}
        (tmp_path / "status.json").write_text(json.dumps(status))
        return ellm.status(tmp_path)["state"]

    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        process = this_process() | {"id": child.pid}
        assert state_with(process) == "training"
        child.kill()
    assert state_with(process | {"host": "another machine"}) == "training"
    assert state_with(process) == "silent"
    assert not re.search("steps/s|left", render(ellm.status(tmp_path)))


def test_an_earlier_releases_finished_run_has_no_speed(tmp_path, browser):
    run = shutil.copytree(ROOT / "tests" / "stored" / "v1" / "run", tmp_path / "run")
    status = ellm.status(run)
    assert (status["state"], status["steps"], status["steps_per_second"]) == ("finished", 600, 0)
    assert "steps/s" not in render(status)
    with serve_page(DashboardSettings(port=0), lambda: status) as url:
        browser.get(url)
        until(browser, "state", "finished".__eq__)
        assert_shows_no_life(browser)
        assert browser.get_log("browser") == []


def test_the_reason_is_an_actors_own_error_and_never_empty():
    assert reason_of(RayTaskError("step", "Traceback", KeyError("door"))) == "KeyError: 'door'"
    assert reason_of(MemoryError()) == "MemoryError"


@given(st.text(), st.text("QWXZ0189", min_size=8), st.text())
def test_no_secret_is_left_in_a_reason(before, secret, after):
    for url in (f"redis://me:{secret}@host/0", f"https://host/v1?api_key={secret}"):
        assert secret not in public_line(f"cannot reach {url} {after.replace(secret, '')}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ELLM_REDIS_PASSWORD", secret)
        assert secret not in public_line(before + secret + after)
