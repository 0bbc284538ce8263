"""Quantised convolution networks, compiled to integer kernels.

With scales that are powers of two every float sum is exact, so those results are compared bit for
bit, ties included. With other scales a level may differ by one where the exact value is all but a
tie, and nowhere else.
"""

import numpy as np
import pytest

import openatc
from onnx_helpers import assert_close, node_model, random, run_onnxruntime, run_reference
from quantized_graphs import Graph, compile_and_run, levels

U8, I8 = np.uint8, np.int8
FLOAT_WORK = {"Conv", "PackedConv", "ConvInteger", "Cast", "FusedElementwise", "Add", "Mul"}
FLOAT_WORK |= {"DequantizeLinear", "Relu", "Clip", "AveragePool", "ReduceMean"}


def exact_sums(x, x_zero, w, w_zero, **attributes):
    """In float64, by the reference's convolution."""
    w = np.float64(w) - np.reshape(w_zero, [-1] + [1] * (w.ndim - 1))
    return run_reference(*node_model("Conv", [np.float64(x) - x_zero, w], **attributes))[0]


def by_channel(vector, rank):
    return np.reshape(vector, [-1] + [1] * (rank - 2))


def assert_rounds(actual, exact, zero_point):
    """Each level is the nearest one, or either neighbour within 1e-4 of a tie."""
    info = np.iinfo(zero_point.dtype)
    assert (actual.dtype, actual.shape) == (zero_point.dtype, exact.shape)
    wanted = np.clip(exact + int(zero_point), info.min, info.max)
    assert np.abs(actual - wanted).max() <= 0.5 + 1e-4
    assert len(np.unique(actual)) > 8


def check_exactly(graph, *outputs, free_dims=False):
    model = graph.model(*outputs, free_dims=free_dims)
    actual, ops = compile_and_run(model, graph.feeds)
    assert_close(actual, run_onnxruntime(model, graph.feeds), rtol=0, atol=0)
    assert all(len(np.unique(output)) > 4 for output in actual)
    return ops


def add_conv(graph, x, inputs, outputs, size=1, group=1, **attributes):
    """Small weights and scales that are powers of two, so that float32 is exact."""
    w = levels(I8, outputs, inputs // group, size, size, seed=len(graph.nodes)) // 8
    scale = 2.0 ** -(np.arange(outputs) % 2 + 3 + np.ceil(np.log2(w[0].size) / 2))
    w = graph.dequantize(w, scale, axis=0)
    bias = np.float32(levels(I8, outputs)) / 128
    return graph.op("Conv", x, w, bias, group=group, pads=[size // 2] * 4, **attributes)


LAYERS = [
    ([1, 16, 9, 7], [24, 16, 1, 1], {}),
    ([2, 7, 5, 5], [70, 7, 1, 1], {"strides": [2, 2]}),
    ([1, 3, 19, 22], [8, 3, 7, 7], {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    ([1, 12, 9, 8], [10, 6, 2, 3], {"group": 2, "strides": [2, 1], "dilations": [1, 2]}),
    ([2, 20, 30], [9, 20, 4], {"auto_pad": "SAME_LOWER", "strides": [3]}),
    ([1, 4, 4, 5, 6], [3, 4, 2, 3, 2], {"auto_pad": "SAME_UPPER"}),
    ([2, 24, 6, 19], [24, 1, 3, 3], {"group": 24, "pads": [1, 1, 1, 1]}),
    ([1, 67, 9, 9], [67, 1, 5, 5], {"group": 67, "strides": [2, 2], "pads": [2, 1, 2, 3]}),
    ([1, 8, 7, 7], [16, 1, 3, 3], {"group": 8}),
]


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), LAYERS)
@pytest.mark.parametrize(("x_type", "w_type"), [(U8, I8), (I8, U8)])
def test_one_layer(x_shape, w_shape, attributes, x_type, w_type):
    """Signed weights have a scale for each channel here, and unsigned ones a zero point."""
    x, x_zero, y_zero = levels(x_type, *x_shape), x_type(37), x_type(101 if x_type is U8 else -9)
    w, w_zero, w_scale = levels(w_type, *w_shape), U8(119), np.float32(0.011)
    if w_type is I8:
        w_zero, w_scale = np.zeros(w_shape[0], I8), 0.01 + abs(random(w_shape[0])) / 200
    bias, unit = np.int32(levels(np.int16, w_shape[0])), np.float32(0.03) * w_scale
    sums = exact_sums(x, x_zero, w, w_zero, **attributes)
    real = (sums + by_channel(bias, x.ndim)) * by_channel(unit, x.ndim)
    y_scale = np.float32(real.std() / 40)

    g = Graph()
    given = g.input(x)
    operands = [g.dequantize(given, 0.03, x_zero), g.dequantize(w, w_scale, w_zero, axis=0)]
    conv = g.op("Conv", *operands, g.dequantize(bias, unit, axis=0), **attributes)
    for output in g.quantize(conv, y_scale, y_zero), conv:
        (y,), ops = compile_and_run(g.model(output, free_dims=w_type is I8), g.feeds)
        assert ops.count("PackedIntConv") == 1
        assert not FLOAT_WORK & set(ops)
        if output == conv:
            np.testing.assert_allclose(y, real, rtol=0, atol=1e-6 * abs(real).max())
        else:
            assert_rounds(y, real / y_scale, y_zero)

    inputs = [given, np.float32(0.03), x_zero, w, w_scale, w_zero, y_scale, y_zero, bias]
    qlinear = g.op("QLinearConv", *inputs, **attributes)
    integer = g.op("ConvInteger", given, w, g.input(x_zero), w_zero, **attributes)
    (y, ints), ops = compile_and_run(g.model(qlinear, integer), g.feeds)
    assert ops.count("PackedIntConv") == 2
    assert_rounds(y, real / y_scale, y_zero)
    assert_close(ints, np.int32(sums))


@pytest.mark.parametrize("dtype", [U8, I8])
@pytest.mark.parametrize("free_dims", [False, True])
def test_a_network_stays_in_bytes(dtype, free_dims):
    def zero(level):
        return dtype(level + np.iinfo(dtype).min)

    g = Graph()
    x = g.rounded(g.input(random(2, 3, 32, 24)), 2**-5, zero(131))
    x = g.rounded(g.op("Relu", add_conv(g, x, 3, 24, 3, strides=[2, 2])), 2**-6, zero(5))
    x = g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    x = g.rounded(x, 2**-6, zero(5))
    wide = g.op("Clip", add_conv(g, x, 24, 48), np.float32(0), np.float32(1.5))
    wide = g.rounded(wide, 2**-7, zero(0))
    wide = g.rounded(add_conv(g, wide, 48, 48, 3, group=48), 2**-6, zero(120))
    wide = g.rounded(g.op("Relu", wide), 2**-6, zero(120))
    branch = g.rounded(add_conv(g, wide, 48, 24), 2**-6, zero(127))
    x = g.rounded(g.op("Relu", g.op("Add", x, branch)), 2**-5, zero(3))
    x = g.rounded(g.op("Add", add_conv(g, x, 24, 24), x), 2**-4, zero(100))
    parts = [g.rounded(add_conv(g, x, 24, 8), 2**-4, zero(128)), x]
    x = g.rounded(g.op("Concat", *parts, axis=1), 2**-4, zero(128))
    x = g.op("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.op("GlobalAveragePool", g.rounded(x, 2**-5, zero(90)))
    ops = check_exactly(g, g.quantize(g.op("Flatten", x), 2**-5, zero(90)), free_dims=free_dims)
    assert ops[0] == "QuantizeImage"
    assert ops.count("PackedIntConv") == 6
    assert ops.count("MapBytes") == 1 + (dtype is I8)
    assert not (FLOAT_WORK | {"QuantizeLinear", "QuantizedAdd", "Transpose"}) & set(ops)


def test_a_residual_that_is_also_the_input():
    g = Graph()
    x = g.rounded(g.input(random(1, 80, 20, 20)), 2**-5, U8(128))
    for size in 1, 3:
        branch = g.rounded(add_conv(g, x, 80, 80, size), 2**-5, U8(125))
        x = g.rounded(g.op("Add", branch, x), 2**-4, U8(131))
    assert "QuantizedAdd" not in check_exactly(g, x)


def test_squeeze_and_excitation():
    g = Graph()
    x = g.rounded(g.input(random(2, 16, 8, 8)), 2**-5, U8(128))
    x = g.rounded(add_conv(g, x, 16, 32), 2**-6, U8(128))
    gate = g.rounded(g.op("GlobalAveragePool", x), 2**-8, U8(128))
    gate = g.rounded(add_conv(g, gate, 32, 32), 2**-6, U8(128))
    gate = g.rounded(g.op("HardSigmoid", gate, alpha=0.125), 2**-8, U8(0))
    ops = check_exactly(g, g.quantize(g.op("Mul", x, gate), 2**-7, U8(128)))
    assert ops[-3:] == ["MapBytes", "QuantizedMul", "Transpose"]


def test_activations_without_rounding_ahead_of_them():
    g = Graph()
    x = g.rounded(g.input(random(1, 16, 9, 7)), 2**-5, U8(128))
    x = g.rounded(g.op("LeakyRelu", add_conv(g, x, 16, 72), alpha=0.25), 2**-6, U8(60))
    ops = check_exactly(g, g.op("Relu", add_conv(g, x, 72, 72, 3, group=72)))
    assert ops == ["QuantizeImage", "PackedIntConv", "PackedIntConv", "Transpose"]


@pytest.mark.parametrize("op", ["Add", "Mul"])
@pytest.mark.parametrize("dtype", [U8, I8])
def test_arithmetic_rounds_as_float32_does(op, dtype):
    g = Graph()
    every = np.arange(256).astype(dtype)
    a = g.dequantize(g.input(every[:, None]), 0.0371, dtype(101))
    b = g.dequantize(g.input(every[:-1]), 0.0123, dtype(7))
    assert f"Quantized{op}" in check_exactly(g, g.quantize(g.op(op, a, b), 0.0247, dtype(90)))


def test_a_formula_becomes_one_table():
    g = Graph()
    given = np.arange(256).astype(U8)
    x = g.dequantize(g.input(given), 0.05, U8(130))
    gate = g.rounded(g.op("Sigmoid", x), 1 / 255, U8(0))
    model = g.model(g.quantize(g.op("Mul", x, gate), 0.03, I8(-100)))
    (y,), ops = compile_and_run(model, g.feeds)
    assert ops == ["MapBytes"]
    assert_close(y, run_reference(model, g.feeds)[0])


@pytest.mark.parametrize("count_include_pad", [0, 1])
def test_averages(count_include_pad):
    attributes = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    attributes["count_include_pad"] = count_include_pad
    x = levels(U8, 2, 300, 8, 5)
    largest = np.float32(np.maximum(x[..., 1:], x[..., :-1]))
    (exact,) = run_onnxruntime(*node_model("AveragePool", [largest - 77], **attributes))
    g = Graph()
    image = g.op("MaxPool", g.dequantize(g.input(x), 0.05, U8(77)), kernel_shape=[1, 2])
    average = g.op("AveragePool", image, **attributes)
    (y,), ops = compile_and_run(g.model(g.quantize(average, 0.04, U8(70))), g.feeds)
    assert "QuantizedAveragePool" in ops
    assert_rounds(y, np.float64(exact) * 1.25, U8(70))


def test_moved_data_stays_in_bytes():
    g = Graph()
    x = g.dequantize(g.input(levels(I8, 1, 8, 5, 6)), 0.1, I8(-3))
    x = g.op("Pad", x, np.int64([0, 0, 1, 2, 0, 0, 1, 0]))
    x = g.op("Resize", x, None, np.float32([1, 1, 2, 2]))
    x = g.op("Slice", g.op("DepthToSpace", x, blocksize=2), *np.int64([[1], [-2], [3]]))
    x = g.op("Transpose", x, perm=[0, 2, 1, 3])
    assert "DequantizeLinear" not in check_exactly(g, g.quantize(x, 0.13, U8(111)))


def test_dynamic_quantisation():
    g = Graph()
    g.nodes.append(node_model("DynamicQuantizeLinear", [random(1)], outputs=3)[0].graph.node[0])
    g.input(random(1, 8, 6, 6))
    sums = g.op("ConvInteger", "y0", levels(U8, 20, 8, 3, 3), "y2", U8(123), pads=[1, 1, 1, 1])
    y = g.op("Mul", g.op("Cast", sums, to=1), g.op("Mul", "y1", np.float32(0.01)))
    model = g.model(g.op("Relu", g.op("Add", y, random(20, 1, 1))))
    actual, ops = compile_and_run(model, g.feeds)
    assert ops[-2:] == ["PackedIntConv", "Transpose"]
    assert_close(actual, run_reference(model, g.feeds))


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_weights_that_stay_in_float_are_packed_once(op):
    g = Graph()
    w = g.dequantize(levels(I8, 8, 8, 3, 3), 0.001 + abs(random(8)) / 100, axis=1)
    model = g.model(g.op(op, g.rounded(g.input(random(1, 8, 6, 6)), 0.02, U8(128)), w))
    actual, ops = compile_and_run(model, g.feeds)
    assert ops.count("PackedConv") == ops.count("DequantizeLinear") == 1
    assert_close(actual, run_onnxruntime(model, g.feeds), atol=1e-4)


def microsoft_cases(dtype):
    def real(*shape, scale=0.0371):
        return [levels(dtype, *shape), np.float32(scale), dtype(77)]

    result = [np.float32(0.0437), dtype(61)]
    window = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
    return [
        ("QLinearAdd", real(2, 5, 30) + real(30, scale=0.02) + result, {}),
        ("QLinearMul", real(2, 5, 30) + real(5, 1, scale=0.002) + result, {}),
        ("QLinearConcat", result + real(2, 30) + real(2, 50, scale=0.02), {"axis": -1}),
        ("QLinearSigmoid", [*real(300), np.float32(1 / 200), dtype(0)], {}),
        ("QLinearLeakyRelu", real(300) + result, {"alpha": 0.2}),
        ("QLinearAveragePool", real(2, 8, 5, 6) + result, window),
        ("QLinearAveragePool", real(2, 5, 6, 8) + result, {**window, "channels_last": 1}),
        ("QLinearGlobalAveragePool", real(2, 80, 3, 3) + result, {"channels_last": 0}),
        ("QLinearGlobalAveragePool", real(2, 3, 3, 80) + result, {"channels_last": 1}),
        ("QLinearSoftmax", [*real(40, 2, 3), np.float32(1 / 256), dtype(0)], {"opset": 13}),
        (
            "QLinearSoftmax",
            [*real(40, 2, 3), np.float32(1 / 256), dtype(0)],
            {"opset": 11, "axis": 1},
        ),
        ("QuantizeLinear", [random(300), *result], {}),
        ("DequantizeLinear", real(300), {}),
    ]


@pytest.mark.parametrize(("op", "inputs", "attributes"), microsoft_cases(U8) + microsoft_cases(I8))
def test_microsoft_operators(op, inputs, attributes):
    """ONNX Runtime orders the arithmetic differently, and so may round a near-tie the other way."""
    g = Graph()
    operands = [g.input(value) if np.ndim(value) else value for value in inputs]
    model = g.model(g.op(op, *operands, domain="com.microsoft", **attributes))
    (y,), _ = compile_and_run(model, g.feeds)
    (expected,) = run_onnxruntime(model, g.feeds)
    assert (y.dtype, y.shape) == (expected.dtype, expected.shape)
    difference = abs(np.float64(y) - expected)
    assert difference.max() <= 1
    assert np.count_nonzero(difference) <= y.size // 100


def test_microsoft_zero_points_are_optional():
    g, one = Graph(), np.float32(1)
    a, b = g.input(I8([-100, 3, 100])), g.input(I8([-50, 4, 1]))
    model = g.model(g.op("QLinearAdd", a, one, None, b, 2 * one, None, one, domain="com.microsoft"))
    assert_close(compile_and_run(model, g.feeds)[0], [I8([-128, 11, 102])])


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("QLinearSigmoid", [levels(U8, 2, 2), random(2), U8(0), random()], "one scale"),
        ("QLinearConcat", [random(), U8(0), levels(U8, 2), random()], "4 inputs"),
        ("QLinearGlobalAveragePool", [levels(U8, 2), *[random(), U8(0)] * 2], "rank of 3"),
    ],
)
def test_microsoft_errors(op, inputs, message):
    g = Graph()
    with pytest.raises(openatc.Error, match=message):
        compile_and_run(g.model(g.op(op, *inputs, domain="com.microsoft")), {})
