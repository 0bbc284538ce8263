"""The convolutions of the sweep. A name reads "inputs>outputs @image k(ernel) s(tride) ..."."""

import math
from collections.abc import Iterator, Sequence

from bench.layers.layer import Layer, Sketch, by


def conv(
    kind: str,
    inputs: int,
    outputs: int,
    image: Sequence[int],
    kernel: int | Sequence[int],
    *,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
    batch: int = 1,
) -> Layer:
    window = [kernel] * len(image) if isinstance(kernel, int) else list(kernel)
    is_transposed = kind == "transposed"
    # Patches lie side by side. Other windows are padded, so only the stride changes the size.
    reach = [dilation * (taps - 1) + 1 for taps in window]
    pads = [0 if r == stride else max(0, r - (stride if is_transposed else 0)) // 2 for r in reach]
    channels = (inputs, outputs // groups) if is_transposed else (outputs, inputs // groups)

    def draw(s: Sketch) -> None:
        y = s.op(
            "ConvTranspose" if is_transposed else "Conv",
            s.input(batch, inputs, *image),
            s.weights(*channels, *window, terms=inputs // groups * math.prod(window)),
            s.weights(outputs),
            strides=[stride] * len(image),
            dilations=[dilation] * len(image),
            pads=pads * 2,
            group=groups,
        )
        s.op("Relu", y)

    extras = {"s": stride, "d": dilation, "g": groups, "n": batch}
    suffix = "".join(f" {letter}{value}" for letter, value in extras.items() if value > 1)
    return Layer(kind, f"{inputs}>{outputs} @{by(image)} k{by(window)}{suffix}", draw)


# The stages of a typical backbone.
STAGES = [(16, 112), (32, 112), (64, 56), (128, 28), (256, 14), (512, 7), (1024, 7)]


def wide() -> Iterator[Layer]:
    for channels, side in STAGES:
        image = (side, side)
        yield conv("dense", channels, channels, image, 3)
        yield conv("dense", channels, min(1024, 2 * channels), image, 3, stride=2)
        yield conv("pointwise", channels, channels, image, 1)
        yield conv("pointwise", channels, min(1024, 4 * channels), image, 1, stride=2)
    for inputs, outputs, side in [(96, 24, 120), (48, 24, 120), (24, 96, 60), (128, 32, 56)]:
        yield conv("dense", inputs, outputs, (side, side), 3)
    for channels, side in [(40, 40), (72, 30), (80, 80), (200, 20), (64, 160), (256, 40), (384, 3)]:
        yield conv("dense", channels, channels, (side, side), 3)
    for inputs, outputs, side in [
        *[(16, 96, 112), (96, 24, 56), (24, 144, 56), (144, 40, 28), (64, 256, 56), (256, 64, 56)],
        *[(672, 112, 14), (192, 1024, 7), (1024, 256, 14), (256, 255, 40), (1024, 1000, 1)],
        *[(480, 20, 1), (20, 480, 1), (512, 21, 64), (100, 100, 33)],
    ]:
        yield conv("pointwise", inputs, outputs, (side, side), 1)
    for dilation in (2, 4, 12):
        yield conv("dense", 128, 128, (33, 33), 3, dilation=dilation)
        yield conv("dense", 32, 32, (96, 96), 3, dilation=dilation)
    for kernel in (5, 7, (1, 7), (7, 1), (1, 3), (3, 1), 2):
        yield conv("dense", 64, 64, (28, 28), kernel)
    yield conv("dense", 96, 192, (56, 56), 2, stride=2)
    yield conv("dense", 64, 128, (64, 64), 4, stride=2)
    yield conv("dense", 64, 64, (8, 8), 3, batch=32)
    yield conv("pointwise", 256, 256, (4, 4), 1, batch=32)


def narrow() -> Iterator[Layer]:
    for outputs in (1, 3, 8, 16, 24, 32, 64):
        yield conv("narrow", 3, outputs, (224, 224), 3, stride=2)
        yield conv("narrow", 3, outputs, (128, 160), 3)
    for outputs in (1, 4, 8, 32):
        yield conv("narrow", 1, outputs, (128, 160), 3)
        yield conv("narrow", 1, outputs, (28, 28), 5, batch=16)
    for inputs in (4, 8, 16, 64):
        for outputs in (1, 2, 3, 4, 8, 12):
            yield conv("narrow", inputs, outputs, (96, 128), 3)
        for outputs in (1, 4, 8):
            yield conv("narrow", inputs, outputs, (96, 128), 1)
    yield conv("narrow", 3, 64, (224, 224), 7, stride=2)
    yield conv("narrow", 3, 96, (224, 224), 4, stride=4)
    yield conv("narrow", 3, 384, (224, 224), 16, stride=16)
    yield conv("narrow", 3, 64, (227, 227), 11, stride=4)
    yield conv("narrow", 2, 1, (56, 56), 7)
    yield conv("narrow", 1, 1, (480, 640), 5)
    yield conv("narrow", 32, 3, (128, 128), 9)
    yield conv("narrow", 256, 3, (40, 40), 1)
    yield conv("narrow", 256, 4, (40, 40), 3)
    yield conv("narrow", 8, 16, (120, 160), 3, stride=2)
    yield conv("narrow", 8, 8, (120, 160), 3, stride=2)


def grouped() -> Iterator[Layer]:
    for width in (2, 4, 8, 16, 24, 32, 64):
        for channels, side in [(96, 56), (192, 28), (384, 14)]:
            if channels % width == 0:
                groups = channels // width
                yield conv("grouped", channels, channels, (side, side), 3, groups=groups)
        yield conv("grouped", 192, 192, (28, 28), 3, stride=2, groups=192 // width)
    yield conv("grouped", 1024, 1024, (7, 7), 3, groups=32)
    yield conv("grouped", 368, 368, (7, 7), 3, groups=46)
    for groups in (2, 3, 8):
        yield conv("grouped", 240, 240, (28, 28), 1, groups=groups)
    yield conv("grouped", 32, 64, (56, 56), 3, groups=32)
    yield conv("grouped", 16, 64, (56, 56), 3, stride=2, groups=16)
    yield conv("grouped", 128, 64, (28, 28), 3, groups=64)
    yield conv("grouped", 96, 256, (27, 27), 5, groups=2)


def depthwise() -> Iterator[Layer]:
    maps = [(3, 224), (8, 96), (16, 112), (32, 112), (88, 28), (144, 56), (480, 14), (1024, 7)]
    for channels, side in maps:
        for kernel, stride in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)]:
            image = (side, side)
            yield conv(
                "depthwise", channels, channels, image, kernel, stride=stride, groups=channels
            )
    for window in (9, 13, (1, 11), (11, 1)):
        yield conv("depthwise", 128, 128, (28, 28), window, groups=128)
    yield conv("depthwise", 256, 256, (33, 33), 3, dilation=2, groups=256)
    yield conv("depthwise", 200, 200, (2, 96), 5, groups=200, batch=6)


def lines_and_volumes() -> Iterator[Layer]:
    for channels, length in [(32, 16000), (64, 4000), (128, 2000), (256, 500), (512, 100)]:
        yield conv("1-D", channels, channels, (length,), 3)
        yield conv("1-D", channels, channels, (length,), 7, dilation=3)
        yield conv("1-D", channels, channels, (length,), 1)
    yield conv("1-D", 1, 512, (16000,), 10, stride=5)
    yield conv("1-D", 1, 16, (16000,), 15)
    yield conv("1-D", 1, 258, (4096,), 256, stride=128)
    yield conv("1-D", 32, 1, (32000,), 7)
    yield conv("1-D", 80, 384, (1000,), 3)
    yield conv("1-D", 384, 384, (1000,), 3, stride=2)
    yield conv("1-D", 256, 256, (500,), 31, groups=256)
    yield conv("1-D", 192, 192, (500,), 3, dilation=9, groups=192)
    yield conv("1-D", 768, 768, (100,), 32, groups=16)
    yield conv("3-D", 1, 16, (32, 48, 48), 3)
    yield conv("3-D", 4, 8, (32, 32, 32), 3)
    yield conv("3-D", 16, 16, (16, 32, 32), 3)
    yield conv("3-D", 32, 64, (16, 32, 32), 3, stride=2)
    yield conv("3-D", 64, 64, (8, 14, 14), 3)
    yield conv("3-D", 256, 256, (4, 7, 7), 3)
    yield conv("3-D", 64, 64, (8, 28, 28), (3, 1, 1))
    yield conv("3-D", 64, 64, (8, 28, 28), (1, 3, 3))
    yield conv("3-D", 32, 2, (16, 32, 32), 1)
    yield conv("3-D", 54, 54, (8, 28, 28), 3, groups=54)


def transposed() -> Iterator[Layer]:
    for inputs, outputs, side in [
        (24, 1, 240),
        (24, 24, 120),
        (64, 3, 64),
        (128, 64, 32),
        (512, 256, 8),
    ]:
        for kernel in (2, 3, 4):
            yield conv("transposed", inputs, outputs, (side, side), kernel, stride=2)
    yield conv("transposed", 64, 64, (32, 32), 3)
    yield conv("transposed", 21, 21, (16, 16), 16, stride=8)
    yield conv("transposed", 56, 1, (64, 64), 9, stride=3)
    yield conv("transposed", 64, 64, (32, 32), 4, stride=2, groups=64)
    yield conv("transposed", 64, 64, (32, 32), 4, stride=2, groups=8)
    yield conv("transposed", 100, 512, (1, 1), 4, stride=4, batch=8)
    yield conv("transposed", 256, 128, (200,), 16, stride=8)
    yield conv("transposed", 64, 32, (4000,), 4, stride=2)
    yield conv("transposed", 256, 1, (1000,), 16, stride=8)
    yield conv("transposed", 64, 32, (8, 16, 16), 2, stride=2)


def convolutions() -> Iterator[Layer]:
    for family in (wide, narrow, grouped, depthwise, lines_and_volumes, transposed):
        yield from family()
