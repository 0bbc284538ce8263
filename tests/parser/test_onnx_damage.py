"""A damaged model compiles or is refused, and never ends the process."""

import numpy as np
import pytest

import openatc
from onnx_helpers import parse

MODEL = """<ir_version: 10, opset_import: ["": 18, "my": 1]>
g (bool c, int64 n, float[N, 2] x, optional(float[2]) o) => (y, t, u, q) <float[2] w = {1, 2}> {
  a = my.F <k = 0.5> (x)
  b = If(c) <then_branch = t () => (r) { r = Add(a, w) },
             else_branch = e () => (r) { r = OptionalGetElement(o) }>
  y, steps = Loop(n, c, b) <body = l (i, go, v) => (go, v2, i) { v2 = Concat <axis = 0> (v, v) }>
  t, u = Scan(w, x) <num_scan_inputs = 1, scan_output_axes = [1],
                     body = s (p, row) => (sum, row) { sum = Add(p, row) }>
  rows = SplitToSequence <keepdims = 0> (x)
  mapped = SequenceMap(rows) <body = m (item) => (r) { r = Mul(item, w) }>
  q = ConcatFromSequence <axis = 0> (mapped) }
<domain: "my", opset_import: ["": 18]>
F <k: float = 1.0> (v) => (z) { z = LeakyRelu <alpha: float = @k> (v) }"""


@pytest.mark.filterwarnings("ignore::openatc.ModelWarning")
def test_changed_bytes(tmp_path):
    intact = parse(MODEL).SerializeToString()
    openatc.compile(intact, tmp_path / "intact")
    rng = np.random.default_rng(0)
    causes = set()
    for _ in range(1500):
        damaged = bytearray(intact)
        # Bytes of the model itself make valid names and tags more often than random ones.
        damaged[rng.integers(len(intact))] = intact[rng.integers(len(intact))]
        try:
            openatc.compile(damaged, tmp_path / "damaged")
        except openatc.Error as error:
            assert error.code != "INTERNAL_ERROR" and error.fix, str(error)
            causes.add(error.cause)
    assert len(causes) > 20
