"""A model that is compiled here runs on CPUs that lack this one's instructions."""

import os
import platform
import shutil
import subprocess

import numpy as np
import pytest

import openatc
from onnx_helpers import assert_close, random
from quantized_graphs import Graph, levels

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build"),
    pytest.mark.unsanitized("runs under qemu"),
]


def linear(g):
    return g.op("MatMul", g.input(random(9, 201)), random(201, 83))


def convolution(g):
    x = g.input(random(1, 11, 9, 9))
    return g.op("Conv", x, random(70, 11, 3, 3), random(70), strides=[2, 2], pads=[1] * 4)


def blocks(rows, accuracy_level=0):
    def build(g):
        operands = [g.input(random(rows, 80)), levels(np.uint8, 70, 5, 8), random(70, 5)]
        sizes = {"K": 80, "N": 70, "bits": 4, "block_size": 16}
        return g.op(
            "MatMulNBits", *operands, **sizes, accuracy_level=accuracy_level, domain="com.microsoft"
        )

    return build


def quantized_network(g):
    def layer(x, shape, scale, **attributes):
        weights = g.dequantize(levels(np.int8, *shape), scale)
        y = g.op("Conv", x, weights, pads=[shape[2] // 2] * 4, **attributes)
        return g.rounded(y, 0.03, np.uint8(120))

    x = g.rounded(g.input(random(1, 3, 18, 22)), 0.03, np.uint8(131))
    x = layer(x, (70, 3, 3, 3), 0.003, strides=[2, 2])
    branch = layer(layer(x, (70, 1, 3, 3), 0.004, group=70), (70, 70, 1, 1), 0.002)
    x = g.rounded(g.op("Add", branch, x), 0.05, np.uint8(128))
    x = g.op("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    return g.quantize(x, 0.03, np.uint8(128))


# The graph, the precision, what it must compile to, and whether vector units agree in every bit.
MODELS = {
    "f32": (convolution, "f32", 'algorithm="direct"', False),
    "int8": (linear, "int8", "IntLinear(", True),
    "bf16": (linear, "bf16", "bf16", True),
    "bf16_convolution": (convolution, "bf16", "direct_bf16", True),
    "4_bits": (blocks(1), "f32", "BlockLinear(", False),
    "4_bits_rounded_rows": (blocks(2, accuracy_level=4), "f32", "BlockLinear(", False),
    "4_bits_many_rows": (blocks(7), "f32", "BlockLinear(", False),
    "qdq": (quantized_network, "f32", "PackedIntConv(", True),
}


def compile_into(folder, name):
    """Writes net.om and x.npy, and returns the output on this CPU."""
    build, precision, compiled, _ = MODELS[name]
    g = Graph()
    path = openatc.compile(g.model(build(g)), folder / "net", precision=precision)
    assert compiled in subprocess.check_output(["omtool", "info", "--graph", path], text=True)
    np.save(folder / "x.npy", g.feeds["x0"])
    (y,) = openatc.Model(path).run(g.feeds)
    assert len(np.unique(y)) > 50
    return y


def assert_near(actual, expected, share, place):
    assert_close(actual, expected, rtol=0, atol=share * np.abs(expected).max(), place=place)


def run_as(cpu, folder):
    """Without a name it is this CPU, less the matrix unit, which adds in an order of its own."""
    command = [shutil.which("omtool"), "run", "net.om", "x.npy", "--output=."]
    environment = {**os.environ, "OPENATC_ISA": "" if cpu else "avx512"}
    emulator = ["qemu-x86_64", "-cpu", f"{cpu},check=off"] if cpu else []
    subprocess.run([*emulator, *command], cwd=folder, env=environment, check=True)
    return np.load(folder / "output_0.npy")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_runs_on_older_cpus(name, tmp_path):
    y = compile_into(tmp_path, name)
    expected = run_as(None, tmp_path)
    assert_near(y, expected, 1e-5, "this CPU")
    for cpu in ("Nehalem", "Haswell"):
        assert_near(run_as(cpu, tmp_path), expected, 0 if MODELS[name][3] else 1e-5, cpu)


def test_features_choose_the_kernels_whoever_made_the_cpu(tmp_path):
    """The portable kernels round each product and the AVX2 ones do not, which tells them apart."""
    compile_into(tmp_path, "f32")
    portable, avx2 = run_as("Nehalem", tmp_path), run_as("Haswell", tmp_path)
    assert not np.array_equal(portable, avx2)
    assert np.array_equal(run_as("Dhyana", tmp_path), avx2)
    assert np.array_equal(run_as("Haswell,-fma", tmp_path), portable)
