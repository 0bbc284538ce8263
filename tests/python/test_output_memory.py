"""Who owns the memory of outputs, and how much of it a model keeps."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

import openatc
from onnx_helpers import assert_close, load, parse, random

RELU = "g (float[n] x) => (float[n] y) { y = Relu(x) }"
# Nothing but `all`, in the arena, takes memory.
SUM = "g (float[n] x, float[m, 1] r) => (y) { all = Add(x, r) y = ReduceMax(all) }"
PRELUDE = """
import resource, sys
import numpy as np, openatc

def mib(field):
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[field]) * resource.getpagesize() / 2**20

def allow(more_mib):
    cap = int(mib(0) + more_mib) << 20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

relu, total = (openatc.Model(path, threads=1) for path in sys.argv[1:])
"""


def arrays_in(value):
    if isinstance(value, list):
        return [array for item in value for array in arrays_in(item)]
    return [value]


@pytest.mark.parametrize("optimize", [False, True])
def test_outputs_share_no_memory(optimize):
    text = """g (float[2, 2] x, seq(float) given, bool c) => (y, twice, same, passed, held, item,
                                                               flat, rows, fixed, picked) {
        y = Neg(x)
        twice = SequenceConstruct(y, y, x)
        same = Identity(twice)
        passed = Identity(given)
        held = Optional(y)
        item = SequenceAt(twice, zero)
        flat = Flatten<axis = 0>(y)
        rows = SplitToSequence(y)
        fixed = SequenceConstruct(w, w)
        picked = If(c) <then_branch = t () => (a) { a = SequenceConstruct(w, y) },
                        else_branch = e () => (b) { b = Identity(twice) }> }"""
    x, w, given = random(2, 2), random(2, 2, seed=1), random(3)
    model = load(parse(text, initializers={"w": w, "zero": np.array(0)}), optimize=optimize)
    twice, rows = [-x, -x, x], [-x[:1], -x[1:]]
    expected = [-x, twice, twice, [given] * 2, -x, -x, -x.reshape(1, 4), rows, [w, w], [w, -x]]
    for _ in range(2):
        outputs = model.run([x, [given, given], np.array(True)])
        assert_close(outputs, expected, rtol=0, atol=0)
        for a, b in itertools.combinations([x, given, *arrays_in(outputs)], 2):
            assert not np.shares_memory(a, b)
        for array in arrays_in(outputs):
            array[...] = 99


def succeeds(script, folder):
    paths = [openatc.compile(parse(text), folder / f"m{i}") for i, text in enumerate([RELU, SUM])]
    subprocess.run([sys.executable, "-c", PRELUDE + script, *paths], check=True)


@pytest.mark.caps_memory
def test_dropped_outputs_go_back_to_the_system(tmp_path):
    script = """
x = np.ones(2**20, np.float32)
np.ones(2**22, np.float32)  # once this is freed, malloc maps no block of the outputs' size
before = mib(1)
results = [relu.run([x]) for _ in range(60)]
assert mib(1) - before > 230
del results
assert mib(1) - before < 24, mib(1) - before
"""
    succeeds(script, tmp_path)


def test_two_runs_take_turns_with_their_buffers():
    model, x = load(parse(RELU)), np.ones(3 << 20, np.float32)
    addresses = set()
    for _ in range(6):
        (y,) = model.run([x])
        addresses.add(y.ctypes.data)
    assert len(addresses) == 2


@pytest.mark.caps_memory
def test_idle_outputs_and_arenas_give_way_to_another_model(tmp_path):
    script = """
x, rows = np.ones(2**24, np.float32), np.ones((64, 1), np.float32)
allow(100)
for _ in range(2):
    assert relu.run([x])[0][-1] == 1
    assert total.run([x[: 2**18], rows])[0] == 2
(held,) = relu.run([x])
try:
    total.run([x[: 2**18], rows])
except openatc.OutOfMemoryError:
    sys.exit(int(held.min() != 1))
sys.exit("the cap has room for both")
"""
    succeeds(script, tmp_path)
