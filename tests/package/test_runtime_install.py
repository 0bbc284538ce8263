"""The runtime-only install, in a root that has nothing else but libc and libstdc++."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import openatc
from onnx_helpers import assert_close, parse, random
from openatc import sysconfig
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


def run_in(root, *command, has_proc=True):
    flags = UNSHARE[1:] if has_proc else UNSHARE[1:-1]
    unshare = [shutil.which(UNSHARE[0]), *flags, f"--root={root}", "--wd=/"]
    # Without /proc, a program cannot find libraries relative to itself.
    env = {} if has_proc else {"LD_LIBRARY_PATH": "/opt/openatc/lib:/opt/openatc/lib/openatc"}
    return subprocess.run([*unshare, *command], env=env, capture_output=True, text=True)


def test_a_model_runs(slim_root):
    x, w = random(5, 8, seed=1), random(8, 3, seed=2)
    text = "g (float[N,8] x) => (float[N,3] y) { t = MatMul(x, w) y = Relu(t) }"
    openatc.compile(parse(text, initializers={"w": w}), slim_root / "net")
    np.save(slim_root / "x.npy", x)
    result = run_in(slim_root, "/opt/openatc/bin/omtool", "run", "net.om", "x.npy", "--output=out")
    assert result.returncode == 0, result.stderr
    assert_close(np.load(slim_root / "out/output_0.npy"), np.maximum(x @ w, 0))


def test_images_and_archives_are_read(slim_root):
    x = np.arange(24, dtype=np.uint8).reshape(1, 2, 4, 3)
    text = "g (uint8[1,2,4,3] x) => (float[1,2,4,3] y) { y = Cast<to=1>(x) }"
    openatc.compile(parse(text), slim_root / "cast")
    Image.fromarray(x[0]).save(slim_root / "x.png")
    np.savez_compressed(slim_root / "y.npz", y=x)
    result = run_in(slim_root, "/opt/openatc/bin/omtool", "diff", "cast.om", "y.npz", "x.png")
    assert result.returncode == 0, result.stderr


def test_a_model_with_an_embedded_plugin_runs(slim_root, tmp_path):
    (tmp_path / "op_proto").mkdir()
    source = ROOT / "tests/plugins/sources/answer.cc"
    flags = ["-DANSWER=42", *sysconfig.get_compile_flags(), *sysconfig.get_link_flags()]
    library = tmp_path / "op_proto/libanswer.so"
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library, *flags], check=True)
    text = """<ir_version: 10, opset_import: ["": 22, "test": 1]>
        g (float[2] x) => (float[2] y) { a = test.Answer(x) y = Add(x, a) }"""
    onnx.save(parse(text), tmp_path / "net.onnx")
    atc = ["atc", f"--model={tmp_path}/net.onnx", f"--output={slim_root}/whole", "--embed_opp"]
    environment = {**os.environ, "ASCEND_CUSTOM_OPP_PATH": str(tmp_path)}
    summary = subprocess.check_output(atc, env=environment, text=True)
    assert "/libanswer.so (embedded): Answer\n" in summary
    np.save(slim_root / "pair.npy", np.float32([1, 2]))

    run = ["/opt/openatc/bin/omtool", "run", "whole.om", "pair.npy"]
    assert "opts in" in run_in(slim_root, *run, "--output=never").stderr
    run.append("--trust_embedded_code")
    result = run_in(slim_root, *run, "--output=from_memory")
    assert result.returncode == 0, result.stderr
    assert np.load(slim_root / "from_memory/output_0.npy").tolist() == [43, 44]
    diff = [run[0], "diff", *run[2:]]
    assert run_in(slim_root, *diff, "--expect=from_memory/output_0.npy").returncode == 0
    error = run_in(slim_root, *diff, "--expect=pair.npy").stderr
    assert 'custom operators before it: "Answer"' in error

    assert "mount /proc" in run_in(slim_root, *run, "--output=never", has_proc=False).stderr
    (slim_root / "tmp").mkdir()
    result = run_in(slim_root, *run, "--output=from_tmp", has_proc=False)
    assert result.returncode == 0, result.stderr
    assert np.load(slim_root / "from_tmp/output_0.npy").tolist() == [43, 44]
    assert not list((slim_root / "tmp").iterdir())


def test_the_root_lacks_what_the_usual_install_needs(slim_root, install_prefix):
    for file in ("bin/omtool", "lib/libopenatc.so"):
        (slim_root / "usual" / file).parent.mkdir(parents=True)
        shutil.copy(install_prefix / file, slim_root / "usual" / file)
    assert "cannot open shared object" in run_in(slim_root, "/usual/bin/omtool", "--help").stderr


def test_it_has_no_compiler(slim_root):
    names = [file.name for file in (slim_root / "opt/openatc").rglob("*")]
    assert "libopenatc.so" in names
    assert not [name for name in names if re.search(r"^atc|_compiler|onnx|protobuf\.so", name)]
