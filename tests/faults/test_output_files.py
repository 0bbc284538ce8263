"""A program that is killed, or finds the disk full, leaves each old file or the whole new one."""

import itertools
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_helpers import parse, random

ATC = ["atc", "--model=../net.onnx", "--framework=5", "--output=net"]
JOBS = {
    "model": ATC,
    "side files": [*ATC, "--save_original_model=true", "--check_report=report.json"],
    "json": ["atc", "--mode=1", "--om=../net.om", "--json=net.json"],
    "run": ["omtool", "run", "../net.om", "../x.npy", "--output=."],
}


@pytest.fixture(scope="module")
def failing_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("disk") / "failing_disk.so"
    source = Path(__file__).with_name("failing_disk.c")
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.fixture
def folder(tmp_path):
    """An empty one, beside a model and its input."""
    text = "g (float[1500] x) => (float[1500] y) { y = Add(x, w) }"
    onnx.save(parse(text, initializers={"w": random(1500)}), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", random(1500))
    (tmp_path / "out").mkdir()
    subprocess.run(ATC, cwd=tmp_path / "out", check=True, capture_output=True)
    (tmp_path / "out/net.om").rename(tmp_path / "net.om")
    return tmp_path / "out"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def make_old(folder, names):
    for path in folder.iterdir():
        path.unlink()
    for name in names:
        (folder / name).write_bytes(b"old")


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    ("job", "fault", "is_named"),
    [
        *itertools.product(["model"], ["kill", "full"], [False, True]),
        ("side files", "full", False),
        ("json", "kill", False),
        ("run", "kill", False),
    ],
)
@pytest.mark.unsanitized("it preloads a library")
def test_a_fault_at_each_step_of_writing(failing_disk, folder, job, fault, is_named):
    subprocess.run(JOBS[job], cwd=folder, check=True, capture_output=True)
    new = files_in(folder)
    env = {**os.environ, "DISK_FAULT": fault, **({"DISK_NAMED": "1"} if is_named else {})}
    env["LD_PRELOAD"] = str(failing_disk)
    is_named = is_named or not has_unnamed_files(folder)
    spoilt = set()
    for step in itertools.count():
        make_old(folder, new)
        env["DISK_STEP"] = str(step)
        result = subprocess.run(JOBS[job], cwd=folder, env=env, capture_output=True, text=True)
        found = files_in(folder)
        call = re.match(r"spoilt (\w+)", result.stderr)
        if call is None:
            assert (result.returncode, found) == (0, new), result.stderr
            break
        spoilt.add(call[1])
        assert all(found[name] in (b"old", new[name]) for name in new), call[1]
        if fault == "full":
            assert result.returncode == 1 and "free some disk space" in result.stderr
        else:
            assert result.returncode == -signal.SIGKILL
        if fault == "full" or not (is_named or call[1] in ("close", "rename")):
            assert found.keys() == new.keys(), call[1]
    assert spoilt >= {"write", "fsync", "close", "rename"}


@pytest.mark.parametrize("job", ["model", "run"])
def test_a_limit_on_file_size_is_an_error(folder, job):
    make_old(folder, ["net.om", "output_0.npy"])
    result = subprocess.run(
        JOBS[job],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert result.returncode == 1 and "File too large" in result.stderr
    assert files_in(folder) == {"net.om": b"old", "output_0.npy": b"old"}


@pytest.mark.parametrize("words", [["atc", "--model=absent.onnx"], ["omtool", "info", "absent.om"]])
def test_an_error_that_cannot_be_printed_still_gives_the_status(words):
    with open("/dev/full", "w") as full:
        assert subprocess.run(words, stdout=full, stderr=full).returncode == 1
