"""Model-local functions."""

import numpy as np
from onnx import helper

from error_helpers import refused
from onnx_helpers import check, load, parse

X = np.float32([-8, 4])


def with_functions(graph, *functions):
    imports = 'opset_import: ["": 18, "my": 1]'
    bodies = "".join(f'<domain: "my", {imports}> {function}\n' for function in functions)
    return parse(f"<ir_version: 10, {imports}> {graph}\n{bodies}")


def test_each_call_has_its_own_attributes_or_the_defaults():
    model = with_functions(
        "g (float[2] x) => (a, b, c) {"
        "  a = my.Leak <k = 0.25> (x)  b = my.Leak(x)  c = my.Bare(x) }",
        "Leak <k: float = 0.5> (v) => (w) { w = LeakyRelu <alpha: float = @k> (v) }",
        "Bare <k> (v) => (w) { w = LeakyRelu <alpha: float = @k> (v) }",
    )
    check(model, [X], [np.float32([-8 * slope, 4]) for slope in (0.25, 0.5, 0.01)])


def test_attributes_pass_through_nested_calls_and_subgraphs():
    model = with_functions(
        "g (bool c, float[2] x) => (y) { y = my.Outer <t = float[2] {2, 3}> (c, x) }",
        "Outer <t> (c, x) => (y) { h = my.Inner <u: tensor = @t> (c, x)"
        "                          y = my.Inner <u: tensor = @t> (c, h) }",
        """Inner <u> (c, x) => (y) { y = If(c) <
             then_branch = a () => (r) { k = Constant <value: tensor = @u> () r = Mul(x, k) },
             else_branch = b () => (r) { r = Neg(x) }> }""",
    )
    check(model, [np.array(True), X], [X * np.float32([4, 9])])
    check(model, [np.array(False), X], [X])


def test_a_graph_argument_sees_the_names_of_its_caller():
    model = with_functions(
        "g (bool c, float[2] x) => (y) { n = Neg(x)"
        "  y = my.When <act = a () => (r) { r = Add(x, x) }> (c, n) }",
        "When <act> (c, x) => (y) {"
        "  y = If(c) <then_branch: graph = @act, else_branch = b () => (r) { r = Identity(x) }> }",
    )
    check(model, [np.array(True), X], [2 * X])
    check(model, [np.array(False), X], [-X])


def test_overloads():
    model = with_functions(
        "g (float[2] x) => (a, b) { a = my.F(x) b = my.F(x) }",
        "F (v) => (w) { w = Neg(v) }",
        "F (v) => (w) { w = Abs(v) }",
    )
    model.functions[1].overload = model.graph.node[1].overload = "second"
    check(model, [X], [-X, np.abs(X)])


def test_arguments_and_results_may_be_left_out():
    model = with_functions(
        "g (float[2] x) => (y) <float low = {0}> { y = my.F(x, low) }",
        "F (v, low, high) => (w, extra) { w = Clip(v, low, high) extra = Neg(v) }",
    )
    check(model, [X], [np.maximum(X, 0)])


def test_a_function_has_its_own_opset():
    model = with_functions(
        "g (float[2] x) => (y) { y = my.F(x) }", "F (v) => (w) { w = Clip <max = 1.0> (v) }"
    )
    model.functions[0].opset_import[0].version = 6
    check(model, [X], [np.minimum(X, 1)])


def test_a_function_cannot_see_its_caller():
    model = with_functions("g (float[2] x) => (y) { y = my.F(x) }", "F (v) => (w) { w = Neg(x) }")
    with refused('node "y" (my::1::F): node "w" (Neg, opset 18)', '"x" is not an input'):
        load(model)


def test_too_many_arguments():
    model = with_functions("g (float x) => (y) { y = my.F(x, x) }", "F (v) => (w) { w = Neg(v) }")
    with refused("has 1 inputs, but gets 2"):
        load(model)


def test_recursion_is_refused():
    model = with_functions(
        "g (float[2] x) => (y) { y = my.A(x) }",
        "A (v) => (w) { w = my.B(v) }",
        "B (v) => (w) { w = my.A(v) }",
    )
    with refused('"A" calls itself'):
        load(model)


def test_nesting_has_a_limit():
    model = with_functions("g (float[2] x) => (y) { y = my.F5000(x) }")
    for i in range(5001):
        call = helper.make_node(f"F{i - 1}" if i else "Neg", ["v"], ["w"], domain="my" if i else "")
        model.functions.append(helper.make_function("my", f"F{i}", ["v"], ["w"], [call], []))
    with refused("nest more than", code="UNSUPPORTED"):
        load(model)
