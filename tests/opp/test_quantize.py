"""Quantised operators against NumPy, ONNX's reference and ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import openatc
from onnx_helpers import (
    Const,
    check,
    check_node,
    node_model,
    random,
    run_node,
    run_onnxruntime,
    run_reference,
)

LEVELS = [np.int8, np.uint8, np.int16, np.uint16]
LEVELS += [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]


def levels(dtype, *shape, seed=0):
    info = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(seed).integers(info.min, info.max + 1, shape).astype(dtype)


@pytest.mark.parametrize("dtype", LEVELS)
@pytest.mark.parametrize(
    ("axis", "block_size"), [(None, 0), (0, 0), (1, 0), (-1, 0), (1, 5), (1, 4), (2, 35), (2, 32)]
)
def test_granularities(dtype, axis, block_size):
    x = 20 * random(3, 10, 70)
    shape, owners = [], ()
    if axis is not None:
        owners = list(np.indices(x.shape))
        owners[axis] //= block_size or 1
        owners = tuple(owners) if block_size else (owners[axis],)
        shape = [int(index.max()) + 1 for index in owners]
    scale, zero = np.asarray(0.1 + abs(random(*shape))), levels(dtype, *shape)
    wide_scale, wide_zero = scale[owners], zero.astype(np.float32)[owners]
    info = ml_dtypes.iinfo(dtype)
    q = np.clip(np.rint(x / wide_scale) + wide_zero, info.min, info.max)
    options = {"axis": axis or 0, "block_size": block_size, "opset": 25, "free_dims": True}
    check_node("QuantizeLinear", [x, scale, zero], [q.astype(dtype)], **options)
    expected = (q - wide_zero) * wide_scale
    check_node("DequantizeLinear", [q.astype(dtype), scale, zero], [expected], rtol=0, **options)


def test_quantize_rounds_to_even_before_the_zero_point_and_saturates():
    x = np.float32([0.5, 1.5, 2.5, -0.5, 1e7, -1e7, 3e38, np.inf, -np.inf])
    expected = np.int8([1, 3, 3, 1, 127, -128, 127, 127, -128])
    check_node("QuantizeLinear", [x, np.float32(1), np.int8(1)], [expected])


def test_the_precision_of_the_division():
    x, scale = np.float16([8200]), np.float16(3)
    options = {"output_dtype": TensorProto.INT16, "opset": 23}
    check_node("QuantizeLinear", [x, scale], [np.int16([2734])], **options)
    check_node(
        "QuantizeLinear", [x, scale], [np.int16([2733])], precision=TensorProto.FLOAT, **options
    )
    check_node(
        "QuantizeLinear", [np.int32([2**24 + 1]), np.int32(2**25)], [np.int16([1])], **options
    )


def test_scales_that_are_powers_of_two():
    scale = np.float32([0.25, 8]).astype(ml_dtypes.float8_e8m0fnu)
    options = {"axis": 0, "output_dtype": TensorProto.FLOAT16, "opset": 24}
    check_node("DequantizeLinear", [np.int8([3, -2]), scale], [np.float16([0.75, -16])], **options)


@pytest.mark.parametrize("x", [random(5, 300), abs(random(7)), -abs(random(7)), np.zeros(3, "f")])
def test_dynamic_quantize(x):
    check_node("DynamicQuantizeLinear", [x], run_reference, outputs=3, rtol=0, atol=0)


@pytest.mark.parametrize(("a_type", "b_type"), [(np.uint8, np.int8), (np.int8, np.uint8)])
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "a_zero_shape", "b_zero_shape"),
    [
        ([100, 600], [600, 70], [100], [70]),
        ([2, 1, 3, 5], [4, 5, 6], [2, 1, 3, 1], [4, 1, 6]),
        ([2, 3, 5], [1, 5, 130], [], [1]),
        ([5], [2, 5, 3], [], [3]),
        ([2, 3, 5], [5], [3], []),
        ([5], [5], [1], [1]),
        ([3, 0], [0, 2], [], []),
    ],
)
def test_matmul_integer(a_type, b_type, a_shape, b_shape, a_zero_shape, b_zero_shape):
    a, a_zero = levels(a_type, *a_shape), levels(a_type, *a_zero_shape, seed=1)
    b, b_zero = levels(b_type, *b_shape, seed=2), levels(b_type, *b_zero_shape, seed=3)
    by_row = a_zero[:, None] if a_zero.ndim == 1 and a.ndim > 1 else a_zero
    expected = (np.int32(a) - by_row) @ (np.int32(b) - b_zero)
    check(*node_model("MatMulInteger", [a, b, a_zero, b_zero]), [expected], threads=3)
    check_node("MatMulInteger", [a, Const(b)], [np.int32(a) @ np.int32(b)], free_dims=True)


@pytest.mark.parametrize("depth", [1001, 40_001])
def test_the_largest_sums_are_exact_and_then_wrap(depth):
    a, b = np.full((1, depth), 255, np.uint8), np.full((depth, 1), -128, np.int8)
    expected = np.int64([[-255 * 255 * depth]]).astype(np.int32)
    check_node("MatMulInteger", [a, b, None, np.int8(127)], [expected])


def test_qlinear_matmul_by_row_and_column():
    a, a_scale, a_zero = levels(np.uint8, 4, 9), np.float32([1, 2, 4, 8]) / 64, levels(np.uint8, 4)
    b, b_scale, b_zero = levels(np.int8, 9, 3), np.float32([1, 2, 4]) / 64, levels(np.int8, 3)
    real = ((np.int32(a) - a_zero[:, None]) * a_scale[:, None]) @ ((np.int32(b) - b_zero) * b_scale)
    expected = np.clip(np.rint(real / 2) + 5, -128, 127).astype(np.int8)
    inputs = [a, a_scale, a_zero, b, b_scale, b_zero, np.float32([2]), np.int8([5])]
    check_node("QLinearMatMul", inputs, [expected])


def test_qlinear_matmul_of_float8():
    dtype, one = ml_dtypes.float8_e4m3fn, np.float32(1)
    a, b, zero = np.array([[1, 2]], dtype), np.array([[3], [0.5]], dtype), np.array(0, dtype)
    inputs = [a, one, zero, b, 3 * one, zero, 2 * one, zero]
    check_node("QLinearMatMul", inputs, [np.array([[6]], dtype)])


@pytest.mark.parametrize(("op", "index"), [("QLinearMatMul", 6), ("QLinearConv", 1)])
def test_scales_that_must_be_single(op, index):
    scale, zero = np.float32(1), np.int8(0)
    inputs = [levels(np.int8, 2, 2, 2), scale, zero] * 2 + [scale, zero]
    inputs[index] = np.float32([1, 2])
    with pytest.raises(openatc.Error, match="one scale"):
        run_node(op, inputs)


CONVOLUTIONS = [
    ([2, 40, 11, 9], [5, 40, 3, 3], {"pads": [1, 2, 0, 1]}),
    ([1, 6, 9, 8], [4, 3, 2, 3], {"group": 2, "strides": [2, 1], "dilations": [1, 2]}),
    ([2, 3, 20], [3, 1, 4], {"group": 3, "auto_pad": "SAME_LOWER", "strides": [3]}),
    ([1, 2, 4, 5, 6], [3, 2, 2, 3, 2], {"auto_pad": "SAME_UPPER"}),
]


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
def test_integer_convolutions(x_shape, w_shape, attributes):
    x, x_zero = levels(np.uint8, *x_shape), np.uint8(100)
    w, w_zero = levels(np.int8, *w_shape), levels(np.int8, w_shape[0], seed=1)
    by_channel = [-1] + [1] * (x.ndim - 2)
    # These sums stay below 2**24, where floats are exact.
    centred = [np.float32(x) - x_zero, np.float32(w) - w_zero.reshape(*by_channel, 1)]
    (sums,) = run_onnxruntime(*node_model("Conv", centred, **attributes))
    model, feeds = node_model("ConvInteger", [x, w, x_zero, w_zero], free_dims=True, **attributes)
    check(model, feeds, [np.int32(sums)], threads=3)

    bias, w_scale = (
        np.int32(levels(np.int16, w_shape[0])),
        np.float32(2) ** -np.arange(w_shape[0], dtype="f"),
    )
    real = (sums + bias.reshape(by_channel)) * w_scale.reshape(by_channel) / 256
    inputs = [x, np.float32(0.5), x_zero, w, w_scale, w_zero, np.float32(128), np.uint8(7), bias]
    check_node("QLinearConv", inputs, [np.uint8(np.clip(np.rint(real) + 7, 0, 255))], **attributes)


@pytest.mark.parametrize("x_type", [np.int8, np.uint8])
@pytest.mark.parametrize("w_type", [np.int8, np.uint8])
@pytest.mark.parametrize("zero_points", [0, 1, 2])
def test_integer_convolutions_of_each_sign(x_type, w_type, zero_points):
    x, w = levels(x_type, 2, 6, 9, 10), levels(w_type, 54, 3, 3, 3)
    given = [x_type(100), w_type(9)][:zero_points]
    x_zero, w_zero = [*given, 0, 0][:2]
    attributes = {"group": 2, "pads": [1, 1, 1, 1]}
    centred = [np.float32(x) - x_zero, np.float32(w) - w_zero]
    (sums,) = run_onnxruntime(*node_model("Conv", centred, **attributes))
    check_node("ConvInteger", [x, w, *given], [np.int32(sums)], **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("QuantizeLinear", [random(2, 3), random(2)], {}, r"needs \[3\]"),
        ("QuantizeLinear", [random(2, 5), random(2, 2)], {"block_size": 2}, r"needs \[2,3\]"),
        ("QuantizeLinear", [random(2, 3), random(3), np.uint8(0)], {}, "one shape"),
        ("QuantizeLinear", [random(3), random(), np.uint8(0)], {"output_dtype": 3}, "agree"),
        ("DequantizeLinear", [np.int8([1, 2]), random(2)], {}, "axis 1"),
        ("MatMulInteger", [levels(np.int8, 2, 3), levels(np.int8, 2, 3)], {}, "inner sizes"),
        ("MatMulInteger", [*levels(np.int8, 2, 3, 3), np.int8([1, 2])], {}, "each row"),
        ("ConvInteger", [*levels(np.int8, 2, 1, 1, 3), np.int8([1, 2])], {}, "zero point"),
        ("ConvInteger", [levels(np.int8, 1, 2, 3), levels(np.int8, 1, 3, 1)], {}, "channels"),
    ],
)
def test_errors(op, inputs, options, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, inputs, free_dims=True, **options)
