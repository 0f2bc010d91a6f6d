import sqlite3
import subprocess
import sys
import time

import psutil
import pytest
import redis

import ellm
from ellm.store.locations import open_folder
from ellm_common.urls import redact
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import CacheError
from llm_service.cache.redis import PREFIX
from llm_service.cache.server import provide_cache
from llm_service.cache.sqlite import SqliteCache
from llm_service.settings import CacheSettings
from tests.helpers.fakes import entry
from tests.helpers.processes import survivors
from tests.helpers.servers import redis_cluster

ENTRIES = {"a": entry("chop tree", "'); DROP TABLE goals; -- é\n"), "none": entry()}


@pytest.fixture(params=["redis", "sqlite"])
def cache(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_address").open()
    return CacheAddress(str(tmp_path / "goals.sqlite")).open()


def test_no_goals_is_not_a_miss(cache):
    cache.put(ENTRIES)
    cache.put({})
    assert cache.get(["a", "missing", "none"]) == [ENTRIES["a"].goals, None, ()]
    assert cache.get([]) == []
    assert list(cache.pages()) == [ENTRIES]


@pytest.mark.parametrize(
    "value", [b"\xff{", b"null", b"[1]", b"", b'{"goals": [1], "model": "", "question": ""}']
)
def test_a_damaged_entry_is_a_miss(redis_address, value):
    redis.Redis.from_url(redis_address.location).set(PREFIX + "a", value)
    assert redis_address.open().get(["a"]) == [None]


def test_overlapping_runs_both_keep_their_goals(tmp_path):
    settings = CacheSettings(dir=str(tmp_path))
    with provide_cache(settings) as first, provide_cache(settings) as second:
        first.open().put({"a": entry("one")})
        second.open().put({"b": entry("two")})
    with provide_cache(settings) as later:
        assert later.open().get(["a", "b"]) == [("one",), ("two",)]


def test_without_redis_server_it_says_so_and_shares_the_same_goals(tmp_path, monkeypatch, caplog):
    settings = CacheSettings(dir=str(tmp_path))
    with provide_cache(settings) as address:
        address.open().put(ENTRIES)
    monkeypatch.setenv("PATH", "")
    with provide_cache(settings) as address:
        assert isinstance(address.open(), SqliteCache)
        assert address.open().get(["a"]) == [ENTRIES["a"].goals]
    assert "redis-server is not on PATH" in caplog.text


def test_a_named_server_is_used(redis_address):
    with provide_cache(CacheSettings(url=redis_address.location)) as address:
        address.open().put(ENTRIES)
    assert redis_address.open().get(["none"]) == [()]


def test_an_unreachable_server_is_named_without_its_password(tmp_path):
    settings = CacheSettings(url=f"unix://:hunter2@{tmp_path}/absent")
    with pytest.raises(CacheError, match="absent") as caught, provide_cache(settings):
        pass
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("redis://user:p%40ss@host:1/2", "redis://user:@host:1/2"),
        ("redis://secret@host", "redis://host"),
        ("unix:///run/r.sock?password=x&db=3", "unix:///run/r.sock?db=3"),
        ("redis://host:1/0?password=se@cret&db=3", "redis://host:1/0?db=3"),
        ("redis://user:12?se/cret@host", "redis://user:@host"),
        ("rediss://host?ssl_password=x", "rediss://host"),
    ],
)
def test_redaction(url, shown):
    assert redact(url) == shown


@pytest.mark.parametrize("key", ["Password", "PASSWORD", "pass%77ord", "ssl_password", "Token"])
@pytest.mark.parametrize("secret", ["hunter2", "a&hunter2", "a@hunter2"])
def test_a_secret_in_a_query_is_redacted_however_it_is_spelled(key, secret):
    assert redact(f"redis://db/0?{key}={secret}&db=1") == "redis://db/0?db=1"
    with pytest.raises(ellm.InputError) as caught, open_folder(f"s3://bucket/a?{key}={secret}"):
        pass
    assert "hunter2" not in str(caught.value)


def test_an_option_that_redis_lacks_is_named(redis_address):
    with pytest.raises(CacheError, match="colour"):
        CacheAddress(f"{redis_address.location}?colour=red").open().get(["a"])


def test_an_unreadable_file_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "goals.sqlite"
    path.write_text("not a database, but somebody's notes")
    with pytest.raises(CacheError, match=r"goals\.sqlite"):
        SqliteCache(str(path))
    assert path.read_text() == "not a database, but somebody's notes"
    path.unlink()
    sqlite3.connect(path).execute("PRAGMA user_version = 99")
    with pytest.raises(CacheError, match="newer"):
        SqliteCache(str(path))


def test_a_killed_run_keeps_its_goals_and_takes_its_server_along(tmp_path):
    script = f"""
import time
from llm_service.cache.base import Entry
from llm_service.cache.server import provide_cache, CacheSettings
with provide_cache(CacheSettings(dir={str(tmp_path)!r})) as address:
    address.open().put({{"a": Entry(("kept",), "", "")}})
    print(flush=True)
    time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        children = psutil.Process(run.pid).children(recursive=True)
        assert "redis-server" in [child.name() for child in children]
        store = SqliteCache(str(tmp_path / "goals.sqlite"))
        while store.get(["a"]) != [("kept",)]:
            assert run.poll() is None
            time.sleep(0.1)
        run.kill()
    assert survivors(children) == []


def test_redis_in_cluster_mode_is_a_cache_like_any_other(tmp_path):
    entries = {f"key {number}": entry(f"goal {number}") for number in range(50)}
    with redis_cluster(tmp_path) as url, provide_cache(CacheSettings(url=url)) as address:
        address.open().put(entries)
        cache = address.open()
        assert cache.get([*entries, "other"]) == [*(e.goals for e in entries.values()), None]
        assert list(cache.pages()) == [entries]
