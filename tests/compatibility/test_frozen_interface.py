"""Plugins and programs that were built against a release's headers work with today's library."""

import subprocess

import numpy as np
import pytest
from frozen_interface import FrozenInterface
from onnx import TensorProto

import openatc
from onnx_helpers import assert_close, load, node_model, random
from scripts.sources import ROOT

X = random(2, 3)


def check_scales(package, op, monkeypatch, **attributes):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))
    model, feeds = node_model(op, [X], **{"domain": "test", "factor": 2.5, **attributes})
    assert_close(load(model).run(feeds), [X * 2.5], rtol=0, atol=0)


def test_a_ge_operator_and_its_parser_plugin(ge_package, monkeypatch):
    check_scales(ge_package, "Scaled", monkeypatch)


@pytest.mark.parametrize("style", ["Api", "Aicpu", "Dali", "Itex"])
def test_a_kernel(interface, style, monkeypatch):
    package = interface.package(f"{style.lower()}_kernel")
    domain = "openatc" if style == "Aicpu" else "test"
    check_scales(package, f"{style}Scaled", monkeypatch, domain=domain)


def test_a_horizon_layer(interface, monkeypatch):
    declaration = {
        "class_name": "HorizonScaled",
        "input_types": [TensorProto.FLOAT],
        "output_types": [TensorProto.FLOAT],
        "output_shape": ["2, 3"],
    }
    package = interface.package("horizon_layer")
    check_scales(package, "PyOp", monkeypatch, domain="horizon.test", module="m", **declaration)


@pytest.mark.parametrize("source", ["model_api.cc", "model_api.c", "acl.c"])
def test_a_program(interface, source, install_prefix, tmp_path):
    model, _ = node_model("Neg", [np.zeros(3, np.float32)])
    path = openatc.compile(model, tmp_path / "net")
    printed = subprocess.check_output([interface.program(source, install_prefix), path], text=True)
    assert printed == "x0[3] -1 -2 -3\n"


def test_a_declared_break_frees_only_the_sources_that_use_it(release, tmp_path):
    interface = FrozenInterface(release / "headers.tar.xz", tmp_path, {"aclmdlExecute"})
    assert interface.headers_for("acl.c") == ROOT / "include"
    assert tmp_path / interface.headers_for("model_api.c") == tmp_path / "include"
