"""Sequences and optionals, with items known to the compiler and only to the run."""

import numpy as np
import pytest

from error_helpers import refused
from onnx_helpers import Const, assert_close, check, check_node, load, parse, random, run_node

ITEMS = [random(2, 1), random(2, 3), random(2, 0)]
NEW = random(4)


@pytest.mark.parametrize("position", [0, 2, -1, -3])
def test_positions(position):
    index = position % 3
    at = np.int32(position)
    check_node("SequenceAt", [ITEMS, at], [ITEMS[index]])
    check_node("SequenceErase", [ITEMS, at], [ITEMS[:index] + ITEMS[index + 1 :]])
    check_node("SequenceInsert", [ITEMS, NEW, at], [[*ITEMS[:index], NEW, *ITEMS[index:]]])


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("SequenceAt", [np.int64(3)]),
        ("SequenceAt", [np.int64(-4)]),
        ("SequenceErase", [np.int64(3)]),
        ("SequenceInsert", [NEW, np.int64(4)]),
    ],
)
def test_a_position_out_of_range(op, inputs):
    with refused("out of range for a sequence of 3 items"):
        run_node(op, [ITEMS, *inputs])


def test_wrong_kinds_and_types():
    with refused("not a sequence"):
        run_node("SequenceLength", [NEW])
    with refused("cannot insert i64[]"):
        run_node("SequenceInsert", [ITEMS, np.int64(1)])


def test_concatenation_and_stacking():
    check_node("ConcatFromSequence", [ITEMS], [np.concatenate(ITEMS, 1)], axis=-1)
    twins = [random(2, 3), random(2, 3, seed=1)]
    for axis in [0, 1, -1]:
        check_node("ConcatFromSequence", [twins], [np.stack(twins, axis)], axis=axis, new_axis=1)
    with refused("cannot concatenate f32[2,1] and f32[2,3] along axis 0"):
        run_node("ConcatFromSequence", [ITEMS], axis=0)


def test_an_empty_sequence_has_nothing_to_join_or_erase():
    for node in ["ConcatFromSequence <axis = 0>", "SequenceErase"]:
        with refused("sequence"):
            load(parse(f"g (seq(float[]) s) => (y) {{ y = {node} (s) }}")).run([[]])


@pytest.mark.parametrize("free_dims", [False, True])
@pytest.mark.parametrize("wrap", [np.asarray, Const])
@pytest.mark.parametrize(("split", "cuts"), [(2, [2, 4]), (9, []), ([1, 0, 4], [1, 1])])
def test_splitting(split, cuts, wrap, free_dims):
    x = random(2, 5, 3)
    inputs = [x, wrap(np.int64(split))]
    expected = [np.split(x, cuts, 1)]
    check_node("SplitToSequence", inputs, expected, axis=-2, keepdims=0, free_dims=free_dims)


@pytest.mark.parametrize("free_dims", [False, True])
def test_unbinding(free_dims):
    words = np.array([["a", "b"], ["c", "d"]], object)
    check_node("SplitToSequence", [words], [list(words)], keepdims=0, free_dims=free_dims)
    check_node("SplitToSequence", [NEW], [np.split(NEW, 4)], free_dims=free_dims)


@pytest.mark.parametrize("split", [0, [1, 2], [5, -1], [[4]]])
def test_bad_splits(split):
    with refused("cannot split 4 positions"):
        run_node("SplitToSequence", [NEW, np.int64(split)], free_dims=True)


def test_known_items_keep_their_shapes():
    model = parse("""g (float[N, 2] a, float[N, 3] b) => (y, first, n) <int64 zero = {0}> {
        e = SequenceEmpty()  s = SequenceInsert(e, a)  t = SequenceInsert(s, b, zero)
        y = ConcatFromSequence <axis = 1> (t)
        first = SequenceAt(t, zero)  n = SequenceLength(t) }""")
    assert [port.shape for port in load(model).outputs] == [("N", 5), ("N", 3), ()]
    a, b = random(4, 2), random(4, 3)
    check(model, [a, b], [np.hstack([b, a]), b, np.int64(2)])


def test_a_loop_appends_to_a_sequence():
    model = parse("""g (int64 n, float[2] x) => (y) {
        e = SequenceEmpty()
        s, last = Loop(n, , e, x) <body = b (i, go, list, v) => (go, longer, v2) {
          v2 = Add(v, x)  longer = SequenceInsert(list, v2) }>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (s) }""")
    x = random(2)
    check(model, [np.int64(3), x], [np.stack([2 * x, 3 * x, 4 * x])])


def test_an_optional_with_a_fallback():
    model = load(
        parse("""g (optional(float[N]) o, float[4] x) => (y) { c = OptionalHasElement(o)
          y = If(c) <then_branch = t () => (r) { r = OptionalGetElement(o) },
                     else_branch = e () => (x) {}> }""")
    )
    assert_close(model.run([random(2), NEW]) + model.run([None, NEW]), [random(2), NEW])


def test_an_empty_optional_has_no_element():
    with refused("the optional is empty"):
        load(parse("g (optional(float) o) => (y) { y = OptionalGetElement(o) }")).run([None])


def test_edits_leave_earlier_versions_alone():
    random_numbers = np.random.default_rng(0)
    versions, nodes = [list(range(5))], []
    for step in range(1, 200):
        source = max(step - random_numbers.choice([1, 1, 1, 1, 1, 3]), 0)
        items = list(versions[source])
        erases = items and random_numbers.random() < 0.3
        position = random_numbers.integers(len(items) + (not erases))
        nodes.append(f"p{step} = Constant<value_int = {position}>()")
        if erases:
            del items[position]
            nodes.append(f"s{step} = SequenceErase(s{source}, p{step})")
        else:
            items.insert(position, 10 + step)
            nodes.append(f"v{step} = Constant<value_int = {10 + step}>()")
            nodes.append(f"s{step} = SequenceInsert(s{source}, v{step}, p{step})")
        versions.append(items)
    outputs = ", ".join(f"s{step}" for step in range(1, 200))
    model = parse(f"g (seq(int64) s0) => ({outputs}) {{ {' '.join(nodes)} }}")
    results = load(model).run([[np.array(item) for item in versions[0]]])
    assert [[int(item) for item in result] for result in results] == versions[1:]


# Each makes `next` from the carried `s`, and may read the model's input `given`.
LOOP_STEPS = {
    "append": ("e = SequenceAt(given, i) next = SequenceInsert(s, e)", lambda x: x + x),
    "queue": (
        "zero = Sub(i, i) e = SequenceAt(s, zero) rest = SequenceErase(s, zero) "
        "next = SequenceInsert(rest, e)",
        lambda x: x,
    ),
    "stack": (
        "e = SequenceAt(given, i) rest = SequenceErase(s) next = SequenceInsert(rest, e)",
        lambda x: x,
    ),
    "through If": (
        "n = SequenceLength(s) holds = Less(i, n) next = If(holds) <"
        "then_branch = t () => (a) { a = Identity(given) },"
        "else_branch = e () => (b) { b = SequenceErase(s) }>",
        lambda x: x,
    ),
    "through a Loop": (
        "one = Constant<value_int = 1>() next = Loop(one, go, s) <body = inner (j, c, t) => "
        "(d, u) { d = Identity(c) e = SequenceAt(t, i) u = SequenceInsert(t, e) }>",
        lambda x: x + x,
    ),
}


@pytest.mark.parametrize("name", LOOP_STEPS)
def test_a_loop_over_a_long_sequence(name):
    """If a step walked the sequence, this would take many seconds."""
    nodes, expected = LOOP_STEPS[name]
    model = parse(f"""g (seq(int64) given) => (y) {{
        count = SequenceLength(given)
        last = Loop(count, , given) <body = b (i, go, s) => (on, next) {{
            on = Identity(go) {nodes}
        }}>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(last)
    }}""")
    numbers = list(range(20000))
    check(model, [[np.array(number) for number in numbers]], [np.int64(expected(numbers))])
