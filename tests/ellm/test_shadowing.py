import subprocess
import sys
from pathlib import Path

import pytest

from ellm.shadowing import PACKAGES, check_working_folder
from tests.helpers.processes import Command
from tests.helpers.wheels import CHECKOUT


@pytest.mark.parametrize("name", ["learner.py", "actors/__init__.py"])
def test_a_users_module_with_one_of_our_names_is_named(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("raise SystemExit('it was imported')")
    message = f"{tmp_path / Path(name).parts[0]} hides ellm-rl's own package"
    command = Command("config", cwd=tmp_path).finish(2)
    assert command.stderr.startswith(f"error: {message}")
    program = Command("-c", "import ellm", program=[sys.executable], cwd=tmp_path).finish(1)
    assert f"ImportError: {message}" in program.stderr


def test_what_would_hide_ours_from_rays_workers_is_refused(tmp_path, monkeypatch):
    (tmp_path / "learner.py").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"learner\.py hides"):
        check_working_folder()


def test_the_checkout_and_plain_folders_hide_nothing(tmp_path, monkeypatch):
    assert all((CHECKOUT / name / file).exists() for name, file in PACKAGES.items())
    (tmp_path / "actors").mkdir()
    for folder in (CHECKOUT, tmp_path):
        monkeypatch.chdir(folder)
        check_working_folder()
    assert '"method": "ellm"' in Command("config", cwd=tmp_path).finish().stdout


def test_importing_the_package_or_its_command_line_loads_neither_torch_nor_ray():
    script = "import sys, ellm.cli; assert not {'torch', 'ray'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
