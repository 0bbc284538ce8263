"""The Gelu on oneDNN, built out of tree and loaded as a user would."""

import math
import os
import pydoc
import subprocess

import ml_dtypes
import numpy as np
import pytest

import openatc
from error_helpers import refused
from example_builds import build_example
from onnx_helpers import assert_close, load, node_model, random, run
from openatc import ops

# Half a unit in the last place for the short types, and oneDNN's polynomials for float.
TOLERANCES = {np.float32: 1e-5, np.float16: 2**-11 + 1e-5, ml_dtypes.bfloat16: 2**-8 + 1e-5}
X = np.concatenate([np.linspace(-8, 8, 1001), [-1e4, -100, -0.0, 100, 1e4]])


def formula(x, approximate):
    wide = x.astype(np.float64)
    if approximate:
        inner = np.tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3))
    else:
        inner = np.vectorize(math.erf, otypes=[np.float64])(wide / math.sqrt(2))
    return wide * (1 + inner) / 2


def assert_gelu(y, x, approximate):
    assert y.dtype == x.dtype
    assert_close(y.astype(np.float64), formula(x, approximate), TOLERANCES[x.dtype.type], 2e-6)


@pytest.fixture(scope="module")
def package(install_prefix, tmp_path_factory):
    return build_example("itex_gelu", install_prefix, tmp_path_factory.mktemp("gelu")) / "package"


@pytest.fixture(autouse=True)
def with_package(package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_it_matches_the_formula(dtype, approximate):
    rows = X.astype(dtype).reshape(2, -1)
    model, _ = node_model("Gelu", [rows], domain="itex", free_dims=True, approximate=approximate)
    model = load(model, threads=2)
    for x in (rows, rows[:0], rows[:, :3], 3 * random(200, 300, dtype=dtype), rows):
        x = x.astype(dtype)
        assert_gelu(model.run([x])[0], x, approximate)


def test_from_atc_and_omtool(install_prefix, tmp_path):
    x = X.astype(np.float32)
    (tmp_path / "net.onnx").write_bytes(
        node_model("Gelu", [x], domain="itex")[0].SerializeToString()
    )
    np.save(tmp_path / "x.npy", x)
    for program, *arguments in (
        ["atc", "--model=net.onnx", "--framework=5", "--output=net"],
        ["omtool", "run", "net.om", "x.npy", "--output=."],
    ):
        result = subprocess.run(
            [install_prefix / "bin" / program, *arguments],
            cwd=tmp_path,
            env={**os.environ, "ONEDNN_VERBOSE": "1"},
            capture_output=True,
            text=True,
            check=True,
        )
    assert "eltwise_gelu_tanh" in result.stdout
    assert_gelu(np.load(tmp_path / "output_0.npy"), x, approximate=True)


def test_from_python():
    for x in (X.astype(np.float32), np.array(1.5, np.float16), np.zeros((0, 3), np.float32)):
        assert_gelu(ops.gelu(x), x, approximate=True)
        assert_gelu(ops.Gelu(x, approximate=False), x, approximate=False)
    text = pydoc.render_doc(ops.Gelu)
    for phrase in ("standard normal", "features", "activations", "cpu", "opencl"):
        assert phrase in text
    assert "approximate=True" in text


def test_onnxs_own_gelu_stays_exact():
    x = X.astype(np.float32)
    assert_gelu(run(*node_model("Gelu", [x]))[0], x, approximate=False)


def test_another_type_gets_the_list_of_types():
    with refused("f64", "f32", "f16", "bf16"):
        load(node_model("Gelu", [X], domain="itex")[0])


def test_on_an_opencl_device():
    x = X.astype(np.float32)
    try:
        (y,) = run(*node_model("Gelu", [x], domain="itex"), device="opencl")
    except openatc.Error as error:
        assert "it needs an Intel GPU" in str(error)
        pytest.skip("oneDNN runs on Intel's GPUs only, and the OpenCL device is none")
    assert_gelu(y, x, approximate=True)
