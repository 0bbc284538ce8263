"""Caffe layers through parser plugins, and Caffe networks through the graph API."""

import numpy as np
import pytest
from plugin_helpers import command, make_package, succeeded

import openatc
from caffe_helpers import inputs, layer, load, write
from error_helpers import refused
from onnx_helpers import assert_close, random

X, W = random(3, 4), random(4)
RAMP = "ramp_param { slope: 3.0 negate: true mode: LEAKY divide { by: 2 } divide { by: 4 } }"
PROPOSAL = 'module: "rpn.proposal_layer" layer: "ProposalLayer"'


@pytest.fixture
def with_plugins(toolchain, tmp_path, monkeypatch):
    libraries = {"framework/caffe": toolchain.build("caffe_parsers.cc")}
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(make_package(tmp_path / "package", libraries)))


@pytest.mark.parametrize(
    ("kind", "text", "blobs", "expected"),
    [
        ("Ramp", RAMP, [], np.where(X < 0, -3 / 8 * X, X)),
        ("MessageRamp", RAMP, [], np.where(X < 0, -3 / 8 * X, X)),
        ("Gain", "gain_param { value: 2 engine: CUDNN }", [], 2 * X),
        ("Dropout", "dropout_param { value: 3 dropout_ratio: 0.5 }", [], 3 * X),
        ("PriorBox", "prior_box_param { value: 4 }", [], 4 * X),
        ("Python", f"python_param {{ value: 5 {PROPOSAL} }}", [], 5 * X),
        ("SubtractBlob", "", [W], X - W),
    ],
)
def test_fields_are_attributes_and_blobs_are_inputs(
    with_plugins, tmp_path, kind, text, blobs, expected
):
    model = load(tmp_path, inputs(x=X.shape) + layer(kind, text), {"y": blobs})
    assert_close(model.run([X]), [expected])


def test_a_failing_callback_is_placed_at_its_layer(with_plugins, tmp_path):
    with refused('net.prototxt:2: layer "y" (Ramp)', "libframework.so", code="PLUGIN_FAILED"):
        load(tmp_path, inputs(x=X.shape) + layer("Ramp"))


def test_the_graph_api_reads_caffe(toolchain, tmp_path):
    program = toolchain.build("parse_caffe.cc", shared=False, libraries=["-lopenatc_compiler"])
    text = inputs(x=[1, 4]) + layer("Scale") + layer("ReLU", bottoms="y", name="relu")
    files = write(tmp_path, text, {"y": [W]})
    succeeded(command(program, files["model"], files["weight"], tmp_path / "net"))
    assert_close(openatc.Model(tmp_path / "net.om").run([X]), [np.maximum(X * W, 0)])
