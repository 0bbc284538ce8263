"""ONNX nodes reach an operator with a schema without a parser plugin."""

import inspect
import math

import numpy as np
import pytest
from onnx import TensorProto, helper
from plugin_helpers import OPERATORS, custom_model, floats, make_package

from error_helpers import refused
from onnx_helpers import assert_close, node_model, run
from openatc import ops

X = floats(-1, 0, 2)
GELU = floats(*(x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in X))


@pytest.fixture(autouse=True)
def on_path(toolchain, tmp_path, monkeypatch):
    make_package(tmp_path, {OPERATORS: toolchain.build("schemas.cc")})
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path))


def call(name, domain="com.example", **options):
    return run(*node_model(name, [X], domain=domain, **options))


@pytest.mark.parametrize("domain", ["com.example", "com.microsoft", "ai.onnx.contrib", ""])
def test_a_node_goes_to_the_schema_of_its_name(domain):
    assert_close(call("Affine2D", domain), [2 * X + 1])


def test_attributes_go_by_name_and_an_int_serves_as_a_float_or_a_bool():
    assert_close(call("Affine2D", factor=0.5), [0.5 * X + 1])
    assert_close(call("Affine2D", factor=3, negate=1), [-3 * X + 1])


def test_one_value_serves_as_a_list():
    assert_close(call("Affine2D", terms=[3, 4]), [2 * X + 7])
    assert_close(call("Affine2D", terms=3), [2 * X + 3])


@pytest.mark.parametrize(
    ("attributes", "phrases"),
    [
        ({"factr": 1.0}, ['no attribute "factr"', "did you mean factor?"]),
        ({"temperature": 1.0}, ["its attributes are: factor, negate, terms"]),
        ({"factor": "2"}, ['attribute "factor"', "expected Float, found String"]),
        ({"factor": [2.0]}, ['attribute "factor"', "expected Float"]),
        ({"negate": 1.0}, ['attribute "negate"', "found Float"]),
        ({"negate": 2}, ["2 is no bool"]),
        ({"body": helper.make_graph([], "body", [], [])}, ["takes no graph"]),
    ],
)
def test_other_attributes_are_refused(attributes, phrases):
    with refused(*phrases):
        call("Affine2D", **attributes)


def test_help_shows_defaults_as_a_caller_gives_them():
    assert f"flag=True, to={TensorProto.INT64}, terms=[0.1]" in str(inspect.signature(ops.Defaults))
    assert "Bool = true" in ops.Defaults.__doc__ and "Type = i64" in ops.Defaults.__doc__


def test_standard_nodes_are_never_captured():
    assert_close(call("Gelu"), [2 * X + 1])
    assert_close(call("Gelu", ""), [GELU])
    assert_close(call("Gelu", "com.microsoft"), [GELU])
    with refused("E19010", "only in a domain where the name is free"):
        call("Adam", "ai.onnx.preview.training")


def test_a_function_of_the_model_comes_first():
    model = custom_model("""g (float[3] x) => (float[3] y) { y = test.Affine2D(x) }
        <domain: "test", opset_import: ["": 22]> Affine2D (a) => (b) { b = Neg(a) }""")
    assert_close(run(model, [X]), [np.negative(X)])


def test_a_misspelt_node_is_told_of_the_schema():
    with refused("E19010", "the schema Affine2D in"):
        call("Affine2d")


def test_a_schema_comes_before_an_operator_of_cann():
    assert_close(call("AscendQuant", ""), call("Affine2D", ""))
