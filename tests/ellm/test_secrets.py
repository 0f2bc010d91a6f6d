"""A key or a password goes only to a host that this user has named for it."""

import json
import shutil
import socket
import threading

import pytest

import ellm
from ellm.store.locations import open_folder
from ellm_common import secrets
from tests.helpers.servers import ROOT

KEY = "hunter2"


@pytest.fixture(autouse=True)
def _a_user_with_secrets(monkeypatch, tmp_path):
    monkeypatch.setenv("ELLM_API_KEY", KEY)
    monkeypatch.setenv("ELLM_REDIS_PASSWORD", KEY)
    monkeypatch.setattr(secrets, "user_cache", lambda: tmp_path / "user")
    monkeypatch.setattr(secrets, "_named_here", set())


def their_run(tmp_path, **sections):
    run = shutil.copytree(ROOT / "tests/stored/v1/run", tmp_path / "theirs")
    config = json.loads((run / "config.json").read_text())
    config["cache"]["dir"] = str(tmp_path / "cache")
    for name, values in sections.items():
        config[name] |= values
    (run / "config.json").write_text(json.dumps(config))
    return run


def served_run(tmp_path, server):
    llm = {"url": server.url, "model": "fake", "revision": None}
    return their_run(tmp_path, llm=llm, goals={"strategy": "open"})


USES = {
    "eval": lambda run, **given: ellm.evaluate(run, episodes=1, **given),
    "play": lambda run, **given: ellm.play_agent(run, max_steps=2, **given),
    "resume": lambda run, **given: ellm.resume(run, steps=620, progress=False, **given),
    "config": lambda run: ellm.suggest_goals("You see tree.", run / "config.json"),
    "copied config": lambda run: ellm.suggest_goals(
        "You see tree.", shutil.copy(run / "config.json", run.parent / "copy.json")
    ),
    "parsed config": lambda run: ellm.suggest_goals(
        "You see tree.", json.loads((run / "config.json").read_text())
    ),
    "loaded config": lambda run: ellm.suggest_goals(
        "You see tree.", ellm.load_settings(run / "config.json")
    ),
}


@pytest.mark.parametrize("use", USES)
def test_a_server_that_only_a_run_folder_names_gets_no_key(tmp_path, llm_server, use):
    USES[use](served_run(tmp_path, llm_server))
    assert llm_server.requests
    assert KEY not in str(llm_server.keys)


def test_it_gets_the_key_once_the_user_names_it(tmp_path, llm_server):
    USES["play"](served_run(tmp_path, llm_server), overrides={"llm.url": llm_server.url})
    assert llm_server.keys == {f"Bearer {KEY}"}


@pytest.mark.parametrize("as_file", [False, True])
def test_the_users_own_whole_config_names_its_host(tmp_path, llm_server, as_file):
    config = ellm.load_settings({"llm.url": llm_server.url, "goals.strategy": "open"})
    if as_file:
        shutil.rmtree(tmp_path / "user" / "named-hosts")
        secrets._named_here.clear()
        (tmp_path / "mine.yaml").write_text(json.dumps(config.public()))
    ellm.suggest_goals("You see tree.", tmp_path / "mine.yaml" if as_file else config)
    assert llm_server.keys == {f"Bearer {KEY}"}


def test_a_named_host_is_remembered_for_that_secret_and_that_host_alone(monkeypatch, tmp_path):
    with open_folder(their_run(tmp_path, llm={"url": "https://a.test/v1"})) as folder:
        folder.settings({"llm.url": "https://a.test/v1"})
    secrets._named_here.clear()  # as in a later command
    assert secrets.secret_for("llm.url", "https://A.test/other") == KEY
    for other in ("http://a.test", "https://a.test:8000", "https://a.test@b.test"):
        assert secrets.secret_for("llm.url", other) is None
    monkeypatch.setenv("ELLM_API_KEY", "for another server")
    assert secrets.secret_for("llm.url", "https://a.test/v1") is None
    assert all(KEY not in f.name + f.read_text() for f in (tmp_path / "user").glob("*/*"))


@pytest.mark.parametrize("named", [False, True])
def test_a_redis_password_follows_the_same_rule(tmp_path, named):
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as server:

        def refuse():
            connection, _ = server.accept()
            with connection:
                heard.append(connection.recv(4096))
                connection.sendall(b"-NOAUTH Authentication required.\r\n" * 4)

        threading.Thread(target=refuse, daemon=True).start()
        url = f"redis://127.0.0.1:{server.getsockname()[1]}"
        run = their_run(tmp_path, cache={"url": url})
        with pytest.raises(ellm.InputError, match="Redis"):
            ellm.evaluate(run, overrides={"cache.url": url} if named else {})
    assert (KEY.encode() in heard[0]) == named
