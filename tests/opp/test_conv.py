"""Conv and ConvTranspose, with weights that are constant and that are fed at run time."""

import numpy as np
import pytest

import openatc
from tests.support.onnx_helpers import Const, check_node, random, run_node, run_reference

CONVS = [
    ((1, 3, 9, 8), (5, 3, 3, 2), {"pads": [0, 2, 1, 3], "strides": [2, 1]}),
    ((2, 6, 17), (4, 3, 5), {"group": 2, "dilations": [3], "pads": [7, 0]}),
    ((1, 2, 5, 4, 6), (3, 2, 2, 3, 2), {"strides": [1, 2, 3], "pads": [1, 0, 1, 0, 1, 1]}),
    ((1, 2, 3, 4, 3, 4), (2, 2, 2, 1, 2, 3), {}),
    ((1, 9, 8, 7), (9, 1, 3, 3), {"group": 9, "auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ((1, 3, 8, 7), (6, 1, 2, 4), {"group": 3, "auto_pad": "SAME_LOWER", "strides": [3, 2]}),
    ((1, 4, 8, 7), (4, 4, 1, 1), {"auto_pad": "VALID", "strides": [2, 2]}),
    ((0, 2, 4), (3, 2, 2), {}),
]
TRANSPOSED = [
    ((2, 3, 5), (3, 4, 8), {"strides": [4], "pads": [2, 2]}),
    ((1, 4, 3, 4), (4, 3, 3, 2), {"group": 2, "strides": [2, 3], "output_padding": [1, 2]}),
    ((1, 5, 3, 4), (5, 1, 4, 4), {"group": 5, "strides": [2, 2], "pads": [1, 0, 2, 1]}),
    ((1, 2, 4, 3), (2, 2, 3, 3), {"strides": [2, 4], "dilations": [2, 6]}),
    ((1, 2, 4, 3), (2, 2, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_UPPER"}),
    ((1, 2, 4, 3), (2, 2, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
    ((1, 2, 4, 3), (2, 2, 3, 3), {"strides": [2, 2], "output_shape": [8, 4]}),
    ((1, 2, 2, 3, 2), (2, 3, 2, 2, 3), {"strides": [2, 1, 2]}),
]
CASES = [("Conv", *case) for case in CONVS] + [("ConvTranspose", *case) for case in TRANSPOSED]


def operands(op, x, w, attributes):
    channels = w[0] if op == "Conv" else w[1] * attributes.get("group", 1)
    return random(*x), random(*w), random(channels)


@pytest.mark.parametrize(("op", "x", "w", "attributes"), CASES)
@pytest.mark.parametrize("free_dims", [False, True])
def test_matches_onnxruntime(op, x, w, attributes, free_dims):
    x, w, bias = operands(op, x, w, attributes)
    check_node(op, [x, w], free_dims=free_dims, **attributes)
    check_node(op, [x, Const(w), Const(bias)], free_dims=free_dims, **attributes)


@pytest.mark.parametrize(("op", "x", "w", "attributes"), CASES)
def test_doubles_match_floats(op, x, w, attributes):
    inputs = operands(op, x, w, attributes)
    (floats,) = check_node(op, inputs, **attributes)
    check_node(
        op, [v.astype(np.float64) for v in inputs], [floats.astype(np.float64)], **attributes
    )


@pytest.mark.parametrize("seed", range(40))
def test_random_windows(seed):
    rng = np.random.default_rng(seed)
    rank, group = int(rng.integers(1, 3)), int(rng.choice([1, 1, 3]))
    op = "ConvTranspose" if seed % 4 == 0 else "Conv"
    inputs, outputs = rng.choice([1, 3, 24, 40], 2)
    kernel, dilations = rng.integers(1, 6, rank), rng.integers(1, 3, rank)
    w = (outputs * group, inputs) if op == "Conv" else (inputs * group, outputs)
    check_node(
        op,
        [random(2, inputs * group, *rng.integers(9, 30, rank)), Const(random(*w, *kernel) / 30)],
        group=group,
        dilations=dilations.tolist(),
        strides=rng.choice([1, 1, 2, 3], rank).tolist(),
        pads=rng.integers(0, 4, 2 * rank).tolist(),
    )


def test_half_floats():
    x, w = random(1, 2, 6, dtype=np.float16), random(3, 2, 3, dtype=np.float16)
    check_node("Conv", [x, Const(w)], run_reference, rtol=2e-3, atol=2e-3)


def test_same_padding_counts_the_dilation():
    x = np.arange(1, 5, dtype=np.float32).reshape(1, 1, 4)
    w = np.float32([[[1, 10]]])
    expected = [np.float32([[[30, 41, 2, 3]]])]
    check_node("Conv", [x, w], expected, auto_pad="SAME_UPPER", dilations=[3])


def test_no_input_channels_leave_the_bias():
    expected = [np.float32([[[1, 1], [2, 2]]])]
    check_node("Conv", [random(1, 0, 3), random(2, 0, 2), np.float32([1, 2])], expected)


@pytest.mark.parametrize(
    ("x", "w", "attributes", "message"),
    [
        ((1, 8, 8, 3), (4, 3, 3, 3), {}, r"looks channels-last; it should be \[1,3,8,8\]"),
        ((1, 3, 8), (4, 3, 3, 3), {}, "differ in rank"),
        ((1, 3), (4, 3), {}, "rank of 3 or more"),
        ((1, 3, 2), (4, 3, 3), {}, "leaves nothing"),
        ((1, 3, 8), (4, 1, 3), {"group": 3}, "do not divide"),
        ((1, 3, 8), (4, 3, 3), {"group": 0}, "do not divide"),
        ((1, 3, 8), (4, 3, 3), {"strides": [0]}, "strides"),
        ((1, 3, 8), (4, 3, 3), {"pads": [1]}, "should have 2 entries"),
        ((1, 3, 8), (4, 3, 3), {"pads": [2**62, 2**62]}, "pads"),
        ((1, 3, 8), (4, 3, 3), {"kernel_shape": [2]}, "kernel_shape"),
        ((1, 3, 8), (4, 3, 3), {"auto_pad": "FULL"}, "auto_pad"),
        ((1, 3, 8), (4, 3, 0), {}, "empty"),
    ],
)
def test_refusals(x, w, attributes, message):
    with pytest.raises(openatc.Error, match=message):
        run_node("Conv", [random(*x), Const(random(*w))], **attributes)


def test_a_wrong_bias_is_refused():
    with pytest.raises(openatc.Error, match="does not fit 4 output channels"):
        run_node("Conv", [random(1, 3, 8), random(4, 3, 3), random(3)])
