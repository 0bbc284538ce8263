"""The structure of a model, as exporters and graph editors leave it."""

import logging

import numpy as np
import pytest
from onnx import TensorProto, helper

from error_helpers import refused
from onnx_helpers import check, load, parse, random, run

X = np.float32([-2, 0.5, 3])
CHAIN = "g (float[3] x) => (float[3] y) { a = Abs(x) b = Sqrt(a) y = Sub(b, x) }"
CHAIN_RESULT = [np.sqrt(np.abs(X)) - X]


def test_nodes_in_reverse_order():
    model = parse(CHAIN)
    model.graph.node.reverse()
    check(model, {"x": X}, CHAIN_RESULT)


def test_a_node_waits_for_what_its_subgraph_reads():
    model = parse("""g (bool c, float[3] x) => (float[3] y) {
        y = If(c) <then_branch = t () => (float[3] r) { r = Neg(late) },
                   else_branch = e () => (float[3] r) { r = Abs(x) }>
        late = Add(x, x) }""")
    check(model, {"c": np.array(True), "x": X}, [-2 * X])


def test_a_long_chain_in_reverse_order():
    model = parse("g (float[3] v0) => (float[3] v50001) {}")
    model.graph.node.extend(
        helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(50000, -1, -1)
    )
    check(model, [X], [-X])


def test_nodes_with_one_name():
    model = parse(CHAIN)
    for node in model.graph.node:
        node.name = "layer"
    check(model, {"x": X}, CHAIN_RESULT)


def test_empty_names_are_absent_inputs_and_outputs():
    model = parse("g (float[3] x) => (float[3] y) <float top = {1}> { y = Clip(x, , top) }")
    model.graph.node[0].input.append("")
    model.graph.node[0].output.append("")
    check(model, {"x": X}, [np.minimum(X, 1)])


def test_a_weight_listed_as_an_input_is_a_constant():
    model = parse("g (float[3] w, float[3] x) => (float[3] y) { y = Mul(x, w) }", 8, {"w": X})
    assert [port.name for port in load(model).inputs] == ["x"]
    check(model, [X], [X * X])


def test_outputs_may_repeat_and_be_inputs_or_weights():
    text = "g (float[3] x) => (float[3] y, float[3] x, float[3] w, float[3] y) { y = Neg(x) }"
    model = parse(text, initializers={"w": X + 1})
    assert [port.name for port in load(model).outputs] == ["y", "x", "w", "y"]
    check(model, [X], [-X, X, X + 1, -X])


def test_legacy_and_private_attributes_are_dropped():
    model = parse("g (float[3] x) => (float[3] y) { y = Abs <consumed_inputs = [0]> (x) }", 1)
    model.graph.node[0].attribute.append(helper.make_attribute("__exporter", "x"))
    check(model, [X], [np.abs(X)])


def test_attributes_of_the_first_format_have_no_kind():
    model = parse("g (float[3] x) => (float[3] y) { y = LeakyRelu <alpha = 0.25> (x) }")
    model.graph.node[0].attribute[0].ClearField("type")
    model.ClearField("opset_import")
    model.ir_version = 2
    check(model, [X], [np.maximum(X, X / 4)])


def test_stale_declarations_give_way_with_one_note(caplog):
    model = parse("g (float[N] x) => (int64[4] y) <float[7] a> { a = Abs(x) y = Shape(a) }")
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.INT8, [7]))
    with caplog.at_level(logging.INFO, "openatc"):
        check(model, [X], [np.int64([3])])
    (note,) = caplog.messages
    assert '"a" is f32[N], not i8[7] (and 1 more)' in note


@pytest.mark.filterwarnings("error")
def test_the_newest_opset_is_read():
    check(parse(CHAIN, 29), [X], CHAIN_RESULT)


def test_an_opaque_type_is_refused():
    model = parse("g (float[1] x) => (y) { y = Identity(x) }")
    model.graph.input[0].type.opaque_type.name = "Handle"
    with refused('"x"', "opaque", code="UNSUPPORTED"):
        load(model)


@pytest.mark.parametrize(
    ("opsets", "node", "function", "remedy"),
    [
        ('"": 99', "Abs(x)", "", "opset 29 or lower"),
        ('"": 22, "ai.onnx.ml": 9', "ai.onnx.ml.Binarizer(x)", "", "opset 5 or lower"),
        (
            '"": 22, "my": 1',
            "my.F(x)",
            '<domain: "my", opset_import: ["": 99]> F (a) => (b) { b = Abs(a) }',
            "opset 29 or lower",
        ),
    ],
)
def test_an_unknown_opset_is_refused(opsets, node, function, remedy):
    graph = f"g (float[3] x) => (float[3] y) {{ y = {node} }}"
    with refused("may give the operator another meaning", remedy, code="UNSUPPORTED"):
        load(parse(f"<ir_version: 10, opset_import: [{opsets}]> {graph} {function}"))


def outer_sum(rows, columns):
    model = parse("g (float[1, 1] a, float[1] b) => (y) { y = Add(a, b) }")
    for info, dim in zip(model.graph.input, [rows, columns], strict=True):
        info.CopyFrom(
            helper.make_tensor_value_info(
                info.name, TensorProto.FLOAT, [dim, 1] if info.name == "a" else [dim]
            )
        )
    return model


@pytest.mark.parametrize("placeholder", [None, -1, "", "?", "None", "-1"])
def test_placeholder_dims_are_independent(placeholder):
    a, b = random(2, 1), random(5)
    check(outer_sum(placeholder, placeholder), [a, b], [a + b])


def test_a_fresh_name_avoids_those_of_the_model():
    a, b = random(2, 1), random(5)
    check(outer_sum(None, "a_dim0"), [a, b], [a + b])


def test_an_expression_is_only_a_name():
    a, b = random(2, 1), random(5)
    assert load(outer_sum("n", "n + 1")).inputs[1].shape in [("n + 1",), ('"n + 1"',)]
    check(outer_sum("n", "n + 1"), [a, b], [a + b])


def test_dims_of_one_name_must_be_equal():
    with refused("length"):
        run(outer_sum("length", "length"), [random(2, 1), random(5)])


def test_an_input_without_a_shape_takes_any():
    model = load(parse("g (float[] x) => (y) { y = Neg(x) }"))
    for x in [random(), random(2, 3)]:
        np.testing.assert_array_equal(model.run([x])[0], -x)


@pytest.mark.parametrize(
    ("body", "phrases"),
    [
        ("y = Neg(z)", ['node "y" (Neg, opset 22)', '"z" is not an input']),
        ("t = Neg(x)", ['output "y"', '"y" is not an input']),
        ("y = Neg(x) y = Abs(x)", ['"y" is defined twice']),
        ("t = Add(x, y) y = Neg(t)", ["depends on its own result"]),
        ("y = Add(x)", ["input 1"]),
        ("y, z = Identity(x)", ["output"]),
        ("y = Neg <slope = 1> (x)", ['no attribute "slope"']),
        ("y = Concat(x, x)", ['"axis"', "missing"]),
        ("y = Constant()", ["exactly one value"]),
        ("[sum] y = Add(x, w)", ['node "sum" (Add, opset 22)', "[3]", "[2]"]),
    ],
)
def test_invalid_nodes(body, phrases):
    with refused(*phrases):
        load(parse(f"g (float[3] x) => (float[3] y) <float[2] w = {{1, 2}}> {{ {body} }}"))


def test_a_model_needs_an_opset_outputs_and_input_types():
    models = [parse(CHAIN) for _ in range(3)]
    models[0].ClearField("opset_import")
    models[1].graph.ClearField("output")
    models[2].graph.input[0].ClearField("type")
    for model, phrase in zip(models, ["which opset", "no outputs", 'input "x"'], strict=True):
        with refused(phrase):
            load(model)


def test_all_unknown_operators_come_in_one_report(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path))
    model = parse("""<ir_version: 10, opset_import: ["": 10, "acme": 3, "local": 1]>
        g (bool c, float[3] x) => (y) {
          a = acme.Warp(x)
          b = acme.Warp(a)
          d = local.Wrapper(b)
          y = If(c) <then_branch = t () => (r) { r = Sigmiod(d) },
                     else_branch = e () => (r) { r = SequenceLength(d) }> }
        <domain: "local", opset_import: ["acme": 2]> Wrapper (x) => (y) { y = acme.Relu(x) }
        <domain: "local", opset_import: ["acme": 2]> Unused (x) => (y) { y = acme.Never(x) }""")
    with refused(
        "4 operators are neither built in",
        'acme::3::Warp: 2 nodes, such as "a"',
        'acme::2::Relu: 1 node, "y"\n      near matches: ai.onnx::1::Relu',
        'ai.onnx::10::Sigmiod: 1 node, "r"\n      near matches: ai.onnx::1::Sigmoid',
        "registered versions: 11 and later",
        str(tmp_path),
    ):
        load(model)
