"""Fixtures for every Python test. The built programs come first on PATH."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parent.parent / "build"
os.environ["PATH"] = f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"
# The user's own packages must not change what the tests see.
os.environ.pop("ASCEND_CUSTOM_OPP_PATH", None)


@pytest.fixture(scope="session")
def install_prefix(tmp_path_factory):
    """An install of the build, which has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True, capture_output=True
    )
    return (folder / "first").rename(folder / "moved")
