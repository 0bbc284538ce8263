"""One small model with several kinds of operator, and its answers at many shapes, from NumPy."""

import os
import platform
import shutil
import subprocess

import numpy as np
import onnx

from onnx_helpers import parse, random
from quantized_graphs import levels
from scripts.sources import BUILD

PROGRAMS = BUILD / "tests"
NUM_SHAPES = 40  # a session keeps 16 plans
WIDTH = 16

TEXT = """<ir_version: 10, opset_import: ["": 22, "test": 1, "com.microsoft": 1]>
g (float[N,3,H,W] x, float trips, int64 party) => (a, looped, integer, found, custom) {
  c = Conv<pads=[1, 1, 1, 1]>(x, filter)
  r = Relu(c)
  flat = Reshape(r, rows)
  tokens = Transpose<perm=[0, 2, 1]>(flat)
  projected = MatMul(tokens, projection)
  a = com.microsoft.MultiHeadAttention<num_heads=2>(projected, tokens, tokens)

  count = Cast<to=7>(trips)
  looped = Loop<body = step (int64 i, bool go, float[N,3,H,W] v) => (bool on, float[N,3,H,W] w) {
    on = Identity(go)
    is_first = Equal(i, zero)
    w = If<
      then_branch = first () => (float[N,3,H,W] p) { p = Neg(v) },
      else_branch = later () => (float[N,3,H,W] q) { q = Add(v, x) }>(is_first)
  }>(count, "", x)

  bytes = QuantizeLinear(x, step_size, middle)
  sums = QLinearConv(bytes, step_size, middle, byte_filter, step_size, none, step_size, middle)
  integer = DequantizeLinear(sums, step_size, middle)

  positive = Greater(x, nought)
  places = NonZero(positive)
  found = Cast<to=1>(places)
  custom = test.Rendezvous(x, party)
}"""
WEIGHTS = {
    "filter": random(WIDTH, 3, 3, 3) / 4,
    "rows": np.array([0, WIDTH, -1]),
    "projection": random(WIDTH, WIDTH) / 4,
    "zero": np.int64(0),
    "nought": np.float32(0),
    # A power of two, so that the integer path has one right answer.
    "step_size": np.float32(1 / 32),
    "middle": np.uint8(128),
    "none": np.int8(0),
    "byte_filter": levels(np.int8, 8, 3, 1, 1) // 4,
}


def _attention(x):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    image = np.einsum("nchwij,ocij->nhwo", windows, WEIGHTS["filter"])
    tokens = np.maximum(image, 0).reshape(len(x), -1, WIDTH)
    q, k = (t.reshape(len(x), -1, 2, WIDTH // 2) for t in (tokens @ WEIGHTS["projection"], tokens))
    scores = np.exp(np.einsum("nshd,nthd->nhst", q, k) / np.sqrt(WIDTH // 2))
    scores /= scores.sum(-1, keepdims=True)
    return np.einsum("nhst,nthd->nshd", scores, k).reshape(tokens.shape)


def _integer(x):
    steps = np.clip(np.rint(x * 32), -128, 127)
    sums = np.einsum("nchw,oc->nohw", steps, WEIGHTS["byte_filter"][:, :, 0, 0])
    return np.clip(np.rint(sums / 32), -128, 127) / 32


def case(index):
    """The inputs but `party`, the outputs, and the tolerance of each output."""
    x, trips = random(1 + index % 2, 3, 1 + index // 2 % 4, 2 + index // 8), 1 + index % 3
    outputs = [_attention(x), x * (trips - 2), _integer(x), np.array(np.nonzero(x > 0)), x + 1]
    outputs = [y.astype(np.float32) for y in outputs]
    return [x, np.array(trips, np.float32)], outputs, [1e-4 * outputs[0].max(), 0, 0, 0, 0]


def _list_text(items):
    return " ".join(map(str, [len(items), *items]))


def _arrays_text(arrays, tolerances):
    lists = [tolerances, *(part for a in arrays for part in (a.shape, a.ravel().tolist()))]
    return "".join(f"{_list_text(items)}\n" for items in lists)


def environment(folder):
    return {**os.environ, "ASCEND_CUSTOM_OPP_PATH": str(folder / "package")}


def write(folder):
    """Writes what workload.h reads."""
    libraries = folder / f"package/op_graph/lib/linux/{platform.machine()}"
    libraries.mkdir(parents=True)
    shutil.copy(PROGRAMS / "librendezvous.so", libraries)
    onnx.save(parse(TEXT, initializers=WEIGHTS), folder / "net.onnx")
    onnx.save(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), folder / "negate.onnx")
    for flags in (
        ["--model=net.onnx", "--output=net"],
        ["--model=net.onnx", "--output=embedded", "--embed_opp"],
        ["--model=negate.onnx", "--output=negate"],
    ):
        subprocess.run(
            ["atc", "--framework=5", *flags], cwd=folder, env=environment(folder), check=True
        )
    with (folder / "cases.txt").open("w") as file:
        for inputs, outputs, tolerances in map(case, range(NUM_SHAPES)):
            file.write(_arrays_text(inputs, [0] * len(inputs)) + _arrays_text(outputs, tolerances))
