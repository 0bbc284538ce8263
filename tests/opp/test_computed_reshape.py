"""A computed entry of a Reshape's target that turns out to be 0 or -1 is no size."""

import numpy as np
import pytest

from error_helpers import refused
from onnx_helpers import assert_close, compiled_text, load, parse, random, run_onnxruntime

# The input is flattened, so that the Reshape under test is not its mirror image.
REGROUP = """g (float[b, s, 4] x) => (y, sizes) {{
    rows = Flatten<axis = 2>(x)
    work = Relu(rows)
    leading = Shape<end = 2>(x)
    last = Constant<value_ints = [{last}]>()
    target = Concat<axis = 0>(leading, last)
    y = Reshape<allowzero = {allowzero}>(work, target)
    sizes = Shape(y)
}}"""


def agrees(model, loaded, **shapes):
    feeds = {name: random(*shape) for name, shape in shapes.items()}
    assert_close(loaded.run(feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize("optimize", [True, False])
def test_a_size_from_another_input_may_copy(optimize):
    model = parse("""g (float[n, 6] x, float[m, 6] like) => (y, sizes) {
        target = Shape(like)
        y = Reshape(x, target)
        sizes = Shape(y)
    }""")
    loaded = load(model, optimize=optimize)
    agrees(model, loaded, x=(5, 6), like=(5, 6))
    assert loaded.run({"x": random(5, 6), "like": random(0, 6)})[1].tolist() == [5, 6]


def test_a_size_from_another_input_may_be_what_remains():
    model = parse("""g (float[n, 6] x, float[m] like) => (sizes) {
        m = Shape(like)
        two = Constant<value_ints = [2]>()
        first = Sub(m, two)
        target = Concat<axis = 0>(first, two)
        y = Reshape<allowzero = 1>(x, target)
        sizes = Shape(y)
    }""")
    assert load(model).run({"x": random(5, 6), "like": random(1)})[0].tolist() == [15, 2]


def test_regrouping_keeps_its_sizes_and_takes_an_empty_batch():
    model = parse(REGROUP.format(last=4, allowzero=0))
    assert "f32[b,s,4]\n" in compiled_text(model).replace(' at "y"', "")
    loaded = load(model)
    for shape in [(2, 3, 4), (0, 3, 4), (1, 1, 4)]:
        agrees(model, loaded, x=shape)


@pytest.mark.parametrize(("last", "shape"), [(4, (0, 0, 4)), (-1, (2, 0, 4))])
def test_a_regrouped_size_that_would_copy_is_refused_and_the_remedy_works(last, shape):
    model = parse(REGROUP.format(last=last, allowzero=0))
    loaded = load(model)
    with refused('node "y" (Reshape', "entry s is 0", "--input_shape"):
        loaded.run({"x": np.zeros(shape, np.float32)})
    agrees(model, loaded, x=(2, 3, 4))
    agrees(model, load(model, input_shape="x:" + ",".join(map(str, shape))), x=shape)


def test_allowzero_needs_no_check():
    model = parse(REGROUP.format(last=4, allowzero=1))
    assert "RequireSize" not in compiled_text(model)
    assert load(model).run({"x": random(0, 0, 4)})[1].tolist() == [0, 0, 4]


def test_a_branch_that_is_not_taken_checks_nothing():
    model = parse("""g (float[b, s, 4] x, bool regroups) => (sizes) {
        sizes = If(regroups) <
            then_branch = yes () => (a) {
                rows = Flatten<axis = 2>(x)
                target = Shape(x)
                y = Reshape(rows, target)
                a = Shape(y)
            },
            else_branch = no () => (a) { a = Shape(x) }>
    }""")
    loaded, x = load(model), random(0, 0, 4)
    assert loaded.run({"x": x, "regroups": np.array(False)})[0].tolist() == [0, 0, 4]
    with refused("entry s is 0"):
        loaded.run({"x": x, "regroups": np.array(True)})


def test_attention_on_merged_heads_is_still_recognised():
    model = parse("""g (float[b, 3, l, 4] q4, float[b, 3, s, 4] k4, float[b, 1, l, s] m) => (y)
            <int64[1] heads = {3}, int64[2] rest = {-1, 4}> {
        b = Shape<end = 1>(q4)
        all = Mul(b, heads)
        flat = Concat<axis = 0>(all, rest)
        q = Reshape(q4, flat)
        v = Reshape(k4, flat)
        k = Transpose<perm = [0, 2, 1]>(v)
        qk = MatMul(q, k)
        lengths = Shape<start = 1>(qk)
        wide = Concat<axis = 0>(b, heads, lengths)
        narrow = Concat<axis = 0>(all, lengths)
        split = Reshape(qk, wide)
        masked = Add(split, m)
        back = Reshape(masked, narrow)
        p = Softmax(back)
        y = MatMul(p, v)
    }""")
    text = compiled_text(model)
    assert "FusedAttention(" in text and "Softmax(" not in text
    agrees(model, load(model), q4=(2, 3, 5, 4), k4=(2, 3, 7, 4), m=(2, 1, 5, 7))
