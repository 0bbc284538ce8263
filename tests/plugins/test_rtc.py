"""Kernels that are compiled from source in Compile, and loaded from memory."""

import gc
import platform
import shutil
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from plugin_helpers import atc, command, custom_model, failed, floats, omtool_run, output, succeeded
from test_embedding import with_library_replaced

import openatc
from onnx_helpers import load

pytestmark = pytest.mark.usefixtures("with_package")
X = floats(1, 2, 3)


def kernel(formula):
    return f"""#include "sub/args.h"
        extern "C" void kernel(const void* data, uint32_t i, uint32_t blocks) {{
          const Args& args = *static_cast<const Args*>(data);
          const float x = args.x[i];
          args.y[i] = {formula};
        }}"""


def rtc_model(*sources, **attributes):
    model = custom_model("g (float[3] x) => () {}")
    for i, source in enumerate(sources):
        node = helper.make_node("Rtc", ["x"], [f"y{i}"], domain="test", source=source, **attributes)
        model.graph.node.append(node)
        model.graph.output.append(
            helper.make_tensor_value_info(f"y{i}", onnx.TensorProto.FLOAT, [3])
        )
    return model


def answers(model):
    return [y.tolist() for y in model.run({"x": X})]


def loaded_kernels():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if "openatc-code" in line}


def test_kernels_with_one_name_give_their_own_answers():
    gc.collect()
    before = loaded_kernels()
    both = load(rtc_model(kernel("x + blocks"), kernel("x * 10")), threads=2)
    assert answers(both) == [[4, 5, 6], [10, 20, 30]]
    # This one stays in memory when it is unloaded.
    other = load(rtc_model(kernel("-x"), options=["-Wl,-z,nodelete"]))
    assert answers(other) == [[-1, -2, -3]]
    assert answers(both) == [[4, 5, 6], [10, 20, 30]]
    assert len(loaded_kernels() - before) == 3

    del both, other
    gc.collect()
    assert len(loaded_kernels() - before) == 1
    assert answers(load(rtc_model(kernel("x * x")))) == [[1, 4, 9]]


def test_the_model_is_reproducible_and_runs_without_a_compiler(package, tmp_path):
    model = rtc_model(kernel("x * FACTOR + sizeof(__FILE__)"), options=["-DFACTOR=(1 + 1)"])
    builds = []
    for _ in range(2):
        succeeded(atc(model, tmp_path, packages=[package]))
        builds.append((tmp_path / "model.om").read_bytes())
    assert builds[0] == builds[1]
    succeeded(omtool_run(tmp_path, X, packages=[package], PATH=str(tmp_path)))
    np.testing.assert_array_equal(output(tmp_path), 2 * X + len("mine.cc\0"))

    error = failed(atc(model, tmp_path, packages=[package], PATH=str(tmp_path)))
    assert "no C++ compiler was found" in error
    assert (tmp_path / "model.om").read_bytes() == builds[0]


def test_the_compilers_log_reaches_the_plugin_and_the_user():
    with pytest.raises(
        openatc.PluginError, match=r"(?s)aclrtcCompileProg.*the log: .*mine.cc:5.*oops"
    ):
        load(rtc_model(kernel("oops")))


def test_ascend_c_is_refused_with_an_explanation():
    source = '#include "kernel_operator.h"\nextern "C" __global__ __aicore__ void kernel() {}'
    with pytest.raises(openatc.PluginError, match="the source is Ascend C"):
        load(rtc_model(source, options=["--npu-arch=dav-2201"]))


def test_a_function_that_is_not_there_is_named():
    with pytest.raises(openatc.PluginError, match='no extern "C" function "kernel"'):
        load(rtc_model("void kernel() {}"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names instruction sets of x86")
def test_the_loader_checks_the_instruction_sets():
    assert answers(load(rtc_model(kernel("x + 1"), options=["-march=native"]))) == [[2, 3, 4]]
    # No processor has both.
    with pytest.raises(openatc.PluginError, match="(xop|avx512f).*which this CPU lacks"):
        load(rtc_model(kernel("x"), options=["-mxop", "-mavx512f"]))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names instruction sets of x86")
@pytest.mark.unsanitized("runs under qemu")
def test_features_count_whoever_made_the_cpu(package, tmp_path):
    succeeded(atc(rtc_model(kernel("x + 1"), options=["-mavx2"]), tmp_path, packages=[package]))
    np.save(tmp_path / "x.npy", X)

    def run_as(cpu):
        run = [shutil.which("omtool"), "run", tmp_path / "model.om", tmp_path / "x.npy"]
        emulator = ["qemu-x86_64", "-cpu", f"{cpu},check=off"]
        return command(*emulator, *run, f"--output={tmp_path}", packages=[package])

    assert "compiled for avx, avx2, which this CPU lacks" in failed(run_as("Nehalem"))
    succeeded(run_as("Dhyana"))
    assert output(tmp_path).tolist() == [2, 3, 4]


def test_a_kernel_for_another_architecture_is_refused_by_name(tmp_path):
    file = Path(openatc.compile(rtc_model(kernel("x")), tmp_path / "model")).read_bytes()
    start = file.index(b"OATCRTC1")
    needs, library = struct.unpack_from("<QQ", file, start + 16)
    ours = file[start + 32 :][: needs + library]
    name = platform.machine().encode()
    theirs = ours.replace(name, b"s390x".ljust(len(name)), 1)
    with pytest.raises(openatc.PluginError, match="compiled for s390x, which this CPU lacks"):
        openatc.Model(bytes(with_library_replaced(file, ours, theirs)))
