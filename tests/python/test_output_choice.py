"""A run computes only the outputs, and the positions, that it is asked for."""

import numpy as np
import pytest

from error_helpers import refused
from onnx_helpers import assert_close, load, parse, random, run_onnxruntime
from tiny_decoders import Judge, grouped_decoder, spelled_out_decoder, tokens


def test_other_outputs_are_not_computed():
    text = """g (float[3] x, int64[1] i) => (float[3] a, float[1] b, float[3] c) {
        a = Neg(x)  b = Gather(x, i)  c = Abs(a) }"""
    model, x = load(parse(text)), random(3)
    feeds = [x, np.array([7])]
    with refused("7"):
        model.run(feeds)
    results = model.run(feeds, outputs=["c", "a", "c"])
    assert_close(results, [abs(x), -x, abs(x)])
    assert not np.shares_memory(results[0], results[2])
    assert model.run(feeds, outputs=[]) == []
    for count in range(1, 20):
        assert_close(model.run(feeds, outputs=["a"] * count), [-x] * count)
    with refused('output "d"', '"a", "b", "c"'):
        model.run(feeds, outputs=["d"])
    with refused("['a']"):
        model.run(feeds, outputs="a")
    with refused('output "a"', "[batch,position,...]"):
        model.run(feeds, last_position=True)


@pytest.mark.parametrize("make", [grouped_decoder, spelled_out_decoder])
def test_last_position_of_a_decoder(make):
    source = make()
    model, judge = load(source), Judge(source, batch=2)
    stream = model.stream()
    for count in (9, 1):
        feeds = judge.feeds(tokens(2, count))
        explicit = model.run(feeds | judge.pasts(), last_position=True)
        last = judge.run(feeds)[:, -1:]
        assert_close(explicit, [last, *judge.caches], atol=1e-4)
        assert_close(stream.run(feeds, last_position=True), [last], atol=1e-4)


def test_earlier_rows_are_not_computed():
    """A division by zero in them would be an error."""
    text = """g (int64[b,n,4] x, int64[b,n,4] d) => (float[b,n,3] logits) {
        q = Div(x, d)  f = Cast<to=1>(q)  h = MatMul(f, w)  r = Add(h, f)
        left, right = Split<axis=-1, num_outputs=2>(r)  m = Mul(left, right)
        s = Softmax(m)  l = LayerNormalization(s, gain)  logits = MatMul(l, head) }"""
    weights = {"w": random(4, 4) / 9, "gain": random(2), "head": random(2, 3)}
    source = parse(text, initializers=weights)
    x, d = np.arange(40).reshape(2, 5, 4) % 3, np.ones((2, 5, 4), np.int64)
    (expected,) = run_onnxruntime(source, {"x": x, "d": d})
    d[:, :-1] = 0
    assert_close(load(source).run([x, d], last_position=True), [expected[:, -1:]], atol=1e-4)


@pytest.mark.parametrize(
    "mixing",
    [
        "m = Softmax<axis=1>(h)",
        "m = LayerNormalization<axis=1>(h, gain)",
        "m = CumSum(h, axis)",
        "t = Transpose<perm=[0,2,1]>(h)  m = MatMul(h, t)",
        "m = MatMul(h, h)",
        "m = Add(h, w)",
        "t = ReduceMean(h, axes)  m = Sub(h, t)",
        "m = LayerNormalization(h, w)",
    ],
)
def test_rows_that_meet_stay_whole(mixing):
    text = f"""g (float[b,4,4] x) => (float[b,4,4] logits, float[b,4,4] h, float[b,4,4] present) {{
        h = MatMul(x, w)  {mixing}  logits = MatMul(m, w)  present = Relu(x) }}"""
    weights = {"w": random(4, 4), "gain": random(4), "axis": np.array(1), "axes": np.array([1])}
    source, x = parse(text, initializers=weights), random(2, 4, 4)
    logits, h, present = run_onnxruntime(source, {"x": x})
    results = load(source).run([x], last_position=True)
    assert_close(results, [logits[:, -1:], h[:, -1:], present], atol=1e-4)
