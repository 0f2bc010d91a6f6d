"""Reading Housekeep's files, and fetching them from a local server."""

import contextlib
import gzip
import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.settings import EnvSettings
from ellm.cli import main
from ellm.envs.housekeep import download
from ellm.envs.housekeep.files import episodes_name, navmesh_name
from ellm.envs.housekeep.flat import load_flat
from ellm.envs.housekeep.navmesh import read_navmesh
from ellm_common.errors import InputError
from tests.helpers.flats import REAL_DATA, episode, navmesh, needs_real_data, write_scene


@contextlib.contextmanager
def serving(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def files(folder):
    return {e.relative_to(folder): e.read_bytes() for e in folder.rglob("*") if e.is_file()}


def test_an_episode_is_found_by_its_id_in_a_clone_or_its_data_folder(tmp_path):
    twins = episode(episode_id=3, objs_cats=["cup", "cup", "vase"])
    settings = write_scene(tmp_path / "data", episode(), twins)
    flat = load_flat(EnvSettings(**settings | {"episode": 3, "data_dir": str(tmp_path)}))
    assert flat.objects == ("cup", "cup 2")
    assert flat.receptacles == ("kitchen table", "kitchen top cabinet", "living room shelf")


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"episode_id": 1}, "has no episode 7"),
        ({"end_matrix": [[1.0]]}, "end_matrix does not fit"),
        ({"recs_packers": {}}, "recs_packers does not fit"),
        ({"objs_pos": [[0, 0, "x"]]}, r"episodes\.0\.objs_pos\.0\.2"),
        ({"start_position": [3, 0.1, 1]}, "not on the scene's floor"),
    ],
)
def test_a_bad_episode_is_explained(tmp_path, changes, problem):
    with pytest.raises(ellm.InputError, match=problem):
        ellm.pretrain({"env": write_scene(tmp_path, episode(**changes))}, preset="housekeep")


def test_missing_data_names_the_command_that_fetches_it(tmp_path, capsys):
    assert main(["check", "--preset", "housekeep", "--set", f"env.data_dir={tmp_path}"]) == 2
    assert "`ellm housekeep fetch Benevolence_1_int`" in capsys.readouterr().err


@given(st.integers(0, len(navmesh())), st.binary(max_size=8), st.booleans())
def test_a_damaged_mesh_is_read_or_refused(tmp_path, at, noise, cut):
    whole, path = navmesh(), tmp_path / "mesh"
    path.write_bytes(whole[:at] + noise + (b"" if cut else whole[at + len(noise) :]))
    with contextlib.suppress(InputError):
        assert all(each.shape[1] == 3 and abs(each).max() < 100 for each in read_navmesh(path))


def test_a_scene_is_fetched_once_from_whichever_split_has_it(tmp_path):
    write_scene(upstream := tmp_path / "upstream")
    with serving(upstream) as url:
        assert main(["housekeep", "fetch", "Tiny", "--out", str(tmp_path / "a"), "--url", url]) == 0
        with pytest.raises(ellm.InputError, match="is that scene's name right"):
            ellm.fetch_housekeep("Absent", data_dir=tmp_path / "a", url=url)
    assert files(tmp_path / "a") == files(upstream)
    assert len(ellm.fetch_housekeep("Tiny", data_dir=tmp_path / "a", url=url)) == 2
    with pytest.raises(ellm.RunError, match="cannot download"):
        ellm.fetch_housekeep("Tiny", data_dir=tmp_path / "b", url=url)
    with pytest.raises(ellm.InputError, match="not a scene's name"):
        ellm.fetch_housekeep("../Tiny", data_dir=tmp_path / "b", url=url)


def test_a_file_that_fails_its_check_is_not_kept_and_none_is_overwritten(tmp_path, monkeypatch):
    write_scene(upstream := tmp_path / "upstream")
    episodes, out = upstream / episodes_name("Tiny", "val"), tmp_path / "out"
    good = episodes.read_bytes()
    with serving(upstream) as url:
        episodes.write_bytes(gzip.compress(b"<html>"))
        with pytest.raises(ellm.RunError, match="it is not gzipped JSON"):
            ellm.fetch_housekeep("Tiny", data_dir=out, url=url)
        monkeypatch.setitem(download.SHA256, episodes.name, hashlib.sha256(good).hexdigest())
        with pytest.raises(ellm.RunError, match="SHA-256"):
            ellm.fetch_housekeep("Tiny", data_dir=out, url=url)
        assert files(out) == {}
        episodes.write_bytes(good)
        ellm.fetch_housekeep("Tiny", data_dir=out, url=url)
        (out / navmesh_name("Tiny")).write_text("mine")
        with pytest.raises(ellm.InputError, match="is there already"):
            ellm.fetch_housekeep("Tiny", data_dir=out, url=url)
    assert (out / navmesh_name("Tiny")).read_text() == "mine"


@needs_real_data
def test_the_real_files_have_the_pinned_checksums(tmp_path):
    with serving(REAL_DATA) as url:
        paths = ellm.fetch_housekeep(data_dir=tmp_path, url=url)
    assert len({path.name for path in paths} & download.SHA256.keys()) == 4
