"""Python and the programs under a real cap. out_of_memory_test.cc fails each allocation in turn."""

import resource
import subprocess
import sys

import numpy as np
import onnx
import pytest

import openatc
from onnx_helpers import parse

pytestmark = pytest.mark.caps_memory

MIB = 2**20
SUM_BELOW = """g (int64 n) => (int64 y) <int64 zero = {0}, int64 one = {1}> {
    all = Range(zero, n, one)
    y = ReduceSum<keepdims = 0>(all) }"""
SCRIPT = """
import resource, sys
import numpy as np, openatc, pytest

with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
model = openatc.Model(sys.argv[1], threads=1)
with pytest.raises(openatc.OutOfMemoryError):
    model.run([np.array(2**26)])
with pytest.raises(openatc.OutOfMemoryError):
    openatc.compile("any.onnx", sys.argv[1], op_register_files="/dev/zero")
assert model.run([np.array(100)])[0] == 4950
del model

# There is no room for most of their stacks.
try:
    assert openatc.Model(sys.argv[1], threads=1000).run([np.array(100)])[0] == 4950
except MemoryError:
    pass
assert openatc.Model(sys.argv[1], threads=1).run([np.array(100)])[0] == 4950
"""


def capped(mib, *words):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mib * MIB, mib * MIB))

    return subprocess.run(words, capture_output=True, text=True, preexec_fn=cap, timeout=120)


def test_python_gets_an_exception_and_goes_on(tmp_path):
    subprocess.run(
        [sys.executable, "-c", SCRIPT, openatc.compile(parse(SUM_BELOW), tmp_path / "m")],
        check=True,
    )


def test_the_programs_fail_with_an_error_or_succeed(tmp_path):
    text = "g (float[1,1024] x) => (float[1,4096] y) { y = MatMul(x, w) }"
    onnx.save(
        parse(text, initializers={"w": np.ones((1024, 4096), np.float32)}), tmp_path / "m.onnx"
    )
    np.save(tmp_path / "x.npy", np.ones((1, 1024), np.float32))
    atc = ["atc", f"--model={tmp_path}/m.onnx", "--framework=5", f"--output={tmp_path}/m"]
    run = ["omtool", "run", tmp_path / "m.om", tmp_path / "x.npy", "--copy", f"--output={tmp_path}"]
    for words in (atc, run):
        # Below this, the system cannot start the program.
        floor = next(
            mib for mib in range(8, 400, 8) if capped(mib, words[0], "--help").returncode == 0
        )
        for mib in range(floor, 1000, 6):
            result = capped(mib, *words)
            if result.returncode == 0:
                break
            assert result.returncode == 1 and "[OUT_OF_MEMORY]" in result.stderr, result.stderr
        assert result.returncode == 0 and mib > floor
    assert (np.load(tmp_path / "output_0.npy") == 1024).all()
