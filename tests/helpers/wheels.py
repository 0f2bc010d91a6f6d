"""Builds and installs the package as a user would get it."""

import shutil
import subprocess
import sys
from pathlib import Path

from ellm.shadowing import PACKAGES

CHECKOUT = Path(__file__).parents[2]


def package_files(root):
    paths = (path for name in PACKAGES for path in (root / name).rglob("[!.]*"))
    return {e.relative_to(root) for e in paths if e.is_file() and "__pycache__" not in e.parts}


def install_wheel(root):
    """Into `root/site`, without its dependencies. Building in the checkout would litter it."""
    source, site = root / "source", root / "site"
    for name in PACKAGES:
        shutil.copytree(
            CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    _pip("wheel", source, "--wheel-dir", root)
    _pip("install", *root.glob("*.whl"), "--target", site)
    return site


def _pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--no-deps", "--quiet"], check=True)
