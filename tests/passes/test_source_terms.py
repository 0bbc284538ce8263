"""A shape that a lowered node refuses is reported as the source model has it."""

import re

import numpy as np
import pytest

import openatc
from onnx_helpers import compiled_text, load, parse, random

FEEDS = {"x": random(1, 3, 6, 10), "z": random(1, 3, 7, 10)}
A = '"a" is f32[1,8,6,10], from node "a" (Conv, opset 21)'
B = '"b" is f32[1,8,7,10], from node "b" (Conv, opset 21)'


def between_convolutions(body, channels=8, inputs="", ending="y = Conv(t, last)", **constants):
    """`body` makes t from a and b, which are images of 8 channels and of free sizes."""
    weights = {
        "wa": random(8, 3, 1, 1),
        "wb": random(8, 3, 1, 1, seed=1),
        "last": random(4, channels, 1, 1),
    }
    return parse(
        f"""g (float[n,3,h,w] x, float[m,3,i,j] z {inputs}) => (float[] y) {{
            a = Conv(x, wa)  b = Conv(z, wb)  {body}  {ending} }}""",
        opset=21,
        initializers=weights | constants,
    )


def images(text):
    return set(re.findall(r"\[1,\d+,\d+,\d+\]", text))


def refusal(model, feeds=FEEDS, **flags):
    loaded = load(model, **flags)
    with pytest.raises(openatc.Error) as failure:
        loaded.run(feeds)
    return str(failure.value)


CASES = {
    "Concat": ("t = Concat<axis=1>(a, b)", {"channels": 16}, "axis 1: .* 6 meets 7 on axis 2"),
    "Concat of rows": ("t = Concat<axis=3>(a, b)", {}, "along axis 3: .* on axis 2"),
    "Add": ("t = Add(a, b)", {}, r"\[1,8,6,10\] and \[1,8,7,10\] .* 6 meets 7 on axis 2"),
    "PRelu": ("t = PRelu(a, b)", {}, r"\[1,8,7,10\]"),
    "Split": ("t, u = Split<axis=2>(a, parts)", {"parts": [2, 3]}, "the size of the axis, 6"),
    "Pad": ("t = Pad(a, pads)", {"pads": [0, 0, -4, 0, 0, 0, -4, 0]}, r"of \[1,8,6,10\]"),
    "Pad's kernel": (
        't = Pad<mode="edge">(a, pads)',
        {"pads": [0, 0, -6, 0, 0, 0, 2, 0]},
        r"input \[1,8,6,10\] is left",
    ),
    "Slice": (
        "t = Slice(a, zero, five, two, step)",
        {"inputs": ", int64[1] step", "zero": [0], "five": [5], "two": [2]},
        "the step along axis 2",
    ),
    "Resize": (
        "e = Slice(a, six, nine, two)  t = Resize(e, , , sizes)",
        {"six": [6], "nine": [9], "two": [2], "sizes": [1, 8, 4, 5]},
        r"empty \[1,8,0,10\] to \[1,8,4,5\]",
    ),
    "MaxPool": ("t = MaxPool<kernel_shape=[8,2]>(a)", {}, r"an image of \[6,10\]"),
    "Conv": ("t = Conv(a, big)", {"big": random(8, 8, 8, 2)}, r"an image of \[6,10\]"),
    "channels": (
        "t = Slice(a, zero, count, one)",
        {"inputs": ", int64[1] count", "zero": [0], "one": [1]},
        r"the input \[1,5,6,10\] has 5",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_layout_does_not_show(name):
    body, options, expected = CASES[name]
    model = between_convolutions(body, **options)
    extra = {"step": np.array([0]), "count": np.array([5])}
    feeds = FEEDS | {key: extra[key] for key in options.get("inputs", "").split()[2:]}
    # The node under test is between no Transposes: there is one for each image, and the result's.
    assert compiled_text(model).count("Transpose(") <= 3
    message = refusal(model, feeds)
    assert re.search(expected, message), message
    plain = refusal(model, feeds, optimize=False)
    assert message.splitlines()[:2] == plain.splitlines()[:2]
    assert images(message) <= images(plain)


def test_of_many_inputs_the_two_that_clash_are_named():
    body = "c = Sin(a)  d = Cos(a)  e = Tanh(a)  t = Concat<axis=1>(a, c, d, e, b)"
    lines = refusal(between_convolutions(body, channels=40)).splitlines()
    assert [line.strip() for line in lines[2:-1]] == [A, B]


def test_a_fused_chain_names_its_nodes():
    message = refusal(between_convolutions("s = Mul(a, b)  t = Tanh(s)"))
    assert message.startswith('error: node "s" (Mul, opset 21)')
    assert all(part in message for part in (A, B, "on axis 2", 'the work of "t"'))


def test_packed_weights_do_not_show():
    text = "g (float[m,n] x) => (float[] y) { y = MatMul(x, w) }"
    message = refusal(parse(text, initializers={"w": random(4, 5)}), {"x": random(2, 3)})
    assert re.findall(r"\[[\d,]+\]", message) == ["[2,3]", "[4,5]", "[2,3]"]
    assert "on axes 1 and 0" in message


def test_the_maker_is_the_source_node_and_not_what_it_was_fused_into():
    message = refusal(between_convolutions("r = Relu(a)  t = Add(r, b)"))
    assert '"r" is f32[1,8,6,10], from node "r"' in message


def test_the_models_own_transposes_are_not_undone():
    last = "Transpose<perm=[0,2,3,1]>"
    after = between_convolutions("t = Concat<axis=1>(a, b)", ending=f"y = {last}(t)")
    assert "[1,8,6,10] and [1,8,7,10] along axis 1" in refusal(after)
    before = between_convolutions(
        f"p = {last}(a)  q = {last}(b)", ending="y = Concat<axis=3>(p, q)"
    )
    assert "[1,6,10,8] and [1,7,10,8] along axis 3" in refusal(before)


def test_an_input_of_the_model_keeps_its_order():
    model = between_convolutions("t = Concat<axis=1>(a, z)", channels=11)
    assert f'{A}\n         "z" is f32[1,3,7,10], an input' in refusal(model)


def test_a_clash_of_bytes():
    body = """p = QuantizeLinear(a, scale)  q = QuantizeLinear(b, scale)
        c = DequantizeLinear(p, scale)  d = DequantizeLinear(q, scale)  s = Add(c, d)
        r = QuantizeLinear(s, scale)  t = DequantizeLinear(r, scale)"""
    model = between_convolutions(body, scale=np.float32(0.1))
    assert "QuantizedAdd" in compiled_text(model)
    assert "[1,8,6,10] and [1,8,7,10] do not broadcast: 6 meets 7 on axis 2" in refusal(model)


@pytest.mark.parametrize("body", ["t = Concat<axis=1>(a, b)", "t = Add(a, b)"])
def test_a_clash_when_compiling(body):
    with pytest.raises(openatc.Error) as failure:
        load(between_convolutions(body), input_shape="x:1,3,6,10;z:1,3,7,10")
    assert all(part in str(failure.value) for part in (A, B, "6 meets 7 on axis 2"))
