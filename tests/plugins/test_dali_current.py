"""DALI's current interface, and `nvidia.dali`: the operators of sources/dali_current/."""

import pydoc
import shutil
import subprocess
import sys

import numpy as np
import pytest
from plugin_helpers import (
    OPERATORS,
    SOURCES,
    command,
    custom_model,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

from error_helpers import refused
from onnx_helpers import assert_close, load, node_model, random, run
from vendor_packages import import_stand_in

CURRENT = ("-std=c++17", "-Wpedantic", "-DOPENATC_DALI_CURRENT")
FAULT = "PLUGIN_FAILED"
dali = import_stand_in("dali", "nvidia.dali")


@pytest.fixture(scope="module")
def driver(toolchain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    shutil.copy(toolchain.build("mock_cuda.cc"), folder / "libcuda.so.1")
    return folder


@pytest.fixture(scope="module")
def library(toolchain):
    return toolchain.build("dali_current/operators.cc", *CURRENT)


@pytest.fixture(autouse=True)
def with_current_package(library, tmp_path_factory, monkeypatch):
    package = tmp_path_factory.getbasetemp() / "dali_current"
    if not package.exists():
        make_package(package, {OPERATORS: library})
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))


def call(op, *inputs, **options):
    return run(*node_model(op, inputs, domain="test", **options), threads=2)


@pytest.mark.parametrize("shape", [(5,), (40, 3, 2), (0, 3), (3, 0)])
def test_sample_views_on_the_thread_pool(shape):
    x = random(*shape)
    assert_close(call("ScaleToRGB8", x, dtype=1, factor=4.0, free_dims=True), [4 * x], 0, 0)


def test_the_compiler_asks_setup_for_types_and_shapes():
    (port,) = load(node_model("ScaleToRGB8", [random(2, 3)], domain="test")[0]).outputs
    assert (port.dtype, port.shape) == (np.uint8, (2, 3))
    with refused("it takes floats", code=FAULT):
        load(node_model("ScaleToRGB8", [np.int32([1])], domain="test")[0])


@pytest.mark.parametrize("way", ["resize", "share", "copy", "whole"])
def test_outputs_that_the_run_makes(way):
    model = load(custom_model(f'g (int16[N,M] x) => (y) {{ y = test.Reorder<way = "{way}">(x) }}'))
    for rows, columns in [(3, 4), (3, 4), (5, 1), (2, 0), (3, 9)]:
        x = np.int16(100 * random(rows, columns, seed=columns))
        assert_close(model.run([x]), [x[::-1]], 0, 0)


def test_what_is_left_unwritten_is_zero():
    assert not call("Reorder", random(3, 4), way="unwritten")[0].any()


@pytest.mark.parametrize(
    ("way", "phrase"),
    [
        ("misread", "a tensor of float was read as int64"),
        ("gpu", "input 0 is on the operator's own backend"),
        ("past", "no sample 3 among 3"),
        ("nothing", "output 0 was given no type"),
    ],
)
def test_mistakes_are_named(way, phrase):
    with refused(phrase, code=FAULT):
        call("Reorder", random(3, 4), way=way)


def test_a_run_for_each_sample():
    assert call("keep_positive", floats([1, -2, 3], [-4, 5, 6]))[0].tolist() == [[1, 3], [5, 6]]
    with refused("the shape [2] in sample 0 and [1] in sample 1", code=FAULT):
        call("keep_positive", floats([1, 2], [-4, 5]))


def test_a_stateful_operator_may_change_its_shapes():
    model = load(node_model("Grow", [random(2)], domain="test")[0])
    for size in (1, 2, 3):
        assert model.run([random(2)])[0].tolist() == [[size] * size] * 2


def test_a_gpu_operator_on_a_mock_of_cuda(toolchain, driver, tmp_path):
    flags = [*CURRENT, "-DON_MOCK", f"-I{SOURCES}/dali_on_mock"]
    link = [f"-L{driver}", "-l:libcuda.so.1"]
    library = toolchain.build("dali_current/operators.cc", *flags, libraries=link)
    environment = {
        "packages": [make_package(tmp_path / "package", {OPERATORS: library})],
        "LD_LIBRARY_PATH": str(driver),
        "CUDA_VISIBLE_DEVICES": "0",
    }
    text = """g (int16[N,2,3] x) => (a, b) {
        a = test.Reorder<way = "copy">(x)  b = test.Reorder<way = "share">(x) }"""
    (tmp_path / "model.onnx").write_bytes(custom_model(text).SerializeToString())
    flags = [f"--model={tmp_path}/model.onnx", f"--output={tmp_path}/model", "--device=cuda"]
    succeeded(command("atc", *flags, **environment))
    x = np.arange(30, dtype=np.int16).reshape(5, 2, 3)
    log = succeeded(omtool_run(tmp_path, x, OPENATC_VERBOSE="1", **environment))
    assert log.count("execute Reorder on cuda") == 2
    assert_close([output(tmp_path, 0), output(tmp_path, 1)], [x[::-1]] * 2)


def test_fn_and_ops():
    x = floats([1, 200], [-3, 4])
    assert dali.fn.scale_to_rgb8(x, preserve=True).tolist() == [[2, 255], [0, 8]]
    scale = dali.ops.ScaleToRGB8(device="cpu", dtype=dali.types.FLOAT)
    assert_close(scale(x, factor=0.5), x / 2, 0, 0)
    assert {"keep_positive", "scale_to_rgb8"} <= set(dir(dali.fn))
    for shown in (dali.fn.scale_to_rgb8, dali.ops.ScaleToRGB8):
        assert "Multiplies and converts." in pydoc.render_doc(shown)


def test_what_nvidia_dali_lacks_is_named():
    with pytest.raises(AttributeError, match="module 'nvidia.dali.ops' has no attribute 'Resize'"):
        _ = dali.ops.Resize
    with pytest.raises(ValueError, match="no kernel for the device 'gpu'; give one of: cpu"):
        dali.ops.Grow(device="gpu")
    with pytest.raises(ImportError, match="has no pipeline_def; call the operator"):
        _ = dali.pipeline_def


def test_both_generations_share_a_process_and_its_global_symbols(toolchain, library, tmp_path):
    older = toolchain.build(
        "dali_operators.cc", "-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0"
    )
    shutil.copy(older, tmp_path / "libdali_older.so")
    shutil.copy(library, tmp_path / "libdali_younger.so")
    (tmp_path / "site/nvidia/other").mkdir(parents=True)
    script = """
import sys
sys.path.append("site")
import nvidia.other
import nvidia.dali.fn as fn
import nvidia.dali.plugin_manager as plugin_manager
assert not hasattr(fn, "echo")
plugin_manager.load_directory(".", global_symbols=True)
print(fn.reorder(fn.echo([[1.0], [2.0]]), way="copy").tolist())
"""
    arguments = [sys.executable, "-m", "openatc.vendors", "-c", script]
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ASCEND_CUSTOM_OPP_PATH")
        assert subprocess.check_output(arguments, cwd=tmp_path, text=True) == "[[2.0], [1.0]]\n"
