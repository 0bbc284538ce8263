"""Runs the cases of clients.py, in an environment that has KServe and tritonclient."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import openatc
from onnx_helpers import parse
from scripts.sources import BUILD

HERE = Path(__file__).parent
TYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float double bfloat16 string"
)


def serving_python():
    requirements = HERE / "requirements.txt"
    key = hashlib.sha256(requirements.read_bytes()).hexdigest()[:16]
    folder = Path(sys.prefix).parent / f"serve-env-{key}"
    python = folder / "bin/python"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
            subprocess.run([*pip, "--no-compile", "--requirement", requirements], check=True)
            (folder / "installed").touch()
    return python


def write_model(path):
    """Reverses a vector of each type, applies a plugin's operator, and counts to `turns`."""
    types = TYPES.split()
    model = parse(f"""
        net ({", ".join(f"{t}[?] in_{t}" for t in types)}, float[n,2] x, int64 turns)
            => ({", ".join(f"{t}[?] out_{t}" for t in types)}, float[n,2] y, int64 count)
            <int64[1] back = {{-1}}, int64[1] far = {{-1000000000}}, int64[1] axis = {{0}},
             int64 zero = {{0}}> {{
          {" ".join(f"out_{t} = Slice(in_{t}, back, far, axis, back)" for t in types)}
          y = com.example.Triple(x)
          count = Loop(turns, "", zero) <body = step (int64 i, bool go, int64 a) => (on, b) {{
            on = Identity(go)
            b = Add(a, i)
          }}>
        }}""")
    onnx.save(model, path)


@pytest.mark.unsanitized("its environment has a Python of its own")
def test_clients_of_a_served_model(tmp_path):
    write_model(tmp_path / "net.onnx")
    result = subprocess.run(
        [serving_python(), "-m", "pytest", "-q", "-c", os.devnull, "--noconftest"]
        + ["-p", "no:cacheprovider", f"--basetemp={tmp_path / 'cases'}", HERE / "clients.py"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(BUILD / "python")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_names_the_extra_that_is_missing(tmp_path):
    (tmp_path / "kserve.py").write_text("raise ModuleNotFoundError('no kserve')")
    path = os.pathsep.join([str(tmp_path), str(Path(openatc.__file__).parents[1])])
    result = subprocess.run(
        [sys.executable, "-m", "openatc.serve", "net.om"],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "pip install 'openatc[serve]'" in result.stderr
