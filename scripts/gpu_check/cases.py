"""What the check runs. Answers are NumPy's, and exact in float32, so bytes can be compared."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scripts.sources import ROOT


@dataclass(frozen=True)
class Case:
    name: str
    project: Path  # the CMake project of its package
    graph: str  # in ONNX's text form, with one input and one output
    x: NDArray[Any]
    answer: NDArray[Any]
    # A run on the CPU shows that a failure is the GPU's, and not the folder's.
    devices: tuple[str, ...] = ("cpu", "cuda")


def _whole(low: int, high: int, *shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).integers(low, high, shape).astype(np.float32)


def copies() -> Case:
    x = _whole(-1000, 1000, 33_334, 3)
    graph = "g (float[N,3] x) => (y) { a = Neg(x)  b = com.example.SwapHalves(a)  y = Neg(b) }"
    return Case("copies", Path(__file__).parent, graph, x, np.roll(x, x.size // 2))


def examples() -> list[Case]:
    """A case for each example that has CUDA code."""
    numbers = _whole(-9, 10, 100_003)
    rows = _whole(-1000, 1000, 30_001, 3)
    images = _whole(0, 256, 5, 61, 67, 3).astype(np.uint8)
    mean, deviation = np.array([[123.5, 116.25, 103], [64, 32, 128]], np.float32)
    planes = (images - mean) / deviation

    def case(name: str, graph: str, x: NDArray[Any], answer: NDArray[Any], **more: Any) -> Case:
        return Case(name, ROOT / "examples" / name, graph, x, answer, **more)

    return [
        case(
            "device_axpy",
            """g (float[N] x) => (y) {
                a = Abs(x)
                b = com.example.Axpy<alpha = 2.0>(a, x)
                c = com.example.Axpy<alpha = -0.5>(b, a)
                y = Abs(c) }""",
            numbers,
            abs(-0.5 * (2 * abs(numbers) + numbers) + abs(numbers)),
        ),
        case(
            "nvrtc_power",
            "g (float[N] x) => (y) { y = com.example.IntPower<exponent = 5>(x) }",
            numbers,
            (numbers.astype(np.int64) ** 5).astype(np.float32),
            devices=("cuda",),
        ),
        case(
            "dali_normalize",
            """g (uint8[N,H,W,3] x) => (y) { y = com.example.NormalizeImage
                <mean = [123.5, 116.25, 103.0], std = [64.0, 32.0, 128.0], mirror = 1>(x) }""",
            images,
            planes.transpose(0, 3, 1, 2)[..., ::-1],
        ),
        case(
            "dali_flip",
            "g (uint8[N,H,W,3] x) => (y) { y = com.example.FlipRows(x) }",
            images,
            images[:, ::-1],
        ),
        case(
            "tensorflow_bias",
            """g (float[N,3] x) => (y) <float[3] bias = {1.5, -2, 3}> {
                y = com.example.AddBias(x, bias) }""",
            rows,
            rows + np.array([1.5, -2, 3], np.float32),
        ),
    ]
