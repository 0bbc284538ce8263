"""Operators that reshape and move data, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import openatc
from onnx_helpers import Const, assert_close, check, check_node, load, node_model, parse, run_node

MAX = 2**63 - 1
TYPES = [np.bool_, ml_dtypes.int4, np.float16, np.float32, np.int64, np.complex128, object]


def ints(*values):
    return np.array(values, np.int64)


def counting(*shape, dtype=np.float32):
    values = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)
    if dtype is object:
        return values.astype(str).astype(object)
    if dtype in (np.bool_, ml_dtypes.int4):
        values = values % 7 // 2
    return values.astype(dtype)


def zero_of(dtype):
    return "" if dtype is object else 0


def runner(op, inputs, **options):
    """One model with free dims, to be run on many inputs."""
    model = load(node_model(op, inputs, free_dims=True, **options)[0], threads=2)
    return lambda *values: model.run({f"x{i}": np.asarray(v) for i, v in enumerate(values)})


@pytest.mark.parametrize("dtype", TYPES)
def test_every_element_size_moves(dtype):
    x = counting(2, 3, 4, dtype=dtype)
    check_node("Transpose", [x], [x.transpose(2, 0, 1)], perm=[2, 0, 1])
    check_node("Concat", [x, x[:, :1]], [np.concatenate([x, x[:, :1]], 1)], axis=-2)
    check_node("Split", [x, ints(1, 0, 3)], np.split(x, [1, 1], 2), axis=2, outputs=3)
    check_node("Slice", [x, ints(-1), ints(-MAX), ints(2), ints(-2)], [x[:, :, ::-2]])
    check_node("Tile", [x, ints(2, 1, 3)], [np.tile(x, (2, 1, 3))])
    check_node("Expand", [x[..., :1], ints(2, 1, 1, 5)], [np.tile(x[..., :1], (2, 1, 1, 5))])
    check_node("Reshape", [x, ints(0, -1)], [x.reshape(2, 12)])
    padded = np.full((2, 4, 6), zero_of(dtype), dtype)
    padded[:, 1:, :4] = x
    check_node("Pad", [x, ints(0, 1, 0, 0, 0, 2)], [padded])
    lower = x.copy()
    lower[:, ~np.tri(3, 4, dtype=bool)] = zero_of(dtype)
    check_node("Trilu", [x], [lower], upper=0)


def test_random_slices():
    rng = np.random.default_rng(0)
    run = runner("Slice", [counting(1, 1, 1)] + [ints(0, 0)] * 4)
    bounds = [*range(-7, 8), MAX, -MAX - 1, 2**31 - 1, -(2**31)]
    # Nine of ten slices are empty, and only the others can show a wrong element.
    filled = 0
    while filled < 400:
        x = counting(*rng.integers(0, 6, 3))
        starts, ends = rng.choice(bounds, (2, 2))
        axes = rng.permutation(3)[:2] - rng.choice([0, 3], 2)
        steps = rng.choice([1, 1, 2, 3, -1, -2, MAX, -MAX - 1], 2)
        expected = x
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
            # Going backwards, ONNX clamps a start ahead of the axis to its first element.
            picked = range(x.shape[axis])[max(start, -x.shape[axis]) : end : step]
            expected = np.take(expected, np.array(picked, int), axis)
        assert_close(run(x, starts, ends, axes, steps), [expected])
        filled += expected.size > 0


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_symbolic_slice_sizes_agree_with_real_ones(step):
    bounds = ["zero", "two", "back", "most", "least", "n", "minus_n", "last"]
    pairs = [(start, end) for start in bounds for end in bounds]
    outputs = ", ".join(f"float[?] y_{a}_{b}, int64[1] s_{a}_{b}" for a, b in pairs)
    nodes = "\n".join(
        f"y_{a}_{b} = Slice(x, {a}, {b}, zero, step) s_{a}_{b} = Shape(y_{a}_{b})" for a, b in pairs
    )
    constants = {"zero": 0, "two": 2, "back": -1, "most": MAX, "least": -MAX, "step": step}
    model = parse(
        f"""g (float[N] x) => ({outputs}) {{
          n = Shape(x) minus_n = Neg(n) last = Add(n, back) {nodes}
        }}""",
        initializers={name: ints(value) for name, value in constants.items()},
    )
    compiled = load(model)
    for n in range(5):
        x, value = counting(n), {**constants, "n": n, "minus_n": -n, "last": n - 1}
        parts = [x[max(value[a], -n) : value[b] : step] for a, b in pairs]
        assert_close(compiled.run({"x": x}), [v for y in parts for v in (y, ints(y.size))])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_random_pads(mode):
    rng = np.random.default_rng(1)
    run = runner("Pad", [counting(1, 1, 1), ints(*[0] * 6), np.float32(0)], mode=mode)
    for _ in range(150):
        kept = rng.integers(1, 5, 3)
        pads = rng.choice([-2, -1, 0, 0, 1, 2, 3, 11], (2, 3))
        cut = np.maximum(-pads, 0)
        x = counting(*(kept + cut.sum(0)))
        rest = x[tuple(slice(a, a + n) for a, n in zip(cut[0], kept, strict=True))]
        extra = {"constant_values": -1} if mode == "constant" else {}
        expected = np.pad(rest, np.maximum(pads, 0).T, mode, **extra)
        assert_close(run(x, pads.ravel(), np.float32(-1)), [expected])


def test_pads_that_leave_nothing_of_the_input():
    nines = np.full(5, 9, np.float32)
    check_node("Pad", [counting(3), ints(-5, 7), np.float32(9)], [nines])
    check_node("Pad", [counting(3), ints(7, -5), np.float32(9)], [nines])
    check_node("Pad", [counting(0), ints(2, 3), np.float32(9)], [nines])


def test_random_transposes():
    rng = np.random.default_rng(2)
    for rank in (0, 1, 2, 3, 3, 4, 4, 5, 7):
        perm = rng.permutation(rank).tolist()
        run = runner("Transpose", [counting(*[1] * rank)], **({"perm": perm} if rank else {}))
        for _ in range(10):
            x = counting(*rng.choice([1, 2, 3, 9, 17][: 5 if rank < 5 else 3], rank))
            assert_close(run(x), [x.transpose(perm)])


def test_copies_that_threads_share():
    a, b = counting(3, 301, 257), -counting(3, 301, 5)
    assert_close(runner("Concat", [a, b], axis=2)(a, b), [np.concatenate([a, b], 2)])
    pads = ints(1, 2, 3, 1, 2, 3)
    expected = np.pad(a, [(1, 1), (2, 2), (3, 3)], "reflect")
    assert_close(runner("Pad", [a, pads], mode="reflect")(a, pads), [expected])


@pytest.mark.parametrize(
    ("op", "opset", "attributes", "expected"),
    [
        ("Reshape", 1, {"shape": [0, -1], "consumed_inputs": [0]}, lambda x: x.reshape(2, 3)),
        ("Squeeze", 11, {"axes": [-2]}, lambda x: x[:, 0]),
        ("Squeeze", 1, {}, lambda x: x[:, 0]),
        ("Unsqueeze", 11, {"axes": [-1, 0]}, lambda x: x[None, ..., None]),
        ("Slice", 9, {"starts": [1], "ends": [9], "axes": [2]}, lambda x: x[..., 1:]),
        ("Slice", 1, {"starts": [-1], "ends": [MAX]}, lambda x: x[1:]),
        ("Pad", 1, {"paddings": [0, 0, -1, 0, 0, 0]}, lambda x: x[..., 1:]),
        ("Pad", 2, {"pads": [1] * 6, "value": 2.0}, lambda x: np.pad(x, 1, constant_values=2)),
    ],
)
def test_attributes_of_old_opsets(op, opset, attributes, expected):
    x = counting(2, 1, 3)
    check_node(op, [x], [expected(x)], opset=opset, **attributes)


def test_old_forms_with_several_inputs_or_outputs():
    x = counting(2, 3)
    check_node("Concat", [x, x], [np.hstack([x, x])], opset=1)
    check_node("Split", [x], [x[:, :1], x[:, 1:]], opset=2, axis=1, split=[1, 2], outputs=2)
    check_node("Tile", [x, np.float32(2), np.float32(1)], [np.tile(x, (1, 2))], opset=1)


def test_ranges():
    check_node("Range", [np.int64(v) for v in (-MAX, MAX, MAX)], [ints(-MAX, 0)])
    check_node("Range", [np.int16(v) for v in (5, -2, -3)], [np.int16([5, 2, -1])])
    check_node("Range", [np.int32(v) for v in (5, 7, -1)], [np.int32([])])
    check_node("Range", [np.float64(v) for v in (0, 1, 0.3)], [np.arange(0, 1, 0.3)])


def test_computed_shapes_follow_free_dims():
    model = load(
        parse("""
        g (float[B,S,8] x) => (float[B,2,S,4] y, int64[S] r, float[B,?,8] t)
          <int64[1] zero = {0}, int64[1] two = {2}, int64[2] tail = {-1, 4}, int64 one = {1},
           int64 start = {0}, int64[1] a = {1}, int64[1] z = {-1}> {
          s = Shape(x)
          head = Slice(s, zero, two)
          target = Concat<axis = 0>(head, tail)
          v = Reshape(x, target)
          y = Transpose<perm = [0, 2, 1, 3]>(v)
          length = Gather(s, one)
          r = Range(start, length, one)
          t = Slice(x, a, z, a)
        }""")
    )
    for batch, length in [(2, 5), (1, 1), (0, 3), (3, 0)]:
        x = counting(batch, length, 8)
        y = x.reshape(batch, length, 2, 4).transpose(0, 2, 1, 3)
        assert_close(model.run({"x": x}), [y, np.arange(length), x[:, 1:-1]])


def test_elements_of_a_shape_pass_through_every_mover():
    model = parse("""
        g (float[A,B,3] x) => (int64[?] y, float[?,?] z)
          <int64[2] square = {2, 3}, int64[1] flat = {-1}, int64[2] parts = {4, 2},
           int64[1] far = {-9}, int64[2] picks = {-1, 1}> {
          s = Shape(x)
          e = Expand(s, square)
          t = Transpose(e)
          c = Concat<axis = 1>(t, t)
          f = Reshape(t, flat)
          p, q = Split(f, parts)
          b = Slice(p, flat, far, , flat)
          g = Gather(b, picks)
          k = Reshape(c, flat)
          y = Concat<axis = 0>(k, q, g)
          z = ConstantOfShape(g)
        }""")
    expected = [ints(*[4] * 4, *[5] * 4, *[3] * 6, 4, 5), np.zeros((4, 5), np.float32)]
    check(model, {"x": counting(4, 5, 3)}, expected)


@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Reshape", [ints(4, -1)], {}, r"cannot reshape \[2,3\] to \[4,-1\]"),
        ("Reshape", [ints(-1, -1)], {}, "only one size can be -1"),
        ("Reshape", [ints(2, 3, 0)], {}, "no axis 2 to copy"),
        ("Reshape", [ints(0, -1)], {"allowzero": 1}, "-1 beside 0"),
        ("Reshape", [ints(2**62, 4, 6)], {}, "numbers of elements differ"),
        ("Squeeze", [ints(0)], {}, "its size is not 1"),
        ("Unsqueeze", [ints(1, -3)], {}, "twice"),
        ("Transpose", [], {"perm": [0]}, "does not fit"),
        ("Concat", [counting(3, 2)], {"axis": 0}, "other axes differ"),
        ("Split", [ints(1, 1)], {"axis": 1, "outputs": 2}, "does not add up"),
        ("Split", [ints(4, -1)], {"axis": 1, "outputs": 2}, "negative"),
        ("Split", [], {"axis": 1, "outputs": 2, "opset": 13}, "2 equal parts"),
        ("Slice", [ints(0), ints(1), ints(0), ints(0)], {}, "step along axis 0 is 0"),
        ("Slice", [ints(0), ints(1, 1)], {}, "differ in length"),
        ("Expand", [ints(-1, 3)], {}, "negative"),
        ("Tile", [ints(2)], {}, "an entry for each axis"),
        ("Tile", [ints(2**62, 1)], {}, "no definite shape"),
        ("Pad", [ints(0, -2, 0, -2)], {}, "remove more than there is"),
        ("Pad", [ints(0, -3, 0, 1)], {"mode": "edge"}, "left to repeat"),
        ("Pad", [ints(0, 0, 0, 1)], {"mode": "mirror"}, 'no mode "mirror"'),
        ("ReverseSequence", [ints(1, 2, 3)], {}, r"length 3 is out of range \[0, 2\]"),
    ],
)
def test_bad_parameters_are_errors(op, inputs, attributes, message, fed):
    rest = inputs if fed else [Const(value) for value in inputs]
    with pytest.raises(openatc.Error, match=message):
        run_node(op, [counting(2, 3), *rest], **attributes)
