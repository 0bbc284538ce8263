"""Fixtures for every Python test. The built programs come first on PATH."""

import os
import subprocess
import sys

import pytest

from scripts import sanitizers
from scripts.sources import BUILD, SANITIZER

sys.path.insert(0, str(BUILD / "python"))
os.environ["PATH"] = f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"
# The user's own packages must not change what the tests see.
os.environ.pop("ASCEND_CUSTOM_OPP_PATH", None)
if SANITIZER:
    # The programs that tests build with CMake must load the sanitizer's library first too.
    _flags = (BUILD / "lib/pkgconfig/openatc.pc").read_text().partition("Libs:")[2]
    os.environ["LDFLAGS"] = _flags.split()[0]


def _suits_the_sanitizer(test):
    marks = {mark.name for mark in test.iter_markers()}
    is_wanted = SANITIZER == "address" or "threaded" in marks
    return is_wanted and not marks & {"caps_memory", "unsanitized"}


def pytest_collection_modifyitems(config, items):
    if SANITIZER:
        config.hook.pytest_deselected(items=[i for i in items if not _suits_the_sanitizer(i)])
        items[:] = filter(_suits_the_sanitizer, items)


@pytest.fixture(autouse=bool(SANITIZER))
def _no_sanitizer_report():
    yield
    if reports := sanitizers.take_reports():
        pytest.fail("\n\n".join(reports), pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def _no_state_in_the_real_home(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def install_prefix(tmp_path_factory):
    """An install of the build, which has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", folder / "first"],
        check=True,
        capture_output=True,
    )
    return (folder / "first").rename(folder / "moved")
