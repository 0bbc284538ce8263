"""The examples for OpenCL and CUDA, from their CMake files to a saved model in a new process."""

import os
import re
import subprocess

import numpy as np
import onnx
import pytest

from device_helpers import needs_gpu, needs_nvcc, needs_nvcc_12_8
from example_builds import build_example
from onnx_helpers import assert_close, parse, random

HEADER = '<ir_version: 10, opset_import: ["": 22, "com.example": 1]>'
WEIGHTS = np.array([1, -2, 3], np.float32)
AXPY = """g (float[3] x) => (float[3] y) {
    a = Neg(x)
    b = com.example.Axpy<alpha = 2.0>(a, w)
    c = com.example.Axpy<alpha = -0.5>(b, a)
    y = Abs(c) }"""
POWER = "g (float[N] x) => (float[N] y) { y = com.example.IntPower<exponent = 5>(x) }"


def expected_axpy(x):
    return abs(np.float32(-0.5) * (2 * -x + WEIGHTS) - x)


@pytest.fixture(scope="module")
def axpy(install_prefix, tmp_path_factory):
    return build_example("device_axpy", install_prefix, tmp_path_factory.mktemp("axpy")) / "package"


@pytest.fixture(scope="module")
def power(install_prefix, tmp_path_factory):
    return build_example("nvrtc_power", install_prefix, tmp_path_factory.mktemp("pow")) / "package"


def tool(package, *arguments, **variables):
    """What the program printed, on both streams."""
    env = {**os.environ, "ASCEND_CUSTOM_OPP_PATH": str(package), **variables}
    result = subprocess.run(arguments, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    return result.stdout + result.stderr


def compile_for(device, text, package, folder, **variables):
    onnx.save(parse(HEADER + text, initializers={"w": WEIGHTS}), folder / "model.onnx")
    flags = [f"--model={folder}/model.onnx", f"--output={folder}/model", f"--device={device}"]
    tool(package, "atc", *flags, **variables)
    return folder / "model.om"


def run_logged(model, x, package):
    folder = model.parent
    np.save(folder / "x.npy", x)
    log = tool(package, "omtool", "run", model, folder / "x.npy", f"--output={folder}", "--verbose")
    return np.load(folder / "output_0.npy"), log


def test_opencl_gives_the_answer_of_the_cpu_with_one_copy_each_way(axpy, tmp_path):
    x = random(3)
    on_cpu, log = run_logged(compile_for("cpu", AXPY, axpy, tmp_path), x, axpy)
    assert_close(on_cpu, expected_axpy(x))
    assert set(re.findall(r"execute \w+ on (\w+)", log)) == {"cpu"}
    assert "open opencl" not in log

    model = compile_for("opencl", AXPY, axpy, tmp_path)
    on_device, log = run_logged(model, x, axpy)
    assert_close(on_device, on_cpu)
    assert re.findall(r"execute (\w+ on \w+)", log) == [
        "Neg on cpu",
        "CopyToDevice on opencl",
        "Axpy on opencl",
        "Axpy on opencl",
        "CopyToHost on opencl",
        "Abs on cpu",
    ]
    assert log.count("Axpy uses the stored binary") == 2
    assert "device     opencl: 2 Axpy" in tool(axpy, "omtool", "info", model)
    assert tool(axpy, "omtool", "info", model, "--graph").count('on "opencl"') == 4
    assert "CopyToHost" in tool(axpy, "omtool", "profile", model, "--runs=1")


def test_opencl_compiles_where_there_is_no_device(axpy, tmp_path):
    model = compile_for("opencl", AXPY, axpy, tmp_path, OCL_ICD_VENDORS=str(tmp_path))
    y, log = run_logged(model, random(3), axpy)
    assert_close(y, expected_axpy(random(3)))
    assert "Axpy builds its program" in log


@needs_nvcc
def test_cuda_compiles_without_a_gpu(axpy, tmp_path):
    model = compile_for("cuda", AXPY, axpy, tmp_path, CUDA_VISIBLE_DEVICES="")
    assert "device     cuda: 2 Axpy" in tool(axpy, "omtool", "info", model)


@needs_nvcc_12_8
def test_the_model_holds_what_nvrtc_built(power, tmp_path):
    model = compile_for("cuda", POWER, power, tmp_path, CUDA_VISIBLE_DEVICES="")
    assert b".entry power(" in model.read_bytes()


@needs_nvcc_12_8
@needs_gpu
def test_both_run_on_a_gpu(axpy, power, tmp_path):
    x = random(3)
    assert_close(
        run_logged(compile_for("cuda", AXPY, axpy, tmp_path), x, axpy)[0], expected_axpy(x)
    )
    x = random(100000)
    assert_close(run_logged(compile_for("cuda", POWER, power, tmp_path), x, power)[0], x**5)
