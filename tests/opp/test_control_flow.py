"""If, Loop, Scan and SequenceMap."""

import numpy as np
import pytest
from onnx import numpy_helper

from error_helpers import refused
from onnx_helpers import assert_close, check, load, parse, random

YES, NO = np.array(True), np.array(False)


def count(n):
    return np.array(n, np.int64)


def test_branches_capture_values_and_weights_across_two_levels():
    model = parse(
        """g (bool c, bool d, float[N] x, float[M] z) => (y, k) {
          y, k = If(c) <
            then_branch = t () => (r, w) {
              r = If(d) <then_branch = tt () => (s) { s = Mul(x, w) },
                         else_branch = te () => (z) {}> },
            else_branch = e () => (r, x) { r = Concat <axis = 0> (z, x) }> }""",
        initializers={"w": np.float32([3])},
    )
    x, z, w = random(2), random(5), np.float32([3])
    loaded = load(model)
    assert_close(loaded.run([YES, YES, x, z]), [3 * x, w])
    assert_close(loaded.run([YES, NO, x, z]), [z, w])
    assert_close(loaded.run([NO, NO, x, z]), [np.concatenate([z, x]), x])


def choice(then_body, else_body, inputs="bool c, float[2, 3] x", before=""):
    return parse(f"""g ({inputs}) => (y) {{ {before}
        y = If(c) <then_branch = t () => (r) {{ {then_body} }},
                   else_branch = e () => (r) {{ {else_body} }}> }}""")


def test_branches_of_different_ranks():
    model = load(choice("r = Neg(x)", "r = ReduceSum <keepdims = 0> (x)"))
    x = random(2, 3)
    assert_close(model.run([YES, x]) + model.run([NO, x]), [-x, x.sum()])


def test_a_dead_branch_is_not_read():
    rank_is_two = "s = Shape(x) n = Size(s) two = Constant <value_int = 2> () c = Equal(n, two)"
    model = choice("r = Neg(x)", "r = NoSuchOperator(nothing)", "float[N, 3] x", rank_is_two)
    check(model, [random(2, 3)], [-random(2, 3)])


@pytest.mark.parametrize("bad_side", [True, False])
@pytest.mark.parametrize(
    "misfit",
    [
        "one = Constant <value_ints = [1]> () r = Squeeze(x, one)",
        "two = Constant <value_ints = [0, 1, 2]> () d = Add(s, two) r = Reshape(x, d)",
    ],
)
def test_a_branch_that_does_not_fit_the_shapes_fails_only_when_taken(misfit, bad_side):
    branches = [misfit, "r = Neg(x)"]
    model = load(choice(*(branches if bad_side else branches[::-1]), before="s = Shape(x)"))
    x = random(2, 3)
    assert_close(model.run([np.array(not bad_side), x]), [-x])
    with refused("cannot take these input shapes", "then_branch" if bad_side else "else_branch"):
        model.run([np.array(bad_side), x])


@pytest.mark.parametrize(
    ("then_body", "phrases"),
    [
        ("r = Neg <wrong = 1> (x)", ['node "y" (If, opset 22): then_branch: node "r"', "wrong"]),
        ("r = Neg(absent)", ['"absent" is not an input']),
        ("r = Shape(x)", ["output 0", "may be i64[2] or f32[2,3]"]),
    ],
)
def test_a_branch_that_is_wrong_for_all_shapes_fails_the_compile(then_body, phrases):
    with refused(*phrases):
        load(choice(then_body, "r = Neg(x)"))


def test_a_condition_is_one_bool():
    with refused("the condition is bool[2]"):
        load(choice("r = Neg(x)", "r = Abs(x)", "bool[2] c, float x"))
    with refused("the condition is bool[0]"):
        load(choice("r = Neg(x)", "r = Abs(x)", "bool[N] c, float x")).run([YES[None][:0], 1.0])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_condition_that_folds_later_is_inlined(tmp_path, sign):
    before = "zero = Constant <value_float = 0.0> () a = Neg(w) m = ReduceMax(a) c = Less(m, zero)"
    model = choice("r = Add(x, zero)", "r = Sub(m, x)", "float[3] x", before)
    model.graph.initializer.append(numpy_helper.from_array(np.full(999, sign, np.float32), "w"))
    x = random(3)
    check(model, [x], [x if sign > 0 else 1 - x], dump_passes=tmp_path)
    dumps = [path.read_text() for path in sorted(tmp_path.iterdir())]
    assert "= If(" in dumps[0] and "= If(" not in dumps[-1]


def test_an_open_condition_is_not_inlined(tmp_path):
    load(choice("r = Neg(x)", "r = Abs(x)"), dump_passes=tmp_path)
    assert "= If(" in max(tmp_path.iterdir()).read_text()


def test_folded_weights_move_into_subgraphs_unless_they_are_carried(tmp_path):
    w = random(20, 20)
    model = parse(
        """g (bool c, int64 n) => (y) { t = Transpose(w)
          y = Loop(n, , t) <body = b (i, go, v) => (go, v2) {
            v2 = If(c) <then_branch = a () => (r) { k = Neg(t) r = Add(v, k) },
                        else_branch = e () => (r) { r = Add(v, t) }> }> }""",
        initializers={"w": w},
    )
    check(model, [YES, count(3)], [-2 * w.T], dump_passes=tmp_path)
    check(model, [NO, count(3)], [4 * w.T])
    assert "Neg" in min(tmp_path.iterdir()).read_text()
    assert "Neg" not in max(tmp_path.iterdir()).read_text()


def loop(body, inputs="int64 n, float[2] x", controls="n, ", outputs="v2", results="y"):
    return parse(f"""g ({inputs}) => ({results}) {{
        {results} = Loop({controls}, x) <
          body = b (i, go, v) => (go2, {outputs}) {{ {body} }}> }}""")


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_a_carried_value_may_grow(trips):
    model = loop(
        "go2 = Identity(go) v2 = Concat <axis = 0> (v, x) size = Size(v)",
        outputs="v2, size",
        results="y, sizes",
    )
    x = random(2)
    check(model, [count(trips), x], [np.tile(x, trips + 1), 2 + 2 * np.arange(trips)])


def test_a_carried_value_may_change_its_rank():
    model = loop("go2 = Identity(go) z = Constant <value_ints = [0]> () v2 = Unsqueeze(v, z)")
    check(model, [count(3), random(2)], [random(2).reshape(1, 1, 1, 2)])


def test_a_change_of_shape_reaches_other_carried_values_late():
    model = parse("""g (int64 n, float[1] x) => (p, q, s) {
        zero = Constant <value_int = 0> ()
        p, q, s = Loop(n, , x, x, zero) <body = b (i, go, a, b, size) => (go, a2, a, size2) {
          a2 = Concat <axis = 0> (a, a)  size2 = Size(b) }> }""")
    x = random(1)
    check(model, [count(4), x], [np.tile(x, 16), np.tile(x, 8), count(4)])


def test_a_constant_start_is_not_constant_in_the_body():
    model = parse("""g (int64 n) => (y) <int64[1] one = {1}> {
        y = Loop(n, , one) <body = b (i, go, v) => (go, v2) { v2 = Add(v, v) }> }""")
    check(model, [count(5)], [np.int64([32])])


DOUBLE_WHILE_SMALL = "v2 = Add(v, v) top = Constant <value_float = 10.0> () go2 = Less(v2, top)"


@pytest.mark.parametrize(
    ("controls", "trips", "start", "result"),
    [
        ("n, c", 9, YES, 16),
        ("n, c", 2, YES, 4),
        ("n, c", -1, YES, 1),
        ("n, c", 9, NO, 1),
        ('"", c', 2, YES, 16),
        ("n, ", 6, NO, 64),
    ],
)
def test_what_ends_a_loop(controls, trips, start, result):
    model = loop(DOUBLE_WHILE_SMALL, "int64 n, bool c, float x", controls)
    check(model, [count(trips), start, np.float32(1)], [np.float32(result)])


def test_without_iterations_scan_outputs_have_the_dims_of_this_run():
    model = loop(
        "go2 = Identity(go) t = Transpose(v) step = Concat <axis = 1> (t, t)",
        "int64 n, float[N, M] x",
        outputs="v, step, i",
        results="y, steps, numbers",
    )
    x = random(2, 5)
    check(model, [count(0), x], [x, np.zeros((0, 5, 4), np.float32), np.int64([])])
    check(model, [count(3), x], [x, np.stack([np.hstack([x.T, x.T])] * 3), np.arange(3)])


def test_scan_outputs_need_one_shape():
    model = loop(
        "go2 = Identity(go) v2 = Concat <axis = 0> (v, v)", outputs="v2, v", results="y, z"
    )
    with refused("cannot stack f32[2] and f32[4]"):
        load(model).run([count(2), random(2)])


def test_a_carried_value_keeps_its_element_type():
    with refused("carried value 0", "f32[2] or i64[1]"):
        load(loop("go2 = Identity(go) v2 = Shape(v)"))


def test_an_error_in_a_body_names_the_iteration():
    model = loop("go2 = Identity(go) item = Gather(x, i) v2 = Add(v, item)")
    with refused("iteration 2", "Gather"):
        load(model).run([count(3), random(2)])


def test_nested_loops_with_strings():
    model = parse("""g (int64 n, string[1] x) => (y) {
        y = Loop(n, ) <body = outer (i, go) => (go, row) {
          row = Loop(n, ) <body = inner (j, go2) => (go2, cell) {
            cell = Concat <axis = 0> (x, x) }> }> }""")
    check(model, [count(2), np.array(["word"], object)], [np.full((2, 2, 2), "word", object)])


def running_sum(attributes, inputs="float[3] s, float[A, B] x", opset=22, arguments="s, x"):
    return parse(
        f"""g ({inputs}) => (total, sums) <float k = {{2}}> {{
          total, sums = Scan({arguments}) <num_scan_inputs = 1, {attributes}
            body = b (a, step) => (next, twice) {{
              next = Add(a, step) twice = Mul(next, k) }}> }}""",
        opset,
    )


@pytest.mark.parametrize("length", [0, 1, 4])
def test_scan_axes_and_directions(length):
    model = running_sum(
        "scan_input_axes = [-1], scan_input_directions = [1],"
        "scan_output_axes = [1], scan_output_directions = [1],"
    )
    s, x = random(3), random(3, length)
    sums = s[:, None] + np.cumsum(x[:, ::-1], 1)[:, ::-1]
    check(model, [s, x], [s + x.sum(1), 2 * sums])


def test_batched_scan_with_lengths():
    inputs = "int64[2] n, float[2, 3] s, float[2, T, 3] x"
    model = running_sum("directions = [1],", inputs, 8, "n, s, x")
    s, x = random(2, 3), random(2, 4, 3)
    sums = np.zeros_like(x)
    sums[0] = s[0] + np.cumsum(x[0, ::-1], 0)
    sums[1, :2] = s[1] + np.cumsum(x[1, 1::-1], 0)
    check(model, [np.int64([4, 2]), s, x], [np.stack([sums[0, 3], sums[1, 1]]), 2 * sums])


def test_scan_inputs_need_one_length():
    model = parse("""g (float[A] x, float[B] z) => (y) {
        y = Scan(x, z) <num_scan_inputs = 2, body = b (p, q) => (r) { r = Add(p, q) }> }""")
    with refused("lengths 2 and 3"):
        load(model).run([random(2), random(3)])


def test_sequence_map_passes_tensors_and_captured_sequences_whole():
    model = parse("""g (seq(float[]) a, float k, seq(float[]) other) => (y, n) {
        y, n = SequenceMap(a, k) <body = b (item, scale) => (r, length) {
          r = Mul(item, scale)  length = SequenceLength(other) }> }""")
    items = [random(2), random(3, 1)]
    expected = [[3 * item for item in items], [count(3)] * 2]
    check(model, [items, np.float32(3), [random(1)] * 3], expected)
    check(model, [[], np.float32(3), []], [[], []])


def test_mapped_sequences_need_one_length():
    model = parse("""g (seq(float[]) a, seq(float[]) b) => (y) {
        y = SequenceMap(a, b) <body = f (p, q) => (r) { r = Add(p, q) }> }""")
    with refused("2 and 1 items"):
        load(model).run([[random(1)] * 2, [random(1)]])
