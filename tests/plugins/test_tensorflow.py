"""Ordinary TensorFlow operators: those of sources/tensorflow_operators.cc."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from plugin_helpers import OPERATORS, custom_model, floats, make_package

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, load, node_model, random, run
from openatc import vendors
from scripts.sources import ROOT
from vendor_packages import import_stand_in

STRICT = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0")
FAULT = "PLUGIN_FAILED"
itex = import_stand_in("itex", "intel_extension_for_tensorflow")


@pytest.fixture(scope="module")
def tensorflow_package(toolchain, tmp_path_factory):
    library = toolchain.build("tensorflow_operators.cc", *STRICT)
    return make_package(tmp_path_factory.mktemp("tensorflow"), {OPERATORS: library})


@pytest.fixture(autouse=True)
def with_tensorflow_package(tensorflow_package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tensorflow_package))


def call(op, *inputs, **options):
    return run(*node_model(op, inputs, domain="test", **options), threads=3)


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("x", [random(101, 3), np.int32([[1, 2]]), random(0, 2)])
def test_a_sharded_kernel_for_each_type(x, threads):
    assert_close(call("RepeatRows", x, times=3, threads=threads), [x.repeat(3, 0)], 0, 0)


def test_the_compiler_runs_the_shape_function():
    (port,) = load(node_model("RepeatRows", [random(2, 5)], domain="test", times=4)[0]).outputs
    assert port.shape == (8, 5)


def test_a_failure_on_a_worker_thread_fails_the_node():
    with refused("unlucky", code=FAULT):
        call("RepeatRows", np.full((50, 1), 13, np.int32), times=2)


@pytest.mark.parametrize("free_dims", [False, True])
@pytest.mark.parametrize(
    ("op", "a", "b", "shape"),
    [
        ("Arithmetic", random(6, 2), random(2), (8, 4, 3, 2, 6, 12)),
        ("FromValues", np.int32([2, 3, 9]), np.int64(4), (2, 3, 4)),
        ("Broadcast", random(5, 1, 3), random(4, 1), (5, 4, 3)),
        ("Broadcast", random(0, 1), random(1), (0, 1)),
        ("Merged", random(2, 3), random(2, 3), (2, 3)),
    ],
)
def test_shape_functions(op, a, b, shape, free_dims):
    assert call(op, a, b, free_dims=free_dims)[0].shape == shape


@pytest.mark.parametrize(
    ("op", "a", "b", "phrase"),
    [
        ("Arithmetic", random(2), random(3), "2 - 3 is not a size"),
        ("Arithmetic", random(5), random(2), "5 / 2 is not a size"),
        ("Arithmetic", random(5), random(0), "5 / 0 is not a size"),
        ("FromValues", np.int32([2, -3]), np.int32(1), "input 0 has the size -3"),
        ("FromValues", np.int32([2]), np.int32([1]), "the shape [1] must have 0 axes"),
        ("Broadcast", random(2, 3), random(2), "the shapes [2,3] and [2] do not broadcast"),
        ("Merged", random(2, 3), random(2, 4), "the shapes [2,3] and [2,4] must be equal"),
    ],
)
def test_shapes_that_do_not_fit(op, a, b, phrase):
    with refused(phrase, code=FAULT):
        call(op, a, b)


def test_a_kernel_that_works_in_place_leaves_its_input_alone():
    text = "g (float[2] x) => (a, b, c) { n = Neg(x)  a, b = test.Increment(n, x)  c = Add(n, a) }"
    x = floats(1, 2)
    assert [y.tolist() for y in run(custom_model(text), [x])] == [[0, -1], [2, 3], [-1, -3]]
    assert x.tolist() == [1, 2]


def test_tensorflows_gpu_is_cuda():
    assert openatc.plugin_manager.loaded_operators()["Increment"] == ("cpu", "cuda")


def test_eigen_expressions(toolchain, tmp_path, monkeypatch):
    eigen = subprocess.check_output(["pkg-config", "--cflags-only-I", "eigen3"], text=True)
    flags = ["-DOPENATC_TF_EIGEN", eigen.strip().replace("-I", "-isystem")]
    library = toolchain.build("tensorflow_operators.cc", *flags)
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(make_package(tmp_path, {OPERATORS: library})))
    for x in (random(3, 5), random(301, 1003)):
        assert_close(call("BelowPeak", x), [2 * (x - x.max(1, keepdims=True))], 0, 0)


def test_attributes_by_position_and_lists_as_tensorflow_passes_them():
    assert itex.ops.repeat_rows(floats([1]), 2, name="rows").tolist() == [[1], [1]]
    assert itex.ops.repeat_rows(in_=floats([1]), times=1).tolist() == [[1]]
    assert [y.tolist() for y in itex.ops.increment([floats(1), floats(2, 3)])] == [[2], [3, 4]]
    with pytest.raises(AttributeError, match="no loaded operator is named 'relu'"):
        _ = itex.ops.relu


def test_pythons_integers_are_int32_where_int64_is_no_choice():
    assert_close(itex.ops.repeat_rows([[1, 2]], 2), np.int32([[1, 2], [1, 2]]), 0, 0)
    with pytest.raises(openatc.InvalidError):
        itex.ops.repeat_rows([[2**31]], 2)


def test_gelu_needs_no_plugin():
    # From ITEX's manual.
    x = floats(-3, -1, 0, 1, 3)
    assert_close(itex.ops.gelu(x), floats(-0.00404951, -0.15865529, 0, 0.8413447, 2.9959507))
    assert_close(itex.ops.gelu(x, True), floats(-0.00363725, -0.158808, 0, 0.841192, 2.9963627))


def test_tensorflow_is_on_the_path_only_by_name():
    assert "vendors/tensorflow" not in vendors.search_path()


def test_the_manuals_commands_build_and_call_the_example(tmp_path):
    (listing,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tensorflow.md").read_text(), re.S)
    shutil.copytree(ROOT / "examples/tensorflow_bias", tmp_path, dirs_exist_ok=True)
    env = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-ec", listing], cwd=tmp_path, env=env, text=True)
    assert printed == "[[11. 22.]\n [13. 24.]]\n"
