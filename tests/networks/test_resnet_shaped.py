"""Networks with the layers of ResNet and MobileNetV2, and seeded weights, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support.onnx_helpers import IR_VERSION, load, random, run_onnxruntime

pytestmark = pytest.mark.threaded


class Network:
    """Builds a classifier of the input "x". A tensor is a name and a number of channels."""

    def __init__(self):
        self.nodes = []
        self.weights = []
        self.random = np.random.default_rng(5)

    def constant(self, value):
        self.weights.append(numpy_helper.from_array(np.float32(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, shape, spread):
        return self.constant(self.random.normal(0, spread, shape))

    def op(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x, outputs, kernel, stride=1, group=1):
        name, inputs = x
        shape = (outputs, inputs // group, kernel, kernel)
        weights = self.normal(shape, np.sqrt(1.5 / np.prod(shape[1:])))
        y = self.op(
            "Conv", name, weights, pads=[kernel // 2] * 4, strides=[stride] * 2, group=group
        )
        scale, variance = (self.constant(self.random.uniform(0.7, 1.3, outputs)) for _ in range(2))
        shift, mean = (self.normal(outputs, 0.2) for _ in range(2))
        return self.op("BatchNormalization", y, scale, shift, mean, variance), outputs

    def relu(self, x):
        return self.op("Relu", x[0]), x[1]

    def relu6(self, x):
        return self.op("Clip", x[0], self.constant(0), self.constant(6)), x[1]

    def add(self, a, b):
        return self.op("Add", a[0], b[0]), a[1]

    def classify(self, x, input_shape):
        features = self.op("Flatten", self.op("GlobalAveragePool", x[0]))
        scores = self.op("Gemm", features, self.normal((10, x[1]), 0.1), transB=1)
        graph = helper.make_graph(
            self.nodes,
            "classifier",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)],
            [helper.make_empty_tensor_value_info(name) for name in (scores, x[0])],
            self.weights,
        )
        opset = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opset, ir_version=IR_VERSION)


def resnet(net):
    name, channels = net.relu(net.conv(("x", 3), 32, 7, 2))
    x = net.op("MaxPool", name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), channels
    for width, stride in [(32, 1), (64, 2), (128, 2), (256, 2)]:
        y = net.relu(net.conv(net.relu(net.conv(x, width // 2, 1)), width // 2, 3, stride))
        x = net.relu(net.add(net.conv(y, width, 1), net.conv(x, width, 1, stride)))
        x = net.relu(net.add(net.conv(net.relu(net.conv(x, width, 3)), width, 3), x))
    return x


def mobilenet(net):
    x = net.relu6(net.conv(("x", 3), 32, 3, 2))
    for factor, outputs, stride in [(1, 16, 1), (6, 24, 2), (6, 24, 1), (6, 32, 2), (6, 32, 1)]:
        wide = x[1] * factor
        y = net.relu6(net.conv(x, wide, 1)) if factor > 1 else x
        y = net.conv(net.relu6(net.conv(y, wide, 3, stride, group=wide)), outputs, 1)
        x = net.add(x, y) if stride == 1 and outputs == x[1] else y
    return net.relu6(net.conv(x, 128, 1))


@pytest.mark.parametrize("body", [resnet, mobilenet])
@pytest.mark.parametrize(
    ("declared", "shapes", "threads"),
    [
        ((1, 3, 160, 160), [(1, 3, 160, 160)], 1),
        (("n", 3, "h", "w"), [(2, 3, 75, 101), (1, 3, 1, 33)], 3),
    ],
)
def test_agrees_with_onnxruntime(body, declared, shapes, threads):
    net = Network()
    model = net.classify(body(net), declared)
    compiled = load(model, threads)
    for shape in shapes:
        feeds = {"x": random(*shape)}
        for actual, expected in zip(
            compiled.run(feeds), run_onnxruntime(model, feeds), strict=True
        ):
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
