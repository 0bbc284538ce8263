"""What ITEX's own kernels take from its utilities: the steps of sources/itex_onednn.cc."""

import numpy as np
import pytest
from plugin_helpers import OPERATORS, make_package

from error_helpers import refused
from onnx_helpers import assert_close, load, node_model, random

X = random(2, 3, 7, 5)


@pytest.fixture(scope="module")
def onednn_package(toolchain, tmp_path_factory):
    library = toolchain.build("itex_onednn.cc", libraries=["-ldnnl"])
    return make_package(tmp_path_factory.mktemp("onednn"), {OPERATORS: library})


@pytest.fixture(autouse=True)
def with_onednn_package(onednn_package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(onednn_package))


def step(name, padding="VALID", **options):
    model, _ = node_model("_Step", [X], domain="test", step=name, padding=padding, **options)
    return load(model, threads=1)


def test_constructors_of_version_3():
    assert_close(step("softmax").run([X]), [np.exp(X) / np.exp(X).sum(-1, keepdims=True)])
    assert_close(step("leaky_gradient").run([X]), [np.where(X > 0, X, X / 4)])


@pytest.mark.parametrize(
    ("padding", "data_format", "counts"),
    [("VALID", "NHWC", [2, 0, 0]), ("SAME", "NHWC", [4, 1, 2]), ("SAME", "NCHW", [3, 1, 2])],
)
def test_windows(padding, data_format, counts):
    assert step("windows", padding, data_format=data_format).run([X])[0].tolist() == counts


@pytest.mark.parametrize(("keeps", "second"), [("0", -X), ("True", X)])
def test_reordered_weights_and_their_cache(keeps, second, monkeypatch):
    monkeypatch.setenv("STEP_KEEPS_WEIGHTS", keeps)
    model = step("channels_first")
    assert_close(model.run([X]), [X.transpose(0, 3, 1, 2)], 0, 0)
    assert_close(model.run([-X]), [second.transpose(0, 3, 1, 2)], 0, 0)


def test_a_variable_that_is_no_bool(monkeypatch):
    monkeypatch.setenv("STEP_KEEPS_WEIGHTS", "maybe")
    with refused('STEP_KEEPS_WEIGHTS is "maybe"; set it to 0, 1', code="PLUGIN_FAILED"):
        step("softmax").run([X])
