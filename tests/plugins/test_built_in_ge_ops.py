"""GE's built-in operators against NumPy, or against ONNX Runtime for the windowed ones."""

import numpy as np
import pytest

import openatc
from onnx_helpers import Const, check, node_model, random, run_node, run_onnxruntime

pytestmark = pytest.mark.usefixtures("with_package")

X, Y = random(2, 3, 4), random(2, 3, 4, seed=1)
POSITIVE = np.abs(X) + 0.5
V3, V4 = random(3), random(4)
M, W = random(3, 4), random(5, 4)
IMAGE, FILTER, BIAS = random(1, 4, 7, 6), random(6, 2, 3, 2), random(6)
INDICES = np.array([[3, 0], [1, 1]], np.int32)
COUNTS = np.arange(-12, 12, dtype=np.int32).reshape(X.shape)


def ints(*values):
    return Const(np.array(values, np.int32))


def last(image):
    return np.ascontiguousarray(image.transpose(0, 2, 3, 1))


def onnx_op(op, *inputs, **attributes):
    return run_onnxruntime(*node_model(op, inputs, **attributes))[0]


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


CONV = onnx_op("Conv", IMAGE, FILTER, BIAS, strides=[2, 1], pads=[1, 0, 2, 1], group=2)
WINDOW = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 2]}
ONNX_WINDOW = {"kernel_shape": [3, 2], "strides": [2, 2]}

# The operator, its inputs, its attributes, and its result.
CASES = [
    ("Identity", [X], {}, X),
    ("Add", [X, V4], {}, X + V4),
    ("Sub", [X, Y], {}, X - Y),
    ("Mul", [X, Y], {}, X * Y),
    ("RealDiv", [X, POSITIVE], {}, X / POSITIVE),
    ("Maximum", [X, Y], {}, np.maximum(X, Y)),
    ("Minimum", [X, Y], {}, np.minimum(X, Y)),
    ("Pow", [POSITIVE, Y], {}, POSITIVE**Y),
    ("Abs", [X], {}, np.abs(X)),
    ("Neg", [X], {}, -X),
    ("Sqrt", [POSITIVE], {}, np.sqrt(POSITIVE)),
    ("Exp", [X], {}, np.exp(X)),
    ("Exp", [X], {"base": 2.0, "scale": 0.5, "shift": 1.0}, 2 ** (1 + 0.5 * X)),
    ("Adds", [X], {"value": 1.5}, X + 1.5),
    ("Muls", [X], {"value": -2.0}, X * -2),
    ("Muls", [COUNTS], {"value": 1.5}, (COUNTS * 1.5).astype(np.int32)),
    ("AddN", [X, Y, X], {"N": 3}, X + Y + X),
    ("Cast", [X], {"dst_type": 3}, X.astype(np.int32)),
    ("BiasAdd", [X, V4], {}, X + V4),
    ("BiasAdd", [X, V3], {"data_format": "NCHW"}, X + V3[:, None]),
    ("ClipByValue", [X, -POSITIVE / 2, np.float32(0.5)], {}, np.clip(X, -POSITIVE / 2, 0.5)),
    ("Relu", [X], {}, np.maximum(X, 0)),
    ("Relu6", [X * 9], {}, np.clip(X * 9, 0, 6)),
    ("Sigmoid", [X], {}, 1 / (1 + np.exp(-X))),
    ("Tanh", [X], {}, np.tanh(X)),
    ("LeakyRelu", [X], {}, np.maximum(X, 0)),
    ("LeakyRelu", [X], {"negative_slope": 0.25}, np.maximum(X, X / 4)),
    ("PRelu", [X, V3], {}, np.where(X > 0, X, X * V3[:, None])),
    ("SoftmaxV2", [X], {}, softmax(X, -1)),
    ("SoftmaxV2", [X], {"axes": [0, 2]}, softmax(X, (0, 2))),
    ("MatMul", [M, W, Const(random(5))], {"transpose_x2": 1}, M @ W.T + random(5)),
    ("ArgMaxV2", [X, ints(-2)], {}, X.argmax(1)),
    (
        "GEMM",
        [M, W, random(3, 5), np.array(2, np.float32), np.array(0.5, np.float32)],
        {"transpose_b": 1},
        2 * M @ W.T + random(3, 5) / 2,
    ),
    ("BatchMatMul", [X, Y], {"adj_x1": 1}, X.swapaxes(1, 2) @ Y),
    ("Reshape", [X, ints(0, -1)], {}, X.reshape(2, 12)),
    ("Reshape", [X, ints(1, 3)], {"axis": 1, "num_axes": 1}, X.reshape(2, 1, 3, 4)),
    ("Squeeze", [X[:1, :1]], {"axis": [1]}, X[:1, 0]),
    ("Unsqueeze", [X], {"axes": [0, 4]}, X[None, ..., None]),
    ("Shape", [X], {}, np.array(X.shape, np.int32)),
    ("Flatten", [X], {"axis": 2}, X.reshape(6, 4)),
    ("ConcatD", [X, Y], {"concat_dim": -1, "N": 2}, np.concatenate([X, Y], -1)),
    ("SplitD", [X], {"split_dim": 2, "num_split": 2}, np.split(X, 2, 2)),
    ("Transpose", [X, ints(2, 0, 1)], {}, X.transpose(2, 0, 1)),
    ("TransposeD", [X], {"perm": [1, -1, 0]}, X.transpose(1, 2, 0)),
    ("GatherV2", [X, INDICES, ints(2)], {}, X[:, :, INDICES]),
    (
        "GatherV2",
        [X, INDICES, ints(2)],
        {"batch_dims": 1},
        np.stack([X[i][:, INDICES[i]] for i in (0, 1)]),
    ),
    ("Slice", [X, ints(0, 1, 1), ints(1, -1, 2)], {}, X[:1, 1:, 1:3]),
    ("ReduceSum", [X, ints(0, 2)], {}, X.sum((0, 2))),
    ("ReduceSum", [X, ints()], {}, X),
    ("ReduceMean", [X, ints(-1)], {"keep_dims": 1}, X.mean(-1, keepdims=True)),
    (
        "AscendQuant",
        [X],
        {"scale": 90.0, "offset": 3.0},
        np.rint(X * 90 + 3).clip(-128, 127).astype(np.int8),
    ),
    (
        "AscendDequant",
        [COUNTS, Const(V3.view(np.uint32).astype(np.uint64))],
        {},
        COUNTS.astype(np.float32) * V3[:, None],
    ),
    (
        "Conv2D",
        [IMAGE, Const(FILTER), Const(BIAS)],
        {"strides": [1, 1, 2, 1], "pads": [1, 2, 0, 1], "groups": 2, "data_format": "NCHW"},
        CONV,
    ),
    (
        "Conv2D",
        [last(IMAGE), Const(FILTER.transpose(2, 3, 1, 0)), Const(BIAS)],
        {"strides": [1, 2, 1, 1], "pads": [1, 2, 0, 1], "groups": 2},
        last(CONV),
    ),
    (
        "MaxPoolV3",
        [IMAGE],
        {**WINDOW, "pads": [1, 0, 0, 0], "ceil_mode": 1},
        onnx_op("MaxPool", IMAGE, **ONNX_WINDOW, pads=[1, 0, 0, 0], ceil_mode=1),
    ),
    ("MaxPoolV3", [IMAGE], {**WINDOW, "global_pooling": 1}, IMAGE.max((2, 3), keepdims=True)),
    (
        "AvgPoolV2",
        [last(IMAGE)],
        {
            "ksize": [1, 3, 2, 1],
            "strides": [1, 2, 2, 1],
            "padding_mode": "SAME",
            "data_format": "NHWC",
        },
        last(onnx_op("AveragePool", IMAGE, **ONNX_WINDOW, auto_pad="SAME_UPPER")),
    ),
    (
        "AvgPoolV2",
        [IMAGE],
        {**WINDOW, "pads": [1, 1, 0, 0], "exclusive": 0},
        onnx_op("AveragePool", IMAGE, **ONNX_WINDOW, pads=[1, 0, 1, 0], count_include_pad=1),
    ),
]


@pytest.mark.parametrize("free_dims", [False, True])
@pytest.mark.parametrize(("op", "inputs", "attributes", "result"), CASES, ids=[c[0] for c in CASES])
def test_meaning(op, inputs, attributes, result, free_dims):
    expected = result if isinstance(result, list) else [result]
    options = {"outputs": len(expected), "domain": "ge", "free_dims": free_dims}
    check(*node_model(op, inputs, **options, **attributes), expected)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "words"),
    [
        ("Add", [X, V3], {}, "broadcast"),
        ("Cast", [X], {"dst_type": 99}, "dst_type is 99"),
        ("Transpose", [X, np.array([0, 1, 2])], {}, "perm is not a constant"),
        ("SplitD", [X], {"split_dim": 1, "num_split": 2}, "cannot split 3 into 2"),
        ("MaxPoolV3", [IMAGE], {"ksize": [2, 2], "strides": [1] * 4}, r"ksize is \[2,2\]"),
        ("Reshape", [X, ints(1)], {"axis": 9}, "do not fit rank 3"),
        ("PartitionedCall", [X], {}, "subgraph f is not set"),
    ],
)
def test_refusals(op, inputs, attributes, words):
    with pytest.raises(openatc.Error, match=words):
        run_node(op, inputs, domain="ge", **attributes)
