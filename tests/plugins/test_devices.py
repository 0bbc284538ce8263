"""Kernels by device and type, placement, and the back ends: OpenCL on PoCL, CUDA on a mock."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import device_cases
import numpy as np
import pytest
from plugin_helpers import (
    OPERATORS,
    SOURCES,
    command,
    custom_model,
    failed,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

import openatc
from device_helpers import needs_gpu, needs_nvcc
from error_helpers import refused
from onnx_helpers import assert_close, load, random, run
from scripts.sources import ROOT

pytestmark = [
    pytest.mark.usefixtures("on_path"),
    pytest.mark.filterwarnings("ignore:.*is refused"),
]

AICPU_KERNELS = "op_impl/cpu/aicpu_kernel/impl"  # any folder with kernels would do
STRAY = "g (float[4] x) => (float[4] y) { [good] a = test.Rotate(x) [bad] y = test.Stray(a) }"


@pytest.fixture(scope="module")
def root(toolchain, tmp_path_factory):
    kernels = toolchain.build("device_kernels.cc", "-std=c++11")
    classes = toolchain.build("device_classes.cc", libraries=["-lOpenCL"])
    libraries = {
        OPERATORS: kernels,
        "op_proto": classes,
        AICPU_KERNELS: toolchain.build("unwritten.cc"),
    }
    return make_package(tmp_path_factory.mktemp("devices"), libraries)


@pytest.fixture
def on_path(root, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(root))


@pytest.fixture(scope="module")
def on_mock(toolchain, root, tmp_path_factory):
    """The environment of a process whose CUDA driver is the mock."""
    folder = tmp_path_factory.mktemp("mock_cuda")
    shutil.copy(toolchain.build("mock_cuda.cc"), folder / "libcuda.so.1")
    return {"packages": [root], "LD_LIBRARY_PATH": str(folder), "CUDA_VISIBLE_DEVICES": "0"}


def run_cases(*arguments, **environment):
    path = os.pathsep.join(sys.path)
    result = command(
        sys.executable, device_cases.__file__, *arguments, PYTHONPATH=path, **environment
    )
    succeeded(result)
    assert result.stdout == "passed\n"


@pytest.mark.parametrize("case", device_cases.named("case_"))
def test_on_opencl(case):
    case("opencl")


def test_unwritten_memory_on_the_cpu():
    device_cases.case_unwritten_memory_shows_no_earlier_run("cpu")
    for way in range(3):
        device_cases.check_unwritten_memory(f"LazyClass<way = {way}>", "cpu")


def test_on_a_mock_of_the_cuda_driver(on_mock):
    run_cases("cuda", "--mock", **on_mock)


@needs_gpu
def test_on_a_gpu(root):
    run_cases("cuda", packages=[root])


@pytest.mark.parametrize("api", ["OPENCL", pytest.param("CUDA", marks=needs_nvcc)])
def test_the_drivers_are_declared_as_in_their_headers(api):
    toolkit = Path(shutil.which("nvcc") or "/").resolve().parent.parent
    flags = ["-std=c++17", "-fsyntax-only", f"-DCHECK_{api}", f"-I{ROOT}", f"-I{toolkit}/include"]
    subprocess.run(["g++", *flags, SOURCES / "driver_signatures.cc"], check=True)


def test_the_product_links_no_device_library(install_prefix):
    files = [*install_prefix.glob("lib/libopenatc*.so"), *install_prefix.glob("bin/omtool")]
    needed = subprocess.check_output(["ldd", *files], text=True)
    assert "libstdc++" in needed
    assert not re.search("libcuda|libnvrtc|libOpenCL|libdnnl", needed)


def test_a_ge_class_stores_its_program_and_gets_its_queue(root, tmp_path):
    model = custom_model("""g (float[N] x) => (float[N] y, float[N] a) {
        a = test.Shift<delta = 3>(x)
        y = test.Shift<delta = 3, in_place = 1>(a) }""")
    x = random(6)
    assert_close(run(model, [x]), [x + 6, x + 3])
    openatc.compile(model, tmp_path / "model", device="opencl")
    log = succeeded(omtool_run(tmp_path, x, packages=[root], OPENATC_VERBOSE="1"))
    assert log.count("execute Shift on opencl") == 2
    assert_close([output(tmp_path, 0), output(tmp_path, 1)], [x + 6, x + 3])


def test_diff_reads_the_tensors_on_a_device(root, tmp_path):
    text = """g (float[6] x) => (float[6] y) {
        a = test.Shift<delta = 3>(x)
        [second] b = test.Shift<delta = DELTA, in_place = 1>(a)
        y = test.Shift<delta = 3, in_place = 1>(b) }"""
    host = openatc.compile(custom_model(text.replace("DELTA", "3")), tmp_path / "host")

    def diff(delta):
        model = custom_model(text.replace("DELTA", delta))
        path = openatc.compile(model, tmp_path / "model", device="opencl")
        return command("omtool", "diff", path, host, packages=[root])

    assert "tensors agree" in diff("3").stdout
    assert 'node "second"' in failed(diff("4"))


def rotate(dtype):
    return custom_model(f"g ({dtype}[3] x) => ({dtype}[3] y) {{ [mine] y = test.Rotate(x) }}")


def test_a_type_with_no_kernel_lists_those_that_there_are():
    kernels = ["cpu, T: f32", "cpu, x: i32", "cuda, T: f32", "opencl, T: f32"]
    with refused('node "mine"', "no kernel for cpu, T: f64", *kernels, code="UNSUPPORTED"):
        load(rotate("double"))


def test_a_type_that_only_the_cpu_has_stays_there(root, tmp_path):
    (tmp_path / "model.onnx").write_bytes(rotate("int32").SerializeToString())
    flags = [f"--model={tmp_path}/model.onnx", f"--output={tmp_path}/model", "--device=cuda"]
    messages = succeeded(command("atc", *flags, packages=[root]))
    assert "stays on the CPU: Rotate has no kernel for cuda, T: i32" in messages
    assert "warning: no node has a kernel for cuda" in messages
    x = np.array([1, 2, 3], np.int32)
    assert_close(openatc.Model(tmp_path / "model.om").run([x]), [np.roll(x, -1)])


def test_an_operator_without_a_cpu_kernel_names_its_device():
    with refused("Stray has no kernel for cpu", "--device=cuda", code="UNSUPPORTED"):
        load(custom_model(STRAY))


def test_an_unknown_device_lists_the_names(root, tmp_path):
    with refused("--device", '"npu" is not a device', "cpu, cuda, opencl"):
        load(rotate("float"), device="npu")
    openatc.compile(rotate("float"), tmp_path / "model")
    warnings = succeeded(omtool_run(tmp_path, random(3), packages=[root]))
    assert re.search('the kernel of Stray, in .* is refused: "tpu" is not a device', warnings)


def test_a_missing_device_lists_those_that_there_are(root, on_mock, tmp_path):
    def error_for(device, **environment):
        openatc.compile(rotate("float"), tmp_path / "model", device=device)
        return failed(omtool_run(tmp_path, random(3), **environment))

    error = error_for("cuda", packages=[root], CUDA_VISIBLE_DEVICES="")
    assert re.search(r"no cuda device.*\n.*this machine has: cpu, opencl \(.+\)", error)
    assert "CUDA_ERROR_NO_DEVICE" in error_for("cuda", **on_mock | {"CUDA_VISIBLE_DEVICES": ""})
    error = error_for("opencl", **on_mock, OCL_ICD_VENDORS=str(tmp_path))
    assert "no OpenCL platform" in error and "this machine has: cpu, cuda (Mock GPU)" in error
    error = error_for("opencl", packages=[root], OPENATC_OPENCL_DEVICE="abacus")
    assert '"abacus", and OpenCL\'s devices are 0 (' in error
    succeeded(omtool_run(tmp_path, random(3), packages=[root], OPENATC_OPENCL_DEVICE="0"))


def test_the_verbose_log_pins_a_fault_on_its_node(on_mock, tmp_path):
    openatc.compile(custom_model(STRAY), tmp_path / "model", device="cuda")
    log = failed(omtool_run(tmp_path, random(4), **on_mock, OPENATC_VERBOSE="1"))
    error = log[log.index("error:") :]
    assert 'node "bad"' in error and 'node "good"' not in error


def test_the_verbose_log(root, tmp_path):
    (tmp_path / "model.onnx").write_bytes(device_cases.chain().SerializeToString())
    flags = [f"--model={tmp_path}/model.onnx", f"--output={tmp_path}/model", "--device=opencl"]
    log = succeeded(command("atc", *flags, "--verbose", packages=[root]))
    assert re.search("register Rotate: a schema, in .*libop_graph.so", log)
    assert "register Rotate: a kernel for cuda, T: f32" in log
    assert log.count("the kernel for opencl, T: f32, from") == 2

    def executions(*flags, **variables):
        np.save(tmp_path / "x.npy", random(3))
        files = [tmp_path / "model.om", tmp_path / "x.npy", f"--output={tmp_path}"]
        log = succeeded(command("omtool", "run", *files, *flags, packages=[root], **variables))
        return re.findall(r"openatc: execute \w+ on (\w+) in \d+\.\d+ ms", log)

    expected = ["cpu", *["opencl"] * 4, "cpu"]
    assert executions("--verbose") == executions(ITEX_VERBOSE="1") == expected
    assert executions() == executions(OPENATC_VERBOSE="0", ITEX_VERBOSE="1") == []


def lists(attributes, inputs="x, x, i, i"):
    return custom_model(f"""g (float[1] x, int64[1] i) => (int64[4] y, float[0] z) {{
        y, z = test.Lists{attributes}({inputs}) }}""")


@pytest.mark.filterwarnings("ignore:.*declared")
@pytest.mark.parametrize(
    ("attributes", "inputs", "facts", "dtype"),
    [
        ("<N = 2>", "x, x, i, i", [3, 2, 3, 4], np.int32),
        ("<M = 3, out_type = 10>", "x, i, x, x, x", [2, 1, 2, 5], np.float16),
        ("<N = 0, M = 1, out_type = 10, hint = 2>", "i, x", [1, 0, 1, 2], np.float16),
    ],
)
def test_lists_and_dtype_attributes(attributes, inputs, facts, dtype):
    results = run(lists(attributes, inputs), [floats(1), np.array([1])])
    assert_close(results, [np.array(facts), np.zeros(0, dtype)])


@pytest.mark.parametrize(
    ("attributes", "phrase"),
    [
        ("", "in M and N"),
        ("<N = 4>", "cannot be shared out"),
        ("<N = -1>", "cannot be shared out"),
        ("<N = 1, M = 1>", "cannot be shared out"),
        ("<N = 1>", "input middle is f32"),
        ("<N = 2, out_type = 1>", "out_type is f32, where Lists takes i32, f16"),
    ],
)
def test_lists_and_dtypes_that_do_not_fit(attributes, phrase):
    with refused(phrase):
        load(lists(attributes))
