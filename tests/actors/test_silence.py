"""A run in which no goal is reached says so, with the likely cause."""

import re

import pytest

import ellm
from ellm.config.settings import DashboardSettings
from ellm.monitoring.server import serve_page
from ellm.monitoring.terminal import render
from llm_service.settings import GoalSettings
from tests.helpers.browser import until
from tests.helpers.loops import always, rollout
from tests.helpers.runs import serial


def is_no_chop(goal, caption):
    return not goal.startswith("chop")


def silence(run, fragments, epsilon):
    return [run.fragment(epsilon, 10**6) for _ in range(fragments)][-1].record.silence


@pytest.mark.parametrize(
    ("changes", "action", "cause"),
    [
        ({}, "do nothing", "No transition has had a caption"),
        (
            {"goals": GoalSettings(deny="*")},
            "drink grass",
            "No state has had a goal, such as 'You see",
        ),
        (
            {},
            "drink grass",
            r"threshold of 0\.99\. The nearest misses: 'drink grass' for the goal '",
        ),
    ],
)
def test_each_cause_is_told_apart_and_becomes_long(changes, action, cause):
    run = rollout("oracle", q=always(action), **changes)
    early, late = silence(run, 2, 0), silence(run, 80, 0)
    assert (early.long, late.long) == (False, True)
    assert re.search(cause, late.explanation)


def test_a_reached_goal_ends_it_and_a_method_without_goals_has_none():
    run = rollout("everything", q=always("do nothing"))
    assert silence(run, 80, 0).long
    assert not getattr(silence(run, 5, 1), "long", False)
    assert silence(rollout("rnd", similarity=None), 1, 1) is None


def test_a_run_that_was_never_paid_says_so_everywhere(tmp_path, llm_server, caplog, browser):
    given = {
        "env.name": "tests.helpers.toys:Cart",
        "goals.filter": f"{__name__}:is_no_chop",
        "steps": 600,
    }
    run = serial(tmp_path, "run", **llm_server.settings, **given)
    status = ellm.status(run)
    assert re.search(r"for 600 steps.*'chop left' for the goal", run.summary["warning"])
    assert caplog.text.count(run.summary["warning"]) == 1
    assert run.summary["warning"] in render(status)
    with serve_page(DashboardSettings(port=0), lambda: status) as url:
        browser.get(url)
        until(browser, "warning", run.summary["warning"].__eq__)
