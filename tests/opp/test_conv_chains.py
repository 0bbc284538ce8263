"""Convolutions that take over the sweeps around them, against ONNX Runtime."""

import math

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from onnx_helpers import assert_close, compiled_text, run, run_onnxruntime


class Net:
    """Tensors are (name, shape) pairs."""

    def __init__(self, shape, seed=0):
        self.random = np.random.default_rng(seed)
        self.feeds = {"x": self.random.standard_normal(shape, np.float32)}
        self.x = ("x", tuple(shape))
        self.nodes, self.constants = [], []

    def constant(self, values):
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, op_type, inputs, shape, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name, tuple(shape)

    def conv(self, x, outputs, kernel=1, *, stride=1, dilation=1, groups=1, transposed=False):
        name, (batch, inputs, *image) = x
        reach, pad = dilation * (kernel - 1), dilation * (kernel - 1) // 2
        if transposed:
            channels = (inputs, outputs // groups)
            image = [(size - 1) * stride + reach + 1 - 2 * pad for size in image]
        else:
            channels = (outputs, inputs // groups)
            image = [(size + pad + (reach - pad) - reach - 1) // stride + 1 for size in image]
        weights = self.random.standard_normal((*channels, *[kernel] * len(image)), np.float32)
        weights /= math.sqrt(inputs // groups * kernel ** len(image))
        bias = self.random.standard_normal(outputs, np.float32)
        return self.op(
            "ConvTranspose" if transposed else "Conv",
            [name, self.constant(weights), self.constant(bias)],
            (batch, outputs, *image),
            strides=[stride] * len(image),
            dilations=[dilation] * len(image),
            pads=[pad] * len(image) + [pad if transposed else reach - pad] * len(image),
            group=groups,
        )

    def unary(self, op_type, x):
        return self.op(op_type, [x[0]], x[1])

    def add(self, a, b):
        return self.op("Add", [a[0], b[0]], a[1])

    def concat(self, *pieces):
        batch, _, *image = pieces[0][1]
        shape = (batch, sum(piece[1][1] for piece in pieces), *image)
        return self.op("Concat", [piece[0] for piece in pieces], shape, axis=1)

    def cut(self, x, begin, end):
        ends = [self.constant(np.int64([value])) for value in (begin, end, 1)]
        count = len(range(x[1][1])[begin:end])
        return self.op("Slice", [x[0], *ends], (x[1][0], count, *x[1][2:]))

    def split(self, x, *sizes):
        names = [f"t{len(self.nodes)}_{i}" for i in range(len(sizes))]
        self.nodes.append(
            helper.make_node("Split", [x[0], self.constant(np.int64(sizes))], names, axis=1)
        )
        return [(name, (x[1][0], n, *x[1][2:])) for name, n in zip(names, sizes, strict=True)]

    def excite(self, x):
        mean = self.op("GlobalAveragePool", [x[0]], (*x[1][:2], *[1] * (len(x[1]) - 2)))
        return self.op("Mul", [self.unary("Sigmoid", self.conv(mean, x[1][1]))[0], x[0]], x[1])

    def normalize(self, x):
        scale, shift, mean, spread = self.random.standard_normal((4, x[1][1]), np.float32)
        operands = map(self.constant, (scale, shift, mean, 1 + spread**2))
        return self.unary("Relu", self.op("BatchNormalization", [x[0], *operands], x[1]))

    def check(self, y, *, free=False, **flags):
        """Returns the compiled graph."""
        shape = self.x[1]
        dims = ["n", shape[1], *"dhw"[: len(shape) - 2]] if free else shape
        graph = helper.make_graph(
            self.nodes,
            "g",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, dims)],
            [helper.make_tensor_value_info(y[0], TensorProto.FLOAT, None)],
            self.constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
        (expected,) = run_onnxruntime(model, self.feeds)
        results = [run(model, self.feeds, threads=threads, **flags) for threads in (1, 3)]
        assert_close(results[0], [expected], rtol=0, atol=2e-5 * np.abs(expected).max())
        np.testing.assert_array_equal(*results)
        return compiled_text(model, **flags)


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("free", [False, True])
def test_joined_and_cut_inputs_are_read_in_place(kernel, free):
    net = Net((2, 16, 41, 50))
    a, b = net.split(net.unary("Relu", net.conv(net.x, 40)), 17, 23)
    c = net.add(b, net.conv(b, 23))
    joined = net.concat(a, c, net.cut(c, -9, 1000))
    text = net.check(net.conv(joined, 32, kernel), free=free)
    assert "Concat(" not in text
    assert "Split(" not in text
    assert "Transpose(" not in text


@pytest.mark.parametrize("shape", [(1, 24, 70, 80), (120, 24, 5, 6), (3, 24, 1100)])
def test_the_next_convolution_applies_a_squeeze_and_excite_scale(shape):
    net = Net(shape)
    assert "Mul(" not in net.check(net.conv(net.excite(net.conv(net.x, 40)), 16))


def test_pointwise_layers_follow_in_the_same_bands():
    net = Net((1, 32, 75, 64))
    x = net.conv(net.x, 32, 3)
    wide = net.unary("HardSwish", net.conv(net.conv(x, 32, 3, groups=32), 96))
    y = net.add(net.unary("Tanh", x), net.conv(wide, 32))
    assert "later_outputs=[96, 32]" in net.check(y)


@pytest.mark.parametrize("free", [False, True])
def test_volumes_take_winograd_in_bands(free):
    net = Net((1, 8, 35, 13, 18))
    x = net.conv(net.x, 32)
    y = net.add(x, net.conv(net.concat(x, net.unary("Tanh", x)), 32, 3))
    assert "winograd" in net.check(y, free=free)


def test_narrow_layers_stay_planar():
    net = Net((1, 3, 60, 70))
    y = net.conv(net.unary("Relu", net.conv(net.conv(net.x, 4, 3), 2, 3)), 3, 3)
    assert net.check(y).count("planar_x=1") == 3


def test_wide_products_are_paired_unless_math_is_strict():
    net = Net((1, 128, 9, 9))
    y = net.conv(net.unary("Relu", net.conv(net.conv(net.x, 112), 192, 2, stride=2)), 100)
    assert "direct_paired" in net.check(y)
    assert "paired" not in net.check(y, strict_math=True)


def random_layer(net, x, earlier):
    pick = lambda *options: options[net.random.integers(len(options))]  # noqa: E731
    channels, *image = x[1][1:]
    twins = [tensor for tensor in earlier if tensor[1][2:] == x[1][2:]]
    if pick(0, 0, 1):
        x = net.concat(x, pick(*twins))
    elif channels > 2 and pick(0, 0, 1):
        x = pick(net.cut(x, 1, -1), *net.split(x, 1, channels - 1))
    elif pick(0, 0, 1):
        x = net.excite(x)
    channels = x[1][1]
    groups = pick(1, 1, channels, math.gcd(channels, 6))
    outputs = groups * (pick(1, 3, 8, 24, 36) if groups == 1 else pick(1, 1, 2, 4))
    transposed = math.prod(image) < 3000 and pick(0, 0, 1)
    options = {"stride": pick(1, 1, 2, 3), "dilation": pick(1, 1, 1, 2), "groups": groups}
    y = net.conv(x, outputs, pick(1, 1, 2, 3, 3, 4), transposed=transposed, **options)
    residuals = [tensor for tensor in earlier if tensor[1] == y[1]]
    y = net.add(y, pick(*residuals)) if residuals else y
    return net.unary(pick("Relu", "Identity", "HardSwish"), y)


@pytest.mark.parametrize("seed", range(40))
def test_random_networks(seed):
    image = [(67, 90), (5000,), (11, 13), (9, 20, 22)][seed % 4]
    net = Net((1 + seed % 3, [1, 3, 8, 32, 20][seed % 5], *image), seed)
    tensors = [net.x]
    for _ in range(1 + seed % 4):
        tensors.append(random_layer(net, tensors[-1], tensors))
    net.check(tensors[-1], free=seed % 7 == 0)


@pytest.mark.parametrize("kernel", [1, 5])
def test_a_band_of_one_group_adds_in_the_layers_order(kernel):
    net = Net((1, 72, 12, 12))
    net.check(net.conv(net.x, 72, kernel, groups=3), strict_math=True)


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("shape", [(2, 5, 6, 7), (1, 19, 70, 90), (3, 8, 50)])
def test_a_dense_block_needs_no_sweeps(kernel, free, shape):
    net = Net(shape)
    pieces = [net.conv(net.x, 21), net.conv(net.x, 3)]
    for outputs in (12, 33):
        pieces.append(net.conv(net.normalize(net.concat(*pieces)), outputs, kernel))
    text = net.check(pieces[-1], free=free)
    assert text.count("norm=") == 2 and "Concat(" not in text and "Relu" not in text, text


@pytest.mark.parametrize("stride", [1, 2])
def test_a_normalised_input_may_also_be_the_residual(stride):
    net = Net((1, 8, 80, 81))
    x = net.add(net.conv(net.x, 32), net.conv(net.x, 32, 3))
    activated = net.normalize(x)
    shortcut = x if stride == 1 else net.conv(activated, 32, stride=stride)
    text = net.check(net.add(net.conv(activated, 32, 3, stride=stride), shortcut))
    assert text.count("norm=") == stride, text
