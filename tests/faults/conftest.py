import pytest

import openatc
from onnx_helpers import parse

# y = x + n, by n additions of 1.
COUNTER = """g (int64 n, float[2] x) => (float[2] y) {
    [counter] y = Loop(n, "", x) <body = b (int64 i, bool go, float[2] a) => (bool on, float[2] s) {
        one = Constant<value = float {1}>()
        on = Identity(go)
        s = Add(a, one) }> }"""


@pytest.fixture
def counter(tmp_path):
    return openatc.compile(parse(COUNTER), tmp_path / "counter")
