"""The four callbacks of REGISTER_CUSTOM_OP, and what they are shown."""

import json
import logging

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from plugin_helpers import custom_model, floats

import openatc
from onnx_helpers import Const, check, load, node_model, run

pytestmark = pytest.mark.usefixtures("with_package")
X = floats(1, 2)


def echo(op, domain="test", **options):
    model, feeds = node_model(op, [X], domain=domain, **options)
    model.graph.node[0].name = "mine"
    return run(model, feeds)[0].tobytes().decode()


def test_parse_params_reads_the_node():
    tensor = numpy_helper.from_array(np.frombuffer(b"hi", np.uint8))
    text = echo("Describe", a=0.5, b=-7, c=[1, 2], d="word", e=["x", "y"], f=tensor)
    assert text == "mine test::1::Describe x0 mine a=0.500000 b=-7 c=1,2, d=word e=x,y, f=2hi"


def test_an_empty_domain_means_onnx():
    assert "ai.onnx::22::Describe" in echo("Describe", domain="")


@pytest.mark.parametrize("opset", [11, 13])
def test_a_plugin_comes_before_an_operator_of_cann(opset):
    assert f"ai.onnx::{opset}::RoiExtractor" in echo("RoiExtractor", domain="", opset=opset)


def test_a_version_falls_back_to_the_nearest_lower_one(caplog):
    with caplog.at_level(logging.INFO, "openatc"):
        echo("Describe", opset=3)
        assert "not registered" not in caplog.text
        assert "test::5::Describe" in echo("Describe", opset=5)
    assert "test::5::Describe is not registered" in caplog.text
    assert "test::3::Describe" in caplog.text


def test_the_attribute_json():
    tensor = numpy_helper.from_array(np.array([0, 65, 255], np.uint8))
    attributes = {"a": 0.1, "b": 1.2345678e-7, "c": 0.0, "d": 0, "e": -3, "f": [0.5, 0.0]}
    attributes |= {"g": [0, 2], "h": 'é"\n', "i": ["é\n"], "j": tensor}
    expected = [
        {"f": "0.1", "name": "a", "type": 1},
        {"f": float(np.float32(1.2345678e-7)), "name": "b", "type": 1},
        {"name": "c", "type": 1},
        {"name": "d", "type": 2},
        {"i": -3, "name": "e", "type": 2},
        {"floats": [0.5, 0.0], "name": "f", "type": 6},
        {"ints": [0, 2], "name": "g", "type": 7},
        {"name": "h", "s": r"\303\251\"\n", "type": 3},
        {"name": "i", "strings": ["é\n"], "type": 8},
        {"name": "j", "t": {"data_type": 2, "dims": [3], "raw_data": r"\000A\377"}, "type": 4},
    ]
    assert json.loads(echo("Echo", **attributes)) == {"attribute": expected}
    assert echo("Echo", a=0.1) == json.dumps({"attribute": expected[:1]}, indent=2)
    assert echo("Echo") == ""


@pytest.mark.parametrize("value", [0.99999994, 0.12345678, 16777.215])
def test_a_float_in_the_json_keeps_every_digit(value):
    (attribute,) = json.loads(echo("Echo", a=value))["attribute"]
    assert isinstance(attribute["f"], str) and np.float32(attribute["f"]) == np.float32(value)


def test_external_data_reaches_a_plugin_as_onnx_packs_it(tmp_path):
    nibbles = onnx.helper.make_tensor("t", onnx.TensorProto.INT4, [3], b"A\x0f", raw=True)
    model, feeds = node_model("Echo", [X], domain="test", t=nibbles)
    external = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "model.onnx", **external)
    (attribute,) = json.loads(run(tmp_path / "model.onnx", feeds)[0].tobytes())["attribute"]
    assert attribute["t"]["raw_data"] == r"A\017"


@pytest.mark.filterwarnings("error")
def test_an_attribute_that_the_callback_loses_is_refused():
    load(node_model("AutoMapped", [X], domain="test")[0])
    load(node_model("LeakyRelu", [X], domain="ge", negative_slope=0.5)[0])
    load(node_model("AutoMapped", [X], domain="test", negative_slope=0.0)[0])
    with pytest.raises(openatc.PluginError, match='"negative_slope".*LeakyRelu would get its def'):
        load(node_model("AutoMapped", [X], domain="test", negative_slope=0.5)[0])


def test_an_exception_names_plugin_callback_and_node():
    with pytest.raises(
        openatc.PluginError, match='(?s)"mine".*ParseParamsFn.*libframework.so.*why'
    ):
        echo("Describe", throw="why")


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("y = test.Probe(x)", 'required attribute "alpha" .Float. of Probe is missing'),
        ('y = test.Probe<alpha = "two">(x)', 'attribute "alpha"'),
        ("y = test.Probe<alpha = 1.0>(x, x)", "has 2 inputs, but Probe has 1 ports"),
        ("y, z = test.Probe<alpha = 1.0>(x)", "has 2 outputs, but Probe gives 1"),
        ("y = test.Recompiled(x)", "input w of Recompiled is not connected"),
        ("y = test.Undeclared(x)", "E10501: no library declares the GE operator Undeclared"),
        ('y = test.Chain<length = 1, mistake = "port">(x)', 'input "z" was set'),
        ('y = test.Chain<length = 1, mistake = "index">(x)', "x of Probe is not connected"),
    ],
)
def test_a_node_that_does_not_fit_gets_place_cause_and_remedy(node, words):
    with pytest.raises(openatc.Error, match=words) as error:
        load(custom_model(f"g (float[2] x) => (float[2] y) {{ [mine] {node} }}"))
    assert '"mine"' in error.value.place and error.value.fix


def test_inputs_can_be_dropped_and_reordered():
    inputs = [X, Const(floats(0)), floats(10, 30)]
    check(*node_model("LastMinusFirst", inputs, domain="test"), [floats(9, 28)])


def test_an_expansion_into_built_ins_needs_no_package_to_run(tmp_path, monkeypatch):
    model, feeds = node_model("Pair", [X, floats(10, 20)], outputs=2, domain="test", free_dims=True)
    path = openatc.compile(model, tmp_path / "model")
    monkeypatch.delenv("ASCEND_CUSTOM_OPP_PATH")
    assert [y.tolist() for y in openatc.Model(path).run(feeds)] == [[21, 42], [1, 2]]


@pytest.mark.parametrize(
    "names", [["mine"], ["PartitionedCall_mine_0", "PartitionedCall_mine_1"], []]
)
def test_an_expansion_into_custom_operators_names_its_nodes(names, probe_log):
    node = f"[mine] y = test.Chain<length = {len(names)}>(x)"
    check(
        custom_model(f"g (float[2] x) => (float[2] y) {{ {node} }}"),
        {"x": X},
        [X * 2 ** len(names)],
    )
    assert [line.split()[1] for line in probe_log() if line.startswith("Execute")] == names


def test_the_subgraph_callback_edits_and_rewires_each_branch():
    model = load(
        custom_model("""g (bool c, float[2] b, float[2] a) => (float[2] y) {
            y = test.Choose<
                then_branch = t () => (float[2] r) { d = Sub(b, a)\n r = LeakyRelu(d) },
                else_branch = e () => (float[2] r) {
                    d = Div(b, a)
                    r = test.Probe<alpha = 3.0>(d) }>(c) }""")
    )
    feeds = {"a": floats(4, 8), "b": floats(8, 2)}
    assert model.run({"c": np.array(True), **feeds})[0].tolist() == [4, -3]
    assert model.run({"c": np.array(False), **feeds})[0].tolist() == [1.5, 12]
