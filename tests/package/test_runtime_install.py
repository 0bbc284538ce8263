"""The runtime-only install, in a root that has nothing else but libc and libstdc++."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import openatc
from onnx_helpers import assert_close, parse, random
from scripts.sources import ROOT

# A user namespace gives the right to change root, and /proc is there as in any container.
UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.fixture(scope="module")
def slim_root(tmp_path_factory):
    """Has the runtime in /opt/openatc, where it was not installed."""
    if subprocess.run([*UNSHARE, "true"]).returncode != 0:
        pytest.skip("this system allows no user namespaces")
    root = tmp_path_factory.mktemp("root")
    subprocess.run([ROOT / "build.sh", "install", "--runtime", root / "first"], check=True)
    for folder in ("opt", "proc"):
        (root / folder).mkdir()
    (root / "first").rename(root / "opt/openatc")

    def system_library(name):
        return subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()

    # ldd adds what libstdc++ needs itself: libc, libm, libgcc_s and the loader.
    listing = subprocess.check_output(["ldd", system_library("libstdc++.so.6")], text=True)
    files = [Path(file) for file in re.findall(r"(/\S+) \(", listing)]
    libc_folder = next(file.parent for file in files if file.name == "libc.so.6")
    for file in [*files, libc_folder / "libstdc++.so.6", libc_folder / "libpthread.so.0"]:
        (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))
    return root


def run_in(root, *command):
    unshare = [shutil.which(UNSHARE[0]), *UNSHARE[1:], f"--root={root}", "--wd=/"]
    return subprocess.run([*unshare, *command], env={}, capture_output=True, text=True)


def test_a_model_runs(slim_root):
    x, w = random(5, 8, seed=1), random(8, 3, seed=2)
    text = "g (float[N,8] x) => (float[N,3] y) { t = MatMul(x, w) y = Relu(t) }"
    openatc.compile(parse(text, initializers={"w": w}), slim_root / "net")
    np.save(slim_root / "x.npy", x)
    result = run_in(slim_root, "/opt/openatc/bin/omtool", "run", "net.om", "x.npy", "--output=out")
    assert result.returncode == 0, result.stderr
    assert_close(np.load(slim_root / "out/output_0.npy"), np.maximum(x @ w, 0))


def test_the_root_lacks_what_the_usual_install_needs(slim_root, install_prefix):
    for file in ("bin/omtool", "lib/libopenatc.so"):
        (slim_root / "usual" / file).parent.mkdir(parents=True)
        shutil.copy(install_prefix / file, slim_root / "usual" / file)
    assert "cannot open shared object" in run_in(slim_root, "/usual/bin/omtool", "--help").stderr


def test_it_has_no_compiler(slim_root):
    names = [file.name for file in (slim_root / "opt/openatc").rglob("*")]
    assert "libopenatc.so" in names
    assert not [name for name in names if re.search(r"^atc|_compiler|onnx|protobuf\.so", name)]
