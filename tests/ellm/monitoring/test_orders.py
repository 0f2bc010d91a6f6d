"""Orders on the live page: who may give them, how they are shown, and that training is spared."""

import base64
import http.client
import io
import json
import os
import random
import re
import shutil
import sys
import time
from contextlib import closing
from multiprocessing import Pipe
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from PIL import Image

import ellm
from ellm.config.settings import DashboardSettings
from ellm.monitoring import order_guard, server, side_episodes
from ellm.monitoring.server import serve_page
from ellm.monitoring.side_episodes import SideEpisodes
from ellm.monitoring.side_process import AgentSource
from ellm.monitoring.tracker import Tracker
from ellm.monitoring.watcher import side_overrides
from ellm.play.side_episode import Player
from ellm.store.run_folder import RunFolder
from ellm_common import secrets
from learner.checkpoint import load_checkpoint, save_checkpoint
from llm_service.parsing import Reply
from tests.helpers.browser import text, until
from tests.helpers.fakes import FakeBackend
from tests.helpers.processes import Command, survivors
from tests.helpers.runs import rows
from tests.helpers.servers import ROOT
from tests.helpers.toys import Cart

MARKUP = "<img src=x onerror=alert(1)>"
STATUS = Tracker({"name": "a", "method": "ellm", "seed": 0, "steps": 10}, 1, {}).status(now=0)


class Coach(FakeBackend):
    """Always suggests the same, and takes an order to mean the skill whose last word it has."""

    def __init__(self, *_):
        super().__init__()

    async def generate(self, completions):
        return [Reply("\n- chop left\n- chop grass\n- sleep", cut_off=False) for _ in completions]

    async def score(self, choices):
        asked = [each.texts[0].removeprefix(each.prefix) for each in choices]
        agrees = [max(map(each.count, ("left", "grass", "sleep"))) > 1 for each in asked]
        return [[0, -9] if each else [-9, 0] for each in agrees]


COACHED = {"llm.backend": f"{__name__}:Coach", "goals.strategy": "open", "eval.episodes": 1}
COACHED |= {"learner.width": 32, "output.checkpoint_seconds": 1e-6}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "stored" / "v1", tmp_path / "v1"))
    return Path("run").absolute()


@pytest.fixture
def player(monkeypatch):
    """The test stands in for the side process, at this end of its connection."""
    ours, theirs = Pipe()

    class Process:
        connection = theirs

        def __init__(self, _):
            pass

        def close(self):
            pass

    monkeypatch.setattr(side_episodes, "SideProcess", Process)
    with ours, theirs:
        yield ours


def page(**settings):
    return serve_page(DashboardSettings(port=0, **settings), lambda: STATUS, AgentSource("run"))


def ask(url, body=None, path="/orders", **changes):
    """As the page at `url` would. A header of None is left out."""
    origin, _, token = url.partition("/?")
    headers = {"Origin": origin, "Content-Type": "application/json"} | changes
    with closing(http.client.HTTPConnection(origin.removeprefix("http://"))) as connection:
        headers = {name: value for name, value in headers.items() if value}
        target = f"{path}{'&' if '?' in path else '?'}{token}"
        connection.request("GET" if body is None else "POST", target, body, headers)
        response = connection.getresponse()
        is_json = "json" in response.headers["Content-Type"]
        return response.status, json.load(response) if is_json else {}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def printed_address(output):
    return re.search(r"Live page: (\S+)", output)[1]


def play(url, order):
    assert ask(url, json.dumps({"order": order})) == (202, {})
    return wait_for(lambda: "outcome" in (latest := ask(url)[1]["episode"]) and latest)


def side_processes(parent=None):
    children = survivors(psutil.Process(parent).children(), 0)
    return [each for each in children if "ellm.play.side_episode" in each.cmdline()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def give(browser, order):
    box = browser.find_element("id", "order")
    wait_for(browser.find_element("id", "send").is_enabled)
    box.clear()
    box.send_keys(f"{order}\n")
    until(browser, "asked", order.__eq__)


def test_only_the_pages_own_small_json_requests_give_orders(player):
    order = json.dumps({"order": " chop\n tree "})
    rebound = {"Host": "elsewhere.invalid", "Origin": "http://elsewhere.invalid"}
    with page() as url:
        longer = url.partition("/?")[0] + "0"
        for origin in (None, "null", "http://elsewhere.invalid", "http://127.0.0.1:1", longer):
            assert ask(url, order, Origin=origin)[0] == 403
        assert ask(url, order, **rebound)[0] == ask(url, **rebound)[0] == 403
        for kind in (None, "text/plain", "application/x-www-form-urlencoded"):
            assert ask(url, order, **{"Content-Type": kind})[0] == 415
        assert ask(url, "", **{"Content-Length": "4097"})[0] == 413
        assert ask(url, "", **{"Content-Length": "-1"})[0] == 411
        for body in ("", "[" * 4000, b"\xff", '"a"', '{"order": 1}', '{"order": " "}'):
            assert ask(url, body)[0] == 400
        assert ask(url, r'{"order": "\ud800"}')[0] == ask(url, path="/orders?frames=x")[0] == 400
        assert ask(url, "", "/status.json")[0] == 405
        assert (ask(url), player.poll()) == ((200, {"episode": None}), False)
        assert (ask(url, order)[0], player.recv()) == (202, ("chop tree", 0))


def test_only_the_printed_address_gives_orders_and_reading_needs_none(player, browser):
    order = '{"order": "sleep"}'
    with page() as url, page() as other:
        origin = url.partition("/?")[0]
        others_token = f"{origin}/?{other.partition('/?')[2]}"
        for wrong in 5 * [origin, url[:-1], f"{url}0", f"{origin}/?token=%C3%A9", others_token]:
            status, answer = ask(wrong, order)
            assert (status, ask(wrong)[1]) == (403, {"off": answer["error"]})
        assert not player.poll()
        browser.get(origin)
        until(browser, "order-note", lambda note: "with its token" in note)
        until(browser, "state", "starting".__eq__)
        browser.get("about:blank")
        assert ellm.status(origin) == ellm.status(url) == json.loads(json.dumps(STATUS))
        assert (ask(url, order)[0], player.recv()) == (202, ("sleep", 0))
    with pytest.raises(ellm.InputError) as error:
        ellm.status(url)
    assert url.partition("=")[2] not in str(error.value)


def test_the_token_is_printed_and_kept_nowhere(tmp_path, caplog):
    def look(_):
        url = printed_address(caplog.text)
        assert ask(url) == (200, {"episode": None})
        served.append(json.dumps(ellm.status(url)))

    served, own = [], {"method": "random", "serial": True, "eval.episodes": 1}
    with caplog.at_level("INFO", "ellm"):
        given = {"preset": "smoke", "steps": 600, "progress": False, "callback": look}
        ellm.pretrain(overrides=own | {"dashboard.port": 0}, out=tmp_path / "run", **given)
    token = printed_address(caplog.text).partition("token=")[2]
    assert (len(token), bool(served)) == (32, True)
    assert token not in str([served, contents(tmp_path), dict(os.environ)])


def test_a_side_episode_names_no_stored_host_for_the_users_secrets(stored, tmp_path, monkeypatch):
    urls = {"llm.url": "http://127.0.0.1:1/v1", "cache.url": "redis://127.0.0.1:1"}
    config = json.loads((stored / "config.json").read_text())
    config["llm"]["url"], config["cache"]["url"] = urls.values()
    (stored / "config.json").write_text(json.dumps(config))
    for variable in secrets.VARIABLES.values():
        monkeypatch.setenv(variable, "of the test")
    monkeypatch.setattr(secrets, "user_cache", lambda: tmp_path / "user")
    monkeypatch.setattr(secrets, "_named_here", set())
    folder = RunFolder(stored)
    watched, resumed = {}, side_overrides(folder.settings(), folder)
    for overrides in (watched, resumed):
        with Player(AgentSource(stored, overrides), tmp_path, print)._newest_agent() as agent:
            assert agent.settings.llm.url == urls["llm.url"]
        assert [secrets.secret_for(*each) for each in urls.items()] == [None, None]
    typed = {"llm.url": "http://127.0.0.1:2/v1"}
    assert typed.items() <= side_overrides(folder.settings(typed, ("llm.url",)), folder).items()


def test_orders_come_one_at_a_time_and_only_so_often(player):
    with page() as url:
        for _ in range(30):  # these use up nothing
            ask(url, "{}", Origin="http://elsewhere.invalid")
        answers = [ask(url, '{"order": "sleep"}') for _ in range(order_guard.MAX_PER_MINUTE + 1)]
    assert [status for status, _ in answers] == [202, *[409] * (len(answers) - 2), 429]
    assert "a minute" in answers[-1][1]["error"]


@pytest.mark.parametrize(
    ("address", "orders", "host", "why"),
    [
        ("127.0.0.1", False, "localhost", "turned off"),
        ("0.0.0.0", None, "127.0.0.1", "dashboard.orders=true"),
        ("0.0.0.0", True, "elsewhere.invalid", "by its IP address"),
        ("0.0.0.0", True, "192.0.2.1:8270", None),
    ],
)
def test_beyond_loopback_orders_must_be_turned_on(player, monkeypatch, address, orders, host, why):
    def believed(listener):  # it listens on loopback, whatever it then believes
        return address, listener.getsockname()[1]

    monkeypatch.setattr(server, "_address_of", believed)
    with page(orders=orders) as url:
        status, answer = ask(url, '{"order": "sleep"}', Host=host, Origin=f"http://{host}")
        assert (status, player.poll()) == ((403, False) if why else (202, True))
        assert answer.get("error") == ask(url, Host=host)[1].get("off")
        assert not why or why in answer["error"]


def test_the_page_shows_a_side_episode_and_its_text_as_text(player, browser):
    Image.new("RGB", (9, 9)).save(png := io.BytesIO(), "PNG")
    picture = base64.b64encode(png.getvalue()).decode()
    frames = [{"picture": picture, "caption": MARKUP, "deed": e} for e in ("", MARKUP, MARKUP, "b")]
    phone = {"width": 360, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    with page() as url:
        browser.get(url)
        give(browser, MARKUP)
        assert player.recv() == (MARKUP, 0)
        assert not browser.find_element("id", "send").is_enabled()
        player.send(
            {"outcome": "not understood", "known_goals": [MARKUP * 9], "trained_steps": 1200}
        )
        until(browser, "understood", lambda said: said.startswith("Not understood"))
        assert text(browser, "weights") == "Trained for 1,200 steps"
        browser.find_element("css selector", "#known button").click()
        assert player.recv() == (MARKUP * 9, 1)
        player.send({"understood_as": MARKUP, "frames": frames[:2], "activity": "Playing"})
        until(browser, "step", "step 1".__eq__)
        player.send({"frames": frames[2:], "outcome": "done", "steps": 3})
        until(browser, "outcome", "Done at step 3".__eq__)
        assert text(browser, "deeds").split("\n") == ["b", "step 3", MARKUP, "2 times, from step 1"]
        assert text(browser, "understood") == text(browser, "frame-caption") == MARKUP
        assert browser.find_element("id", "frame").get_property("naturalWidth") == 9
        assert len(browser.find_elements("css selector", "img[src]")) == 1
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        give(browser, "again")
        player.send({"frames": [frames[0] | {"picture": ""}], "outcome": "not done", "steps": 300})
        until(browser, "outcome", "Not done in 300 steps".__eq__)
        assert not browser.find_element("id", "frame").is_displayed()
        assert browser.get_log("browser") == []


@pytest.mark.extended
def test_the_page_says_why_it_takes_no_order(player, browser):
    with page() as url:
        browser.get(url)
        give(browser, "sleep")
        player.send({"outcome": "failed", "error": MARKUP})
        until(browser, "outcome", MARKUP.__eq__)
        wait_for(browser.find_element("id", "send").is_enabled)
        browser.find_element("id", "order").clear()
        browser.find_element("id", "order").send_keys(" \n")
        until(browser, "order-note", lambda note: "some text" in note)
        give(browser, "again")
    until(browser, "order-note", lambda note: "has ended" in note)
    assert text(browser, "outcome") == "Broken off"
    with page(orders=False) as url:
        browser.get(url)
        until(browser, "order-note", lambda note: "turned off" in note)
        assert not browser.find_element("id", "order").is_enabled()


@pytest.mark.parametrize(
    ("limit", "why"), [("FULL_MEMORY_PERCENT", "memory"), ("STUCK_SECONDS", "no progress")]
)
def test_a_process_that_is_a_burden_is_ended(stored, monkeypatch, limit, why):
    monkeypatch.setattr(side_episodes, limit, 0)
    with closing(SideEpisodes(AgentSource(stored))) as episodes:
        episodes.start("sleep")
        assert why in wait_for(lambda: episodes.latest().get("error"))
    assert not side_processes()


@pytest.mark.extended
def test_a_lost_process_is_replaced_and_an_idle_one_ends(stored, monkeypatch):
    shutil.rmtree(stored / "checkpoints")
    with closing(SideEpisodes(AgentSource(stored))) as episodes:
        episodes.start("sleep")
        [process] = side_processes()
        assert process.nice() > os.nice(0) or os.nice(0) == 19
        process.kill()
        assert "exit code -9" in wait_for(lambda: episodes.latest().get("error"))
        episodes.start("sleep")
        scratch = Path(side_processes()[0].cmdline()[-1])
        assert "no weights yet" in wait_for(lambda: episodes.latest().get("error"))
        monkeypatch.setattr(side_episodes, "IDLE_SECONDS", 0)
        wait_for(lambda: not scratch.exists())
        assert not side_processes()


@pytest.mark.extended
def test_each_order_has_the_newest_weights_and_another_world(stored, tmp_path):
    news = []
    player = Player(AgentSource(stored), tmp_path, news.append)
    player.play("eat cow", 0)
    checkpoint = load_checkpoint(stored / "checkpoints")
    checkpoint.state["progress"]["steps"] = 700
    save_checkpoint(stored / "checkpoints", 700, checkpoint)
    first = len(news)
    outcome = player.play("eat cow", 1)
    assert [each["trained_steps"] for each in news if "trained_steps" in each] == [600, 700]
    films = [[e["frames"] for e in part if "frames" in e] for part in (news[:first], news[first:])]
    assert len(films[1]) == outcome["steps"] + 1
    assert films[0][0] != films[1][0]


@pytest.mark.extended
def test_ellm_watch_plays_an_order_leaves_no_trace_and_is_not_outlived(stored, browser):
    before = contents(stored.parent)
    with Command("watch", stored, "--port", 0) as watch:
        watch.until(lambda: "http" in watch.stdout)
        browser.get(url := watch.stdout.split()[2])
        assert "200 characters" in play(url, "a" * 201)["error"]
        give(browser, "Eat cow!")
        episode = wait_for(lambda: "outcome" in (latest := ask(url)[1]["episode"]) and latest)
        until(browser, "outcome", lambda said: f" {episode['steps']}" in said)
        assert text(browser, "understood") == "eat cow"
        assert text(browser, "weights") == "Trained for 600 steps"
        assert browser.find_element("id", "frame").get_property("naturalWidth") > 0
        [process] = side_processes(watch.process.pid)
        scratch = Path(process.cmdline()[-1])
        ask(url, '{"order": "take a nap"}')
        watch.process.kill()
        assert not survivors([process])
    assert (scratch.exists(), contents(stored.parent)) == (False, before)


@pytest.mark.extended
def test_a_serial_run_is_the_same_with_orders(tmp_path, caplog):
    played = []
    caplog.set_level("INFO", "ellm")

    def generators():
        return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()

    def without(row, *words):
        return {key: row[key] for key in row if not any(word in key for word in words)}

    def order(_):
        before = generators()
        played.extend(
            play(printed_address(caplog.text), each) for each in ("cut some grass", "fly")
        )
        np.testing.assert_equal(generators(), before)

    def run(name, callback=None):
        own = {"serial": True, "cache.dir": tmp_path / f"{name}-cache", "dashboard.port": 0}
        given = {"preset": "smoke", "steps": 3000, "progress": False, "callback": callback}
        folder = ellm.pretrain(overrides=COACHED | own, out=tmp_path / name, **given).path
        checkpoint = load_checkpoint(folder / "checkpoints")
        *early, last = rows(folder / "metrics.jsonl")
        return {
            "arrays": checkpoint.arrays,
            "state": checkpoint.state
            | {"monitor": without(checkpoint.state["monitor"], "second", "log_sizes")},
            # Until the last row, the LLM's totals may be a second old.
            "metrics": [
                *(without(row, "second", "llm_") for row in early),
                without(last, "second"),
            ],
            "logs": [rows(folder / log) for log in ("stats.jsonl", "trace.jsonl")],
            "files": sorted(path.name for path in folder.iterdir()),
            "cache": ellm.cache_stats(overrides={"cache.dir": own["cache.dir"]})["entries"],
        }

    np.testing.assert_equal(run("ordered", order), run("plain"))
    assert [each.get("understood_as") for each in played] == ["chop grass", None] * 3
    assert "chop grass" in played[1]["known_goals"]
    assert len({each["trained_steps"] for each in played}) == 3
    assert not side_processes()


@pytest.mark.extended
def test_a_run_on_ray_takes_orders_for_a_scripts_environment_without_pictures(tmp_path):
    (tmp_path / "train.py").write_text(f"""
import ellm
from {Cart.__module__} import Cart

class Mine(Cart):
    pass

own = {COACHED} | {{"cache.dir": "cache", "dashboard.port": 0}}
own |= {{"output.checkpoint_seconds": 1, "actors.count": 1}}
ellm.pretrain(env=Mine, preset="smoke", steps="9M", overrides=own, out="run")
""")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with Command("train.py", program=[sys.executable], cwd=tmp_path, env=environment) as run:
        run.until(lambda: len(list(tmp_path.glob("run/checkpoints/step-*"))) > 1)
        episode = play(printed_address(run.stderr), "go left")
        assert episode.get("understood_as") == "chop left", episode
        assert len(episode["frames"]) == episode["steps"] + 1
        assert {each["picture"] for each in episode["frames"]} == {""}
        assert episode["frames"][0]["caption"].startswith("You see")
        [process] = side_processes(run.process.pid)
        run.process.terminate()
        run.finish(1)
        assert not survivors([process], 0)
