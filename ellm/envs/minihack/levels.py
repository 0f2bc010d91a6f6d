"""Compiles MiniHack's levels, in place of its shell script.

That script splits a path at a space, and nothing checks whether it worked. Without its level, the
game is ordinary NetHack.
"""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from minihack import base

import ellm


def install_compiler() -> None:
    """Makes every MiniHack game use `compile_level`. A game calls it while it is being made."""
    base.MiniHack._patch_nhdat = compile_level


def compile_level(engine: Any, description: str) -> None:
    """Puts a level in the engine's data file. The description is its text, or a `.des` file."""
    if description.endswith(".des"):
        given = Path(description)
        description = (given if given.exists() else base.PATH_DAT_DIR / given).read_text()
    folder = Path(engine.nethack._vardir)
    library = shutil.copytree(base.LIB_DIR, folder / "lib", dirs_exist_ok=True)
    source = library / "mylevel.des"
    source.write_text(description)
    _run("lev_comp", [source.name], library)
    source.unlink()
    _run("dlb", ["cf", "nhdat", *sorted(each.name for each in library.iterdir())], library)
    (library / "nhdat").replace(folder / "nhdat")


def _run(tool: str, arguments: list[str], folder: Path) -> None:
    command = [str(Path(base.HACKDIR, tool)), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        output = (done.stderr + done.stdout).strip()
        raise ellm.RunError(f"MiniHack's level could not be compiled; {tool} says: {output}")
