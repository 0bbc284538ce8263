"""The layers of the sweep that are no convolutions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bench.layers.layer import Layer, Sketch, by


def linear(rows: int, inputs: int, outputs: int) -> Layer:
    def draw(s: Sketch) -> None:
        product = s.op("MatMul", s.input(rows, inputs), s.weights(inputs, outputs, terms=inputs))
        s.op("Add", product, s.weights(outputs))

    return Layer("linear", f"{inputs}>{outputs} @{rows}", draw)


def attention(batch: int, heads: int, tokens: int, features: int, *, bias: bool = False) -> Layer:
    def draw(s: Sketch) -> None:
        q, k, v = (s.input(batch, heads, tokens, features) for _ in range(3))
        scores = s.op("MatMul", q, s.op("Transpose", k, perm=[0, 1, 3, 2]))
        scores = s.op("Mul", scores, s.constant(features**-0.5))
        if bias:
            scores = s.op("Add", scores, s.weights(1, heads, tokens, tokens))
        s.op("MatMul", s.op("Softmax", scores, axis=-1), v)

    return Layer("attention", by((batch, heads, tokens, features)) + " bias" * bias, draw)


def unary(kind: str, op_type: str, shape: Sequence[int], note: str, **attributes: Any) -> Layer:
    return Layer(
        kind,
        f"{op_type} @{by(shape)} {note}".strip(),
        lambda s: s.op(op_type, s.input(*shape), **attributes),
    )


def pool(op_type: str, shape: Sequence[int], kernel: int, stride: int) -> Layer:
    axes = len(shape) - 2
    pad = 0 if kernel == stride else kernel // 2
    window = {"kernel_shape": [kernel] * axes, "strides": [stride] * axes, "pads": [pad] * 2 * axes}
    return unary("pool", op_type, shape, f"k{kernel} s{stride}", **window)


def resize(mode: str, shape: Sequence[int], scale: float) -> Layer:
    scales = [1, 1, *[scale] * (len(shape) - 2)]
    return Layer(
        "resize",
        f"{mode} @{by(shape)} by {scale}",
        lambda s: s.op("Resize", s.input(*shape), "", s.constant(scales), mode=mode),
    )


def roi_align(channels: int, side: int, boxes: int, size: int, samples: int) -> Layer:
    def draw(s: Sketch) -> None:
        corners = s.random.uniform(0, side / 2, (boxes, 2))
        rois = np.hstack([corners, corners + s.random.uniform(2, side / 2, (boxes, 2))])
        s.op(
            "RoiAlign",
            s.input(1, channels, side, side),
            s.feed(rois.astype(np.float32)),
            s.feed(np.zeros(boxes, np.int64)),
            output_height=size,
            output_width=size,
            sampling_ratio=samples,
        )

    return Layer("RoiAlign", f"{boxes}x{size}x{size} @{channels}x{side}x{side} r{samples}", draw)


def reduction(op_type: str, shape: Sequence[int], axes: Sequence[int]) -> Layer:
    return Layer(
        "reduction",
        f"{op_type} @{by(shape)} axes {by(axes)}",
        lambda s: s.op(op_type, s.input(*shape), s.constant(axes, np.int64)),
    )


def norm(op_type: str, shape: Sequence[int], axis: int) -> Layer:
    return Layer(
        "reduction",
        f"{op_type} @{by(shape)}",
        lambda s: s.op(op_type, s.input(*shape), s.weights(shape[axis]), s.weights(shape[axis])),
    )


def products() -> Iterator[Layer]:
    for rows in (1, 8, 49, 128, 1024):
        for inputs, outputs in [(96, 288), (384, 384), (768, 3072), (1024, 10)]:
            yield linear(rows, inputs, outputs)
    for sizes in [(1, 12, 128, 64), (1, 12, 128, 32), (1, 12, 197, 64), (1, 6, 1500, 64)]:
        yield attention(*sizes)
    for sizes in [(8, 8, 40, 15), (32, 4, 16, 16), (1, 1, 1024, 256), (1, 8, 512, 128)]:
        yield attention(*sizes)
    for sizes in [(64, 3, 49, 32), (4, 12, 49, 32), (16, 4, 144, 32), (1, 8, 128, 64)]:
        yield attention(*sizes, bias=True)


def images() -> Iterator[Layer]:
    for shape in [(1, 3, 224, 224), (1, 64, 112, 112), (1, 256, 20, 20)]:
        for kernel, stride in [(2, 2), (3, 2), (3, 1), (5, 1)]:
            yield pool("MaxPool", shape, kernel, stride)
            yield pool("AveragePool", shape, kernel, stride)
        for mode, scale in [("nearest", 2), ("linear", 2), ("linear", 0.5), ("cubic", 2)]:
            yield resize(mode, shape, scale)
    for other in [(1, 128, 4000), (1, 32, 16, 32, 32)]:
        yield pool("MaxPool", other, 2, 2)
        yield pool("AveragePool", other, 3, 2)
        yield resize("nearest", other, 2)
        yield resize("linear", other, 2)
    yield resize("linear", (1, 21, 64, 64), 8)
    yield resize("nearest", (1, 24, 15, 20), 8)
    yield roi_align(256, 50, 100, 7, 2)
    yield roi_align(256, 50, 20, 14, 2)
    yield roi_align(64, 100, 100, 7, 0)
    yield roi_align(3, 200, 16, 32, 2)


def movements() -> Iterator[Layer]:
    for shape, perm in [
        ((1, 3, 480, 640), (0, 2, 3, 1)),
        ((1, 480, 640, 3), (0, 3, 1, 2)),
        ((1, 64, 56, 56), (0, 2, 3, 1)),
        ((1, 14, 14, 512), (0, 3, 1, 2)),
        ((1024, 1024), (1, 0)),
        ((1, 128, 4001), (0, 2, 1)),
        ((4, 128, 12, 64), (0, 2, 1, 3)),
        ((4, 128, 12, 64), (0, 2, 3, 1)),
        ((1, 2, 58, 28, 28), (0, 2, 1, 3, 4)),
        ((1, 28, 28, 2, 58), (0, 1, 2, 4, 3)),
        ((1, 8, 7, 8, 7, 96), (0, 1, 3, 2, 4, 5)),
        ((1, 16, 2, 2, 64, 64), (0, 1, 4, 2, 5, 3)),
        ((1, 3, 85, 40, 40), (0, 1, 3, 4, 2)),
    ]:
        yield unary("transpose", "Transpose", shape, f"to {by(perm)}", perm=perm)


def reductions() -> Iterator[Layer]:
    for shape in [(1, 32, 112, 112), (1, 1024, 7, 7), (8, 256, 14, 14)]:
        yield unary("reduction", "GlobalAveragePool", shape, "")
        yield unary("reduction", "GlobalMaxPool", shape, "")
        yield reduction("ReduceMean", shape, [1])
        yield reduction("ReduceMax", shape, [1])
        yield norm("InstanceNormalization", shape, 1)
    for rows in [(512, 768), (16384, 4), (4, 32000), (3136, 96)]:
        yield reduction("ReduceSum", rows, [0])
        yield reduction("ReduceSum", rows, [1])
        yield reduction("ReduceL2", rows, [1])
        yield unary("reduction", "Softmax", rows, "", axis=1)
        yield norm("LayerNormalization", rows, -1)
    yield unary("reduction", "Softmax", (1, 21, 128, 128), "", axis=1)
    yield unary("reduction", "Softmax", (1, 16, 4, 8400), "", axis=1)


def others() -> Iterator[Layer]:
    for family in (products, images, movements, reductions):
        yield from family()
