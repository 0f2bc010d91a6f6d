import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ellm
from ellm.cli import main
from llm_service.cache.base import Entry
from llm_service.cache.sqlite import SqliteCache
from tests.helpers.processes import assignments

HEADER = '{"format": "ellm-goal-cache", "version": 1}\n'


def line(digit, *goals):
    return (
        json.dumps({"key": str(digit) * 64, "goals": goals, "model": "m", "question": "é"}) + "\n"
    )


CLEAN = HEADER + line(1, "chop tree") + line(2)


@pytest.fixture
def cache(tmp_path, capsys):
    def command(*arguments, code=0, **settings):
        settings = assignments(settings or {"cache.dir": tmp_path / "cache"})
        assert main(["cache", *map(str, arguments), *settings, "--json"]) == code
        output = capsys.readouterr()
        return output.err if code else json.loads(output.out)

    return command


@given(st.lists(st.builds(Entry, st.lists(st.text()).map(tuple), st.text(), st.text()), max_size=4))
def test_any_entries_survive_export_and_import(tmp_path_factory, entries):
    ours, theirs = tmp_path_factory.mktemp("ours"), tmp_path_factory.mktemp("theirs")
    entries = {f"{number:064x}": each for number, each in enumerate(entries)}
    SqliteCache(str(ours / "goals.sqlite")).put(entries)
    assert ellm.export_cache(ours / "file", overrides={"cache.dir": ours}) == len(entries)
    ellm.import_cache(ours / "file", overrides={"cache.dir": theirs})
    assert next(SqliteCache(str(theirs / "goals.sqlite")).pages(), {}) == entries


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig") * 2,
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        CLEAN.strip().encode(),
    ],
    ids=["joined", "utf-16", "crlf", "no-newline"],
)
def test_exports_as_people_save_them_go_into_redis_and_out_again(
    tmp_path, cache, redis_address, data
):
    redis = {"cache.url": redis_address.location}
    (tmp_path / "in").write_bytes(data)
    assert cache("import", tmp_path / "in", **redis) == {"entries": 2, "added": 2, "replaced": 0}
    assert cache("import", tmp_path / "in", **redis)["added"] == 0
    stats = cache("stats", **redis)
    assert (stats["entries"], stats["without_goals"], stats["models"]) == (2, 1, {"m": 2})
    cache("export", tmp_path / "out", **redis)
    assert sorted((tmp_path / "out").read_text().splitlines()) == sorted(CLEAN.splitlines())


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (CLEAN + line(3)[:-9], "line 4: not JSON"),
        (CLEAN + line(3, 7), "line 4: an entry has"),
        (CLEAN + line("x"), "line 4: an entry has"),
        (CLEAN + "[]", "line 4: an entry has"),
        (CLEAN + line(1, "eat cow"), "line 4: this key is given twice"),
        (line(1), "line 1: not the header"),
        (CLEAN.replace('"version": 1', '"version": 2'), "newer"),
        (CLEAN.replace('"version": 1', '"version": "1"'), "version is '1', not a format's number"),
        ("\n", "is empty"),
    ],
    ids=range(9),
)
def test_a_bad_export_is_explained_and_none_of_it_is_imported(tmp_path, cache, text, problem):
    (tmp_path / "in").write_text(text)
    assert problem in cache("import", tmp_path / "in", code=2)
    assert cache("stats")["entries"] == 0


def test_nothing_is_overwritten_without_force(tmp_path, cache):
    path = tmp_path / "file"
    path.write_text(CLEAN)
    cache("import", path)
    path.write_text(other := HEADER + line(1, "eat cow") + line(3))
    assert "other answers to 1" in cache("import", path, code=2)
    assert "exists" in cache("export", path, code=2)
    assert (path.read_text(), cache("stats")["entries"]) == (other, 2)
    assert cache("import", path, "--force") == {"entries": 2, "added": 1, "replaced": 1}
    assert cache("export", path, "--force") == {"entries": 3}


def test_warming_asks_once_for_given_captions_and_for_random_play(tmp_path, cache, llm_server):
    settings = llm_server.settings | {"cache.dir": tmp_path}
    (tmp_path / "captions").write_bytes("A cow.\r\n\r\nA tree.\r\nA cow.".encode("utf-8-sig"))
    warmed = cache("warm", "--captions", tmp_path / "captions", **settings)
    assert warmed == {"captions": 2, "llm_queries": 2}
    first, again = (cache("warm", "--steps", "0.1k", **settings) for _ in range(2))
    assert first["llm_queries"] == first["captions"] == len(llm_server.requests) - 2 > 2
    assert again["llm_queries"] == 0
