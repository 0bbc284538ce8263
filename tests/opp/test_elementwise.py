"""Elementwise operators against NumPy: types, broadcasting, edge values, old opsets and errors."""

import math

import ml_dtypes
import numpy as np
import pytest

import openatc
from onnx_helpers import (
    Const,
    assert_close,
    check,
    check_node,
    load,
    node_model,
    parse,
    random,
    run_node,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]
TOLERANCE = dict(zip(FLOATS, [1e-5, 1e-12, 1e-3, 8e-3], strict=True))


def edge_values(dtype):
    if dtype in FLOATS:
        sizes = [0, 1e-4, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 7.25, 40, 1e4, np.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), np.nan]).astype(dtype)
    info = np.iinfo(dtype)
    values = [info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, info.max - 1, info.max]
    return np.array([value for value in values if value >= info.min], dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def single(value):
    """An attribute's value."""
    return float(np.float32(value))


erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
REAL_FUNCTIONS = [
    *[(op, {}, getattr(np, op.lower())) for op in ["Abs", "Ceil", "Floor", "Round", "Sign"]],
    *[(op, {}, getattr(np, op.lower())) for op in ["Exp", "Log", "Sqrt", "Reciprocal"]],
    *[(op, {}, getattr(np, op.lower())) for op in ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"]],
    *[
        (f"A{name}", {}, getattr(np, f"arc{name}"))
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    ],
    ("Neg", {}, np.negative),
    ("Erf", {}, erf),
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("Sigmoid", {}, sigmoid),
    ("Softplus", {}, lambda x: np.logaddexp(0, x)),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("LeakyRelu", {"alpha": 1.5}, lambda x: np.where(x < 0, 1.5 * x, x)),
    ("HardSigmoid", {}, lambda x: np.clip(single(0.2) * x + 0.5, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("Swish", {}, lambda x: x * sigmoid(x)),
    ("Swish", {"alpha": 0.5}, lambda x: x * sigmoid(0.5 * x)),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(0, x))),
    ("Gelu", {}, lambda x: np.where(x == -np.inf, 0, x * erfc(-x / math.sqrt(2)) / 2)),
    (
        "Gelu",
        {"approximate": "tanh"},
        lambda x: x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)),
    ),
    ("Elu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x), x)),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * np.where(x < 0, 2 * np.expm1(x), x)),
    ("Celu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x / 2), x)),
    ("ThresholdedRelu", {"alpha": 1.5}, lambda x: np.where(x > 1.5, x, 0)),
    (
        "Shrink",
        {"lambd": 1.5, "bias": 0.25},
        lambda x: np.where(abs(x) > 1.5, x - 0.25 * np.sign(x), 0),
    ),
]


@pytest.mark.parametrize(("op", "attributes", "function"), REAL_FUNCTIONS)
def test_real_functions(op, attributes, function):
    for dtype in FLOATS:
        x = edge_values(dtype)
        expected = function(x.astype(np.float64)).astype(dtype)
        atol = 1e-300 if dtype == np.float64 else 1e-7
        if (op, attributes, dtype) == ("Gelu", {}, np.float32):
            atol = 5e-7  # the bound that the vector kernel states
        check_node(op, [x], [expected], rtol=TOLERANCE[dtype], atol=atol, opset=24, **attributes)


BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


@pytest.mark.parametrize("op", BINARY)
def test_every_pair_of_edge_values(op):
    for dtype in [*FLOATS, *SIGNED, *UNSIGNED]:
        a, b = edge_values(dtype)[:, None], edge_values(dtype)
        check_node(op, [a, b], [BINARY[op](a, b)], rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [*SIGNED, *UNSIGNED])
def test_integer_division_and_bits(dtype):
    a = edge_values(dtype)[:, None]
    b = edge_values(dtype)[edge_values(dtype) != 0]
    check_node("Mod", [a, b], [np.mod(a, b)])
    check_node("Mod", [a, b], [np.fmod(a, b)], fmod=1)
    check_node("Div", [a, b], [(a - np.fmod(a, b)) // b])
    check_node("BitwiseAnd", [a, b], [a & b])
    check_node("BitwiseOr", [a, b], [a | b])
    check_node("BitwiseXor", [a, b], [a ^ b])
    check_node("BitwiseNot", [a], [~a])
    check_node("Abs", [a], [abs(a)])
    check_node("Sign", [a], [np.sign(a)])
    if dtype in SIGNED:
        check_node("Neg", [a], [-a])
        check_node("Relu", [a], [np.maximum(a, 0)])


@pytest.mark.parametrize("dtype", FLOATS[:2])
def test_float_division_and_powers(dtype):
    a, b = edge_values(dtype)[:, None], edge_values(dtype)
    check_node("Div", [a, b], [a / b], rtol=0, atol=0)
    check_node("Mod", [a, b], [np.fmod(a, b)], rtol=0, atol=0, fmod=1)
    check_node("PRelu", [a + 0 * b, b], [np.where(a + 0 * b < 0, a * b, a + 0 * b)])
    for exponent in [2, 3, 0.5, -1, 2.5]:
        expected = np.power(b, np.full(b.shape, exponent, dtype))
        check_node("Pow", [b, Const(dtype(exponent))], [expected], rtol=1e-6, atol=0)


@pytest.mark.parametrize(("op", "b"), [("Div", 0), ("Mod", 0), ("Pow", -1)])
@pytest.mark.parametrize("wrap", [np.asarray, Const])
def test_integer_division_by_zero_is_an_error(op, b, wrap):
    with pytest.raises(openatc.Error, match="division by zero"):
        run_node(op, [wrap(np.array([1, 0])), wrap(np.array([1, b]))])


@pytest.mark.parametrize("dtype", UNSIGNED)
def test_shifts_past_the_width_leave_nothing(dtype):
    bits = np.iinfo(dtype).bits
    x, by = np.full(5, np.iinfo(dtype).max, dtype), np.array([0, 1, bits - 1, bits, 200], dtype)
    check_node("BitShift", [x, by], [x << by], direction="LEFT")
    check_node("BitShift", [x, by], [x >> by], direction="RIGHT")


def test_powers_of_mixed_types():
    check_node("Pow", [np.int64([3, -3]), np.uint8([39, 39])], [np.int64([3**39, -(3**39)])])
    check_node(
        "Pow", [np.int32([1, -1, -1, 5]), np.int32([-4, -3, -2, -1])], [np.int32([1, -1, 1, 0])]
    )
    check_node("Pow", [np.int32([10, 81]), np.float32([0.5, 0.25])], [np.int32([3, 3])])
    check_node("Pow", [np.float32([-1]), np.int64([2**24 + 1])], [np.float32([-1])])
    check_node("Pow", [np.float16([-1]), np.int16([2049])], [np.float16([-1])])


def broadcast_shapes():
    """Rows that are short, long and longer than a span, with every pattern of missing axes."""
    rng = np.random.default_rng(1)
    for row in [1, 2, 3, 31, 32, 100, 255, 256, 1025, 2500]:
        for _ in range(8):
            shape = [*rng.choice([1, 2, 3, 7], rng.integers(0, 5)), row]
            yield [
                [int(size) if rng.random() < 0.65 else 1 for size in shape][rng.integers(0, 2) :]
                for _ in range(3)
            ]
    yield from ([[300, 70, 3], [3], [70, 1]], [[40, 1, 900], [40, 5, 1], []], [[0, 3], [3], [1]])


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
def test_broadcasting(dtype):
    for shapes in broadcast_shapes():
        a, b, c = (abs(50 * random(*shape, seed=i)).astype(dtype) for i, shape in enumerate(shapes))
        for op, inputs, expected in [
            ("Sub", [a, b], a - b),
            ("Where", [c > 30, a, b], np.where(c > 30, a, b)),
        ]:
            model, feeds = node_model(op, inputs)
            check(model, feeds, [expected], rtol=0, atol=0, threads=3)


@pytest.mark.threaded
def test_chains_agree_with_numpy_at_every_broadcast():
    text = """g (float[] a, float[] b, float[] c) => (float[] y) {
      zero = Constant<value = float {0}>()
      six = Constant<value = float {6}>()
      t = Sub(a, b)
      u = Mod<fmod = 1>(t, six)
      v = Elu<alpha = 0.5>(t)
      w = Mul(u, v)
      x = Clip(w, zero, six)
      y = Sum(c, x, a)
    }"""
    for shapes in broadcast_shapes():
        a, b, c = (random(*shape, seed=i) for i, shape in enumerate(shapes))
        model = parse(text)
        for info, shape in zip(model.graph.input, shapes, strict=True):
            info.type.tensor_type.shape.SetInParent()
            for size in shape:
                info.type.tensor_type.shape.dim.add(dim_value=size)
        t = a - b
        expected = c + np.clip(np.fmod(t, 6) * np.where(t < 0, np.expm1(t) / 2, t), 0, 6) + a
        check(model, {"a": a, "b": b, "c": c}, [expected], threads=3)


@pytest.mark.parametrize(("pixels", "channels"), [(7, 8), (1100, 8), (401, 24), (50, 200)])
def test_each_image_has_its_own_scale_for_each_channel(pixels, channels):
    x, scale = random(3, pixels, channels), random(3, 1, channels)
    check_node("Mul", [x, scale], [x * scale], rtol=0, atol=0)


def test_free_dims_broadcast_differently_from_run_to_run():
    model = load(
        parse("g (float[A,B] a, float[C,D] b) => (float[] y) { t = Neg(a) y = Add(t, b) }")
    )
    for left, right in [((1, 4), (3, 1)), ((3, 4), (3, 4)), ((3, 4), (1, 1)), ((0, 4), (1, 4))]:
        a, b = random(*left), random(*right, seed=1)
        assert_close(model.run([a, b]), [b - a])
    with pytest.raises(openatc.Error, match="broadcast"):
        model.run([random(2, 4), random(3, 4)])


def test_strings_compare_and_choose():
    a, b = np.array([["x"], [""], ["long " * 9]], object), np.array(["", "long " * 9], object)
    check_node("Equal", [a, b], [a == b])
    check_node("Where", [a == b, np.array("same", object), a], [np.where(a == b, "same", a)])


def test_variadic_half_floats_round_once():
    big, one = np.float16([2048]), np.float16([1])
    check_node("Sum", [big, one, one], [np.float16([2050])], rtol=0)
    check_node("Mean", [np.float16([60000])] * 3, [np.float16([60000])], rtol=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int8, np.uint64])
def test_clip(dtype):
    x, low, high = edge_values(dtype), dtype(1), dtype(3)
    check_node("Clip", [x], [x])
    check_node("Clip", [x, low], [np.maximum(x, low)])
    check_node("Clip", [x, None, high], [np.minimum(x, high)])
    check_node("Clip", [x, high, low], [np.minimum(np.maximum(x, high), low)])


def test_old_opsets():
    x, b = random(2, 3, 4, 3), random(3)
    check_node("Add", [x, b], [x + b[:, None, None]], opset=6, broadcast=1, axis=1)
    check_node("Mul", [x, b], [x * b], opset=1, broadcast=1, consumed_inputs=[0, 0])
    check_node("Less", [x, x[0, :, :, 0]], [x < x[0, :, :, :1]], opset=1, broadcast=1, axis=1)
    check_node("PRelu", [x, b], [np.where(x < 0, x * b[:, None, None], x)], opset=6)
    check_node("PRelu", [x, b], [np.where(x < 0, x * b, x)], opset=7)
    check_node("Clip", [x], [np.minimum(x, 0.5)], opset=6, max=0.5)
    check_node("Cast", [x], [x.astype(np.float64)], opset=1, to="DOUBLE")
    check_node("Selu", [np.float32([1000])], [np.float32([1050.7])], opset=1, rtol=2e-7)
    check_node("Erf", [np.int32([0, 1, 9])], [np.int32([0, 0, 1])], opset=9)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("Add", [random(2), random(3)], {}, "broadcast"),
        ("Add", [random(2), np.int32([1, 2])], {}, "i32"),
        ("Sum", [np.float16([1]), np.float32([1])], {}, "f16"),
        ("Add", [random(2, 3), random(3)], {"opset": 6, "broadcast": 1, "axis": 2}, "from axis 2"),
        ("PRelu", [random(3), random(2, 3)], {}, "slope"),
        ("Clip", [random(3), random(3)], {}, "one number"),
        ("Gelu", [random(3)], {"approximate": "fast"}, "none or tanh"),
        ("BitShift", [np.uint8([1]), np.uint8([1])], {"direction": "UP"}, "LEFT or RIGHT"),
        ("Exp", [np.int32([1])], {}, "i32"),
    ],
)
def test_errors(op, inputs, options, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, inputs, **options)


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("d = Sub(s, five) r = Div(d, two)", lambda n: int((n - 5) / 2)),
        ("d = Sub(s, five) r = Mod(d, two)", lambda n: (n - 5) % 2),
        ("d = Sub(s, five) r = Mod<fmod = 1>(d, two)", lambda n: int(math.fmod(n - 5, 2))),
        ("d = Sub(s, five) r = Abs(d)", lambda n: abs(n - 5)),
        ("c = Less(s, five) r = Where(c, two, s)", lambda n: 2 if n < 5 else n),
        ("c = Cast<to = 9>(s) r = Cast<to = 7>(c)", lambda n: int(n != 0)),
        ("m = Mul(s, big) c = Cast<to = 6>(m) r = Cast<to = 7>(c)", lambda n: n),
    ],
)
def test_arithmetic_on_sizes_is_right_at_every_size(formula, function):
    constants = {"two": [2], "five": [5], "big": [2**32 + 1]}
    text = f"""g (float[N] x) => (int64[1] y) {{
      s = Shape(x) {formula} t = Add(r, five) filled = ConstantOfShape(t) y = Shape(filled)
    }}"""
    model = load(parse(text, initializers=constants))
    for n in [0, 2, 5, 8]:
        assert model.run([random(n)])[0].tolist() == [function(n) + 5]
