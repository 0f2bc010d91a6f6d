"""No command replaces a user's file unasked, a run's file ever, or another command's output."""

import shutil

import pytest

import ellm
from ellm.cli import main
from ellm.store.outputs import OutputFile, empty_folder, output_folder
from ellm_common.files import replacing
from tests.helpers.servers import ROOT


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(ROOT / "tests/stored/v1/run", tmp_path / "run")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write(file, text):
    with file.draft() as draft:
        draft.write_text(text)


@pytest.mark.parametrize("command", ["export --out", "play --video", "eval --video"])
def test_a_command_refuses_an_existing_file_and_even_with_force_a_runs(command, run, capsys):
    name, option = command.split()
    (mine := run.parent / "mine.gif").write_text("mine")
    before = contents(run.parent)
    assert main([name, str(run), option, str(mine)]) == 2
    assert "overwrite it with --force" in capsys.readouterr().err
    assert main([name, str(run), option, str(run / "config.json"), "--force"]) == 2
    assert "belongs to the run" in capsys.readouterr().err
    assert contents(run.parent) == before


@pytest.mark.parametrize(
    "name",
    [
        *("run/stats.jsonl", "run/quality.json", "run/summary-9.json", "run/prompts/a.gif"),
        *("run/checkpoints/../run.json", "run/best", "saved/a.gif", "link"),
    ],
)
def test_a_runs_names_are_refused_however_they_are_reached(run, name):
    (run.parent / "saved").symlink_to(run / "checkpoints")
    (run.parent / "link").symlink_to(run / "config.json")
    with pytest.raises(ellm.InputError, match="belongs to the run"):
        OutputFile.checked(run.parent / name, force=True)


def test_no_folder_of_output_goes_among_a_runs_files(run):
    before = contents(run)
    for call in (ellm.report, ellm.record_dataset):
        with pytest.raises(ellm.InputError, match="belongs to the run"):
            call(run, out=run / "checkpoints" / "step-9")
    assert contents(run) == before


def test_force_replaces_a_users_file_beside_a_runs(run):
    write(OutputFile.checked(run / "agent.onnx", force=False), "first")
    write(OutputFile.checked(run / "agent.onnx", force=True), "second")
    assert (run / "agent.onnx").read_text() == "second"


def test_of_two_commands_for_one_name_the_slower_is_refused(tmp_path):
    slow, fast = (OutputFile.checked(tmp_path / "a", force=False) for _ in range(2))
    write(fast, "fast")
    with pytest.raises(ellm.InputError, match="exists"):
        write(slow, "slow")
    assert contents(tmp_path) == {tmp_path / "a": b"fast"}


def test_drafts_touch_neither_each_other_nor_a_users_file(tmp_path):
    (tmp_path / "a.partial").write_text("mine")
    with replacing(tmp_path / "a") as slow:
        slow.write("slow")
        with replacing(tmp_path / "a") as fast:
            fast.write("the faster")
        assert (tmp_path / "a").read_text() == "the faster"
    assert contents(tmp_path) == {tmp_path / "a": b"slow", tmp_path / "a.partial": b"mine"}


def test_a_folder_takes_one_command_at_a_time(run, tmp_path):
    with empty_folder(tmp_path / "out") as out:
        for call in (ellm.collect_labels, lambda out: ellm.report(run, out=out)):
            with pytest.raises(ellm.InputError, match="another command is writing"):
                call(out)
        (out / "a").write_text("first")
    with output_folder(out):
        assert contents(out) == {out / "a": b"first"}


def test_a_forced_cache_export_spares_a_runs_files(run, tmp_path):
    with pytest.raises(ellm.InputError, match="belongs to the run"):
        ellm.export_cache(run / "stats.jsonl", overrides={"cache.dir": tmp_path}, force=True)
