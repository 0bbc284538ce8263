"""Builds one network twice, as Caffe users write it and as ONNX exporters do."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.caffe.files import caffemodel
from bench.tensors import Array


@dataclass(frozen=True)
class Image:
    blob: str  # In Caffe, where layers in place keep the name.
    value: str  # In ONNX.
    channels: int
    side: int


class Twins:
    """Weights are random. Every layer's width is divided by `thinning`."""

    def __init__(self, side: int, thinning: int = 1) -> None:
        self.input = Image("data", "data", 3, side)
        self._thinning = thinning
        self._random = np.random.default_rng(0)
        shape = f"shape {{ dim: 1 dim: 3 dim: {side} dim: {side} }}"
        self._lines = [
            f'layer {{ name: "data" type: "Input" top: "data" input_param {{ {shape} }} }}'
        ]
        self._blobs: dict[str, list[Array]] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []

    def _normal(self, deviation: float, *shape: int) -> Array:
        return self._random.standard_normal(shape, np.float32) * np.float32(deviation)

    def _layer(
        self, kind: str, xs: list[Image], text: str, *blobs: Array, in_place: bool = False
    ) -> str:
        name = f"{kind.lower()}{len(self._lines)}"
        top = xs[0].blob if in_place else name
        bottoms = " ".join(f'bottom: "{x.blob}"' for x in xs)
        self._lines.append(
            f'layer {{ name: "{name}" type: "{kind}" {bottoms} top: "{top}" {text} }}'
        )
        self._blobs[name] = list(blobs)
        return top

    def _node(self, op: str, values: list[str], *weights: Array, **attributes: Any) -> str:
        output = f"{op}{len(self._nodes)}"
        names = [f"{output}_{i}" for i in range(len(weights))]
        self._initializers += map(numpy_helper.from_array, weights, names)
        self._nodes.append(helper.make_node(op, values + names, [output], **attributes))
        return output

    def conv(
        self,
        x: Image,
        width: int | None,
        kernel: int,
        stride: int = 1,
        group: int = 1,
        pad: int | None = None,
    ) -> Image:
        """Without a width it is depthwise."""
        filters, group = (width // self._thinning, group) if width else (x.channels, x.channels)
        pad = kernel // 2 if pad is None else pad
        depth = x.channels // group
        weights = self._normal(math.sqrt(2 / depth) / kernel, filters, depth, kernel, kernel)
        bias = self._normal(0.1, filters)
        text = f"num_output: {filters} kernel_size: {kernel} stride: {stride} pad: {pad}"
        text += f" group: {group}"
        return Image(
            self._layer("Convolution", [x], f"convolution_param {{ {text} }}", weights, bias),
            self._node(
                "Conv", [x.value], weights, bias, strides=[stride] * 2, pads=[pad] * 4, group=group
            ),
            filters,
            (x.side + 2 * pad - kernel) // stride + 1,
        )

    def norm(self, x: Image, in_place: bool = True) -> Image:
        mean, shift = self._normal(0.1, 2, x.channels)
        variance, gain = np.exp(self._normal(0.1, 2, x.channels))
        total = np.float32(512)
        sums = (mean * total, variance * total, np.array([total]))
        x = replace(x, blob=self._layer("BatchNorm", [x], "", *sums, in_place=in_place))
        self._layer("Scale", [x], "scale_param { bias_term: true }", gain, shift, in_place=True)
        return replace(
            x, value=self._node("BatchNormalization", [x.value], gain, shift, mean, variance)
        )

    def relu(self, x: Image) -> Image:
        self._layer("ReLU", [x], "", in_place=True)
        return replace(x, value=self._node("Relu", [x.value]))

    def dropout(self, x: Image) -> Image:
        self._layer("Dropout", [x], "", in_place=True)
        return replace(x, value=self._node("Dropout", [x.value]))

    def lrn(self, x: Image) -> Image:
        blob = self._layer("LRN", [x], "lrn_param { local_size: 5 alpha: 0.01 beta: 0.75 }")
        return replace(x, blob=blob, value=self._node("LRN", [x.value], size=5, alpha=0.01))

    def max_pool(self, x: Image, stride: int = 2, pad: int = 0) -> Image:
        text = f"pooling_param {{ pool: MAX kernel_size: 3 stride: {stride} pad: {pad} }}"
        window = {"kernel_shape": [3, 3], "strides": [stride] * 2, "pads": [pad] * 4}
        return Image(
            self._layer("Pooling", [x], text),
            self._node("MaxPool", [x.value], ceil_mode=1, **window),
            x.channels,
            math.ceil((x.side + 2 * pad - 3) / stride) + 1,
        )

    def global_pool(self, x: Image) -> Image:
        blob = self._layer("Pooling", [x], "pooling_param { pool: AVE global_pooling: true }")
        return Image(blob, self._node("GlobalAveragePool", [x.value]), x.channels, 1)

    def add(self, a: Image, b: Image) -> Image:
        blob = self._layer("Eltwise", [a, b], "")
        return replace(a, blob=blob, value=self._node("Add", [a.value, b.value]))

    def concat(self, *xs: Image) -> Image:
        return Image(
            self._layer("Concat", list(xs), ""),
            self._node("Concat", [x.value for x in xs], axis=1),
            sum(x.channels for x in xs),
            xs[0].side,
        )

    def dense(self, x: Image, width: int) -> Image:
        """The result is a matrix, which has the side 0."""
        width //= self._thinning
        depth = x.channels * max(x.side, 1) ** 2
        weights, bias = self._normal(depth**-0.5, width, depth), self._normal(0.1, width)
        text = f"inner_product_param {{ num_output: {width} }}"
        rows = self._node("Flatten", [x.value]) if x.side else x.value
        blob = self._layer("InnerProduct", [x], text, weights, bias)
        return Image(blob, self._node("Gemm", [rows], weights, bias, transB=1), width, 0)

    def save(self, logits: Image, folder: Path) -> None:
        """Writes net.prototxt, net.caffemodel and net.onnx, whose output is a softmax."""
        self._layer("Softmax", [logits], "")
        output = helper.make_empty_tensor_value_info(self._node("Softmax", [logits.value], axis=1))
        shape = [1, 3, self.input.side, self.input.side]
        data = helper.make_tensor_value_info("data", onnx.TensorProto.FLOAT, shape)
        graph = helper.make_graph(self._nodes, "net", [data], [output], self._initializers)
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "net.onnx")
        (folder / "net.prototxt").write_text("\n".join(self._lines))
        (folder / "net.caffemodel").write_bytes(caffemodel(self._blobs))


def alexnet(t: Twins) -> Image:
    x = t.max_pool(t.lrn(t.relu(t.conv(t.input, 96, 11, stride=4, pad=0))))
    x = t.max_pool(t.lrn(t.relu(t.conv(x, 256, 5, group=2))))
    for width, group in ((384, 1), (384, 2), (256, 2)):
        x = t.relu(t.conv(x, width, 3, group=group))
    x = t.max_pool(x)
    for _ in range(2):
        x = t.dropout(t.relu(t.dense(x, 4096)))
    return t.dense(x, 1000)


# The widths of each block's branches: 1x1, 3x3 in two steps, 5x5 in two steps, and the pool's.
INCEPTION_STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


def googlenet(t: Twins) -> Image:
    def unit(x: Image, width: int, kernel: int, stride: int = 1) -> Image:
        return t.relu(t.conv(x, width, kernel, stride))

    x = t.lrn(t.max_pool(unit(t.input, 64, 7, 2)))
    x = t.lrn(unit(unit(x, 64, 1), 192, 3))
    for stage in INCEPTION_STAGES:
        x = t.max_pool(x)
        for one, to_three, three, to_five, five, pooled in stage:
            x = t.concat(
                unit(x, one, 1),
                unit(unit(x, to_three, 1), three, 3),
                unit(unit(x, to_five, 1), five, 5),
                unit(t.max_pool(x, stride=1, pad=1), pooled, 1),
            )
    return t.dense(t.dropout(t.global_pool(x)), 1000)


def resnet18(t: Twins) -> Image:
    x = t.max_pool(t.relu(t.norm(t.conv(t.input, 64, 7, 2))))
    for width in (64, 128, 256, 512):
        for stride in (1 if width == 64 else 2, 1):
            y = t.norm(t.conv(t.relu(t.norm(t.conv(x, width, 3, stride))), width, 3))
            x = t.relu(t.add(t.norm(t.conv(x, width, 1, 2)) if stride == 2 else x, y))
    return t.dense(t.global_pool(x), 1000)


def mobilenet(t: Twins) -> Image:
    x = t.relu(t.norm(t.conv(t.input, 32, 3, 2)))
    blocks = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5]
    for width, stride in [*blocks, (1024, 2), (1024, 1)]:
        x = t.relu(t.norm(t.conv(x, None, 3, stride)))
        x = t.relu(t.norm(t.conv(x, width, 1)))
    return t.dense(t.global_pool(x), 1000)


# Each with the side of its images.
ARCHITECTURES = {
    "AlexNet": (alexnet, 227),
    "GoogLeNet": (googlenet, 224),
    "ResNet-18": (resnet18, 224),
    "MobileNet": (mobilenet, 224),
}
