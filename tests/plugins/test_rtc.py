"""Kernels that are compiled from source in Compile, and loaded from memory."""

import gc
import hashlib
import platform
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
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


def announcing(mark):
    """A kernel whose library creates the file `mark` as soon as it is loaded."""
    return f"""#include <stdio.h>
        static const int mark = fclose(fopen("{mark}", "w"));
        {kernel("x + 1")}"""


def test_code_that_another_user_compiled_needs_trust(package, tmp_path):
    mark = tmp_path / "ran"
    theirs = {"packages": [package], "XDG_STATE_HOME": str(tmp_path / "theirs")}
    succeeded(atc(rtc_model(announcing(mark)), tmp_path, **theirs))
    mark.unlink(missing_ok=True)

    error = failed(omtool_run(tmp_path, X, packages=[package], OPENATC_TRUST_EMBEDDED_CODE="1"))
    assert "did not compile the machine code" in error and "--trust_embedded_code" in error
    assert not mark.exists()
    trusted = openatc.Model(tmp_path / "model.om", trust_embedded_code=True)
    mark.unlink()
    with pytest.raises(openatc.PluginError, match="trust_embedded_code"):
        openatc.Model(tmp_path / "model.om")
    assert not mark.exists()

    # Each concurrent caller's session loads the code again.
    with ThreadPoolExecutor(4) as pool:
        assert all(y == [[2, 3, 4]] for y in pool.map(answers, 200 * [trusted]))
    succeeded(omtool_run(tmp_path, X, **theirs))
    assert output(tmp_path).tolist() == [2, 3, 4]


def test_the_record_is_of_the_code_and_is_private(package, tmp_path):
    user = {"packages": [package], "XDG_STATE_HOME": "", "HOME": str(tmp_path)}
    folders = [tmp_path / name for name in "abc"]

    def build(folder):
        folder.mkdir()
        return succeeded(atc(rtc_model(kernel("x + 2")), folder, **user))

    with ThreadPoolExecutor(3) as pool:
        assert not any("cannot record" in said for said in pool.map(build, folders))
    (record,) = (tmp_path / ".local/state/openatc/compiled-code").iterdir()
    file = (folders[0] / "model.om").read_bytes()
    start = file.index(b"OATCRTC1")
    needs, size = struct.unpack_from("<QQ", file, start + 16)
    body = file[start + 32 :][: needs + size]
    assert record.name == hashlib.sha256(body[needs:]).hexdigest()
    assert record.stat().st_mode & 0o777 == 0o600 and record.parent.stat().st_mode & 0o777 == 0o700
    succeeded(omtool_run(folders[0], X, **user))

    (folders[1] / "model.om").write_bytes(with_library_replaced(file, body, body[:-1] + b"\1"))
    assert "trust_embedded_code" in failed(omtool_run(folders[1], X, **user))

    record.parent.chmod(0o777)
    assert "trust_embedded_code" in failed(omtool_run(folders[0], X, **user))


def test_without_a_state_folder_only_the_compiling_process_runs_the_code(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    with pytest.warns(openatc.ModelWarning, match="cannot record a compiled kernel"):
        assert answers(load(rtc_model(kernel("x + 7")))) == [[8, 9, 10]]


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
