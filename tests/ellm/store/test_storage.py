"""Run folders in S3, against moto's server."""

import os
import tempfile
import threading
from urllib.parse import parse_qs

import boto3
import pytest
from moto.server import DomainDispatcherApplication, ThreadedMotoServer
from pyarrow import fs

import ellm
from ellm.agent.agent import Agent
from ellm.analysis.reports.sources import read_groups
from ellm.store.locations import open_folder
from ellm.store.object_storage import StoredRunFolder
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.flats import write_scene
from tests.helpers.processes import free_port
from tests.helpers.runs import check_logs, saved_steps

pytestmark = pytest.mark.xdist_group("storage")

SETTINGS = {"serial": True, "method": "random", "steps": 3000}


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop()


@pytest.fixture
def bucket(endpoint, monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setattr("ellm.store.lease.BEAT_SECONDS", 0.5)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    s3 = boto3.resource("s3", endpoint_url=f"http://{endpoint}", region_name="us-east-1")
    (bucket := s3.create_bucket(Bucket="runs")).objects.delete()
    return bucket


@pytest.fixture
def uri(endpoint, bucket):
    return f"s3://runs/one?scheme=http&region=us-east-1&endpoint_override={endpoint}"


def pretrain(uri, **more):
    return ellm.pretrain(preset="smoke", overrides=SETTINGS | more, out=uri, progress=False)


def keys(bucket):
    return [each.key for each in bucket.objects.all() if not each.key.endswith("/")]


def test_a_stored_run_is_resumed_evaluated_and_watched_with_no_local_copy(uri, bucket, tmp_path):
    run = pretrain(uri)
    assert (run.path, ellm.status(uri)["state"]) == (uri, "finished")
    with pytest.raises(ellm.InputError, match="another run"):
        pretrain(uri, seed=1)
    bucket.put_object(Key="one/lease.json", Body=b"of a writer that died")
    bucket.put_object(Key="one/checkpoints/step-000000003500/state.json", Body=b"half an upload")
    final = ellm.resume(run, steps=5000, progress=False).summary
    assert ellm.evaluate(uri)["success_rates"] == final["success_rates"]
    assert list(tmp_path.glob("ellm-run-*")) == []
    assert len({key.split("/")[2] for key in keys(bucket) if "checkpoints" in key}) == 2
    for name in ("metrics.jsonl", "stats.jsonl", "summary.json"):
        bucket.download_file(f"one/{name}", tmp_path / name)
    check_logs(tmp_path)


def test_a_role_that_has_its_prefix_alone_can_store_a_run(uri, bucket, monkeypatch):
    serve, denied = DomainDispatcherApplication.__call__, []

    def guarded(self, request, start_response):
        listed = parse_qs(request["QUERY_STRING"]).get("prefix", [""])[0]
        if request["PATH_INFO"].startswith("/runs/one/") or listed.startswith("one/"):
            return serve(self, request, start_response)
        denied.append(request["REQUEST_METHOD"])
        start_response("403 Forbidden", [("Content-Length", "0")])
        return []

    with monkeypatch.context() as patch:
        patch.setattr(DomainDispatcherApplication, "__call__", guarded)
        pretrain(uri, steps=500)
        assert ellm.status(uri)["state"] == "finished"
    assert "HEAD" in denied
    assert "one/summary.json" in keys(bucket)


@pytest.mark.extended
def test_a_stored_run_is_transferred_and_reported(uri, tmp_path):
    pretrained, downstream = (uri.replace("one", f"one/{name}") for name in ("first", "second"))
    pretrain(pretrained, method="rnd", steps=1200)
    given = {"overrides": {"serial": True}, "progress": False}
    ellm.transfer(pretrained, task="attack_cow", steps=500, out=downstream, **given)
    assert ellm.resume(downstream, steps=600, **given).summary["steps"] == 600
    groups = read_groups([uri])
    assert [(group.label, group.task) for group in groups[:2]] == [
        ("rnd", None),
        ("guided rnd", "attack_cow"),
    ]


@pytest.mark.extended
def test_a_stored_runs_prompts_go_with_it_downstream(uri, tmp_path):
    given = {"serial": True, "steps": 200, "eval.episodes": 1}
    asking = {"llm.model": SMALL_MODEL, "cache.dir": tmp_path, "env": write_scene(tmp_path)}
    ellm.pretrain(preset="housekeep", overrides=given | asking, out=uri, progress=False)
    after = ellm.transfer(uri, task="rearrange", overrides=given, out=tmp_path / "after")
    assert after.summary["cache_hit_rate"] == 1


def test_a_second_writer_and_somebodys_files_are_refused(uri, bucket):
    with (
        open_folder(uri) as first,
        first.locked(),
        pytest.raises(ellm.InputError, match="another process"),
    ):
        pretrain(uri)
    bucket.put_object(Key="one/notes.txt", Body=b"mine")
    with pytest.raises(ellm.InputError, match="not an empty folder"):
        pretrain(uri)
    assert keys(bucket) == ["one/notes.txt"]
    with pytest.raises(ellm.InputError, match="no such bucket"):
        pretrain(uri.replace("//runs", "//absent"))


@pytest.fixture
def outage(monkeypatch):
    """Uploads fail while it holds something."""
    down, send = [], StoredRunFolder.send

    def send_or_refuse(folder, name):
        if down:
            raise OSError("the store is down")
        send(folder, name)

    monkeypatch.setattr(StoredRunFolder, "send", send_or_refuse)
    monkeypatch.setattr("ellm.run.uploads.RETRY_SECONDS", 0.2)
    return down


def test_what_cannot_be_uploaded_is_kept_and_named(uri, outage, tmp_path, caplog):
    outage.append(True)
    with pytest.raises(ellm.RunError, match="could not be uploaded"):
        pretrain(uri, **{"cluster.patience_seconds": 8})
    [kept] = tmp_path.glob("ellm-run-*")
    assert str(kept) in caplog.text
    assert ellm.resume(kept, progress=False).summary["steps"] == 3000
    check_logs(kept)


def test_uploads_that_keep_failing_end_the_run(uri, outage, tmp_path):
    given = SETTINGS | {"steps": "90M", "output.checkpoint_seconds": 0.2}
    given |= {"cluster.patience_seconds": 1}
    with pytest.raises(ellm.RunError, match=r"could not be uploaded.*the store is down") as raised:
        ellm.pretrain(preset="smoke", overrides=given, out=uri, callback=outage.append)
    [kept] = tmp_path.glob("ellm-run-*")
    assert f"step {saved_steps(kept):,} is only in the temporary folder {kept}" in str(raised.value)
    assert f"ellm resume {kept}" in str(raised.value)


def test_the_last_upload_outlasts_a_passing_outage(uri, bucket, outage, monkeypatch, tmp_path):
    def play_as_the_store_goes_down(agent, play=Agent.evaluate):
        episodes = play(agent)
        outage.append(True)
        threading.Timer(2, outage.clear).start()
        return episodes

    monkeypatch.setattr(Agent, "evaluate", play_as_the_store_goes_down)
    pretrain(uri)
    assert "one/summary.json" in keys(bucket)
    assert list(tmp_path.glob("ellm-run-*")) == []


def test_half_a_download_never_replaces_what_is_stored(uri, bucket, monkeypatch):
    def break_off(source, target, copy=fs.copy_files, **options):
        copy(source, target, **options)
        if target.endswith("stats.jsonl") and "source_filesystem" in options:
            os.truncate(target, 5)
            raise OSError("the connection was lost")

    pretrain(uri)
    size = bucket.Object("one/stats.jsonl").content_length
    monkeypatch.setattr(fs, "copy_files", break_off)
    with pytest.raises(ellm.InputError, match="the connection was lost"):
        ellm.resume(uri, steps=4000, progress=False)
    assert bucket.Object("one/stats.jsonl").content_length == size > 5
