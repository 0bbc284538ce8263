"""Fast paths and rewrites give what a plain evaluation of the model gives."""

import os
import subprocess

import numpy as np
import pytest

import openatc
from onnx_helpers import assert_close, check, check_node, compiled_text, parse, random, run

F16, F32, I64 = np.float16, np.float32, np.int64


def model_of(inputs, body, opset=22, **constants):
    """The output is `y`, with whatever type it gets."""
    model = parse(f"g ({inputs}) => (float y) {{ {body} }}", opset, constants)
    model.graph.output[0].ClearField("type")
    return model


def check_exactly(model, feeds, expected):
    check(model, feeds, [expected], rtol=0, atol=0)


@pytest.fixture(params=["portable", "avx2", "best"])
def run_on_isa(request, tmp_path):
    def run_there(model, x):
        np.save(tmp_path / "x.npy", x)
        path = openatc.compile(model, tmp_path / "net")
        isa = {} if request.param == "best" else {"OPENATC_ISA": request.param}
        command = ["omtool", "run", path, tmp_path / "x.npy", f"--output={tmp_path / 'out'}"]
        subprocess.run(command, env=os.environ | isa, check=True)
        return np.load(tmp_path / "out/output_0.npy")

    return run_there


# In float16 these products round up to whole numbers, which in float32 they fall short of.
TENTHS = {"x": F16([10, 30, 50, 70])}


@pytest.mark.parametrize(
    ("readers", "expected"),
    [
        ("y = Floor(t)", F16([1, 3, 5, 7])),
        ("f = Floor(t) y = Sub(t, f)", F16([0, 0, 0, 0])),
        ("u = Transpose(t) f = Floor(u) y = Sub(t, f)", F16([0, 0, 0, 0])),
        ("u = Concat<axis=0>(t, x) y = Floor(u)", F16([1, 3, 5, 7, 10, 30, 50, 70])),
        ("i = Cast<to=7>(t) f = Cast<to=10>(i) y = Sub(t, f)", F16([0, 0, 0, 0])),
        ("u = Cast<to=1>(t) y = Neg(u)", F32([-1, -3, -5, -7])),
        ("y = Mod<fmod=1>(t, one)", F16([0, 0, 0, 0])),
        ("m = ReduceMax(t) d = Sub(t, m) y = Sign(d)", F16([-1, -1, -1, 0])),
        ("u = Log(t) y = Sign(u)", F16([0, 1, 1, 1])),
        ("y = QuantizeLinear(t, two)", np.uint8([0, 2, 2, 4])),
    ],
)
def test_a_half_tensor_is_rounded_for_all_readers_if_for_one(readers, expected):
    model = model_of("float16[4] x", f"t = Mul(x, c) {readers}", c=F16(0.1), one=F16(1), two=F16(2))
    check_exactly(model, TENTHS, expected)


def test_a_half_output_is_what_its_other_readers_see():
    model = parse(
        "g (float16[4] x) => (float16[4] t, float16[4] y) { t = Mul(x, c) y = Sub(t, one) }",
        initializers={"c": F16(0.1), "one": F16(1)},
    )
    check(model, TENTHS, [F16([1, 3, 5, 7]), F16([0, 2, 4, 6])], rtol=0, atol=0)


def test_measuring_or_moving_a_half_tensor_does_not_round_it():
    body = "t = Mul(x, x) u = Concat<axis=0>(t, t) s = Shape(u) r = Reshape(u, s) y = Sqrt(r)"
    model = model_of("float16[n] x", body)
    assert compiled_text(model).count("to=10") == 1
    check_exactly(model, {"x": F16([300])}, F16([300, 300]))


LOW = np.linspace(-103, -80, 47, dtype=F32)


@pytest.mark.parametrize(
    "body",
    [
        "y = Exp(x)",
        "y = Sigmoid(x)",
        "y = Softplus(x)",
        "u = Concat<axis=1>(x, zeros) s = Softmax<axis=1>(u) y = Slice(s, first, one, one)",
        "t = Transpose(x) z = Transpose(zeros) u = Concat<axis=0>(t, z) s = Softmax<axis=0>(u) "
        "y = Slice(s, first, one, first)",
        "e = Exp(x) y = MatMul(e, unit)",
        "t = MatMul(x, unit) u = Add(t, bias) v = Sub(u, bias) y = Sigmoid(v)",
    ],
)
def test_exponentials_reach_the_denormals(body, run_on_isa):
    constants = {"zeros": np.zeros((47, 1), F32), "unit": F32([[1]]), "bias": F32([1])}
    model = model_of("float[47,1] x", body, first=I64([0]), one=I64([1]), **constants)
    y = run_on_isa(model, LOW[:, None]).ravel()
    assert_close(y, np.exp(LOW.astype(float)).astype(F32), rtol=2e-5, atol=2**-149)


def test_what_is_below_the_denormals_is_zero(run_on_isa):
    x = F32([0, -104.5, -110, -111, -1e4, -3e38, -np.inf])
    for op, first in (("Softmax", 1), ("Sigmoid", 0.5), ("Exp", 1)):
        y = run_on_isa(model_of("float[7] x", f"y = {op}(x)"), x)
        assert y.tolist() == [first, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("dims", "product", "weights"),
    [
        ((5, 64), "MatMul(x, w)", (64, 1)),
        ((1, 64, 5, 5), "Conv(x, w)", (1, 64, 1, 1)),
        ((1, 8, 9, 9), "Conv<group=8>(x, w)", (8, 1, 8, 8)),
    ],
)
def test_products_keep_a_denormal_bias_and_inputs_that_are_all_denormal(dims, product, weights):
    x = f"float{list(dims)} x"
    constants = {"w": np.ones(weights, F32), "eps": F32(2**-140)}
    model = model_of(x, f"p = {product} y = Add(p, eps)", **constants)
    for value in (0, 2**-140):
        (y,) = run(model, {"x": np.full(dims, value, F32)}, threads=2)
        assert set(y.flat) == {F32(64 * value + 2**-140)}


def test_adding_zero_clears_the_sign_of_zero():
    model = model_of("float[1] x", "s = Add(x, zero) y = Reciprocal(s)", zero=F32(0))
    check_exactly(model, {"x": F32([-0.0])}, F32([np.inf]))


@pytest.mark.parametrize("bound", [2**31 - 1, 2**31, 3 * 10**9])
def test_a_far_bound_cuts_a_longer_axis(bound):
    x = {"x": np.zeros((0, 2**32), np.uint8)}
    for start, end in ((0, bound), (-bound, 2**63 - 1), (2**32 - bound, 2**32)):
        bounds = {"start": I64([start]), "end": I64([end]), "axis": I64([1])}
        model = model_of("uint8[b,n] x", "t = Slice(x, start, end, axis) y = Shape(t)", **bounds)
        check_exactly(model, x, I64([0, bound]))


@pytest.mark.parametrize(
    ("arithmetic", "size"),
    [
        ("a = Mul(n, huge)", 2),
        ("a = Add(n, highest)", 1),
        ("s = Mul(n, n) a = Mul(s, s)", 60000),
        ("s = Concat<axis=0>(n, huge) a = ReduceProd(s)", 2),
        ("s = Mul(n, huge) a = Min(s, zero)", 2),
        ("s = Mul(n, huge) t = Div(s, huge) a = Sub(t, n)", 2),
    ],
)
def test_arithmetic_on_sizes_wraps(arithmetic, size):
    constants = {"huge": I64([3 * 2**61]), "highest": I64([2**63 - 1]), "zero": I64([0])}
    model = model_of("bool[k] x", f"n = Shape(x) {arithmetic} y = Less(a, zero)", **constants)
    check_exactly(model, {"x": np.zeros(size, bool)}, np.array([True]))


def test_a_size_wraps_in_32_bits():
    body = "n = Shape<start=1>(x) a = Cast<to=6>(n) y = Less(a, zero)"
    model = model_of("bool[b,n] x", body, zero=np.int32(0))
    check_exactly(model, {"x": np.zeros((0, 2**31), bool)}, np.array([True]))


def attend(body, q, k, v, expected):
    feeds = {name: F32(x).reshape(1, 1, -1, 1) for name, x in zip("qkv", (q, k, v), strict=True)}
    inputs = ", ".join(f"float{list(x.shape)} {name}" for name, x in feeds.items())
    model = model_of(inputs, body, 23, c=F32(1e-3), n=F32(41))
    assert "FusedAttention" in compiled_text(model)
    for optimize in (True, False):
        check(model, feeds, [F32([[[[expected]]]])], rtol=0, atol=0, optimize=optimize)


WEIGHTS = "t = Transpose<perm=[0,1,3,2]>(b) s = MatMul(a, t) p = Softmax(s)"


@pytest.mark.parametrize(
    "body",
    [
        f"a = Mul(q, c) b = Mul(k, c) {WEIGHTS} y = MatMul(p, v)",
        "y = Attention<scale=1e-6>(q, k, v)",
    ],
)
def test_attention_scales_before_its_product_overflows(body):
    attend(body, [1e20], [1e20, 0], [3, 5], 3)
    attend(body, [1e20], [-1e20, -2e20], [3, 5], 3)


def test_attention_averages_the_largest_floats_and_the_smallest():
    for value in (-3e38, 2**-140):
        attend("y = Attention(q, k, v)", [0], [0, 0], [value, value], value)


def test_attention_picks_a_divided_value_exactly():
    body = f"a = Identity(q) b = Identity(k) {WEIGHTS} w = Div(v, n) y = MatMul(p, w)"
    attend(body, [1], [1000, 0], [41, 5], 1)


def test_causal_queries_are_the_last_of_the_keys_that_are_not_padding():
    q, k, v = random(3, 2, 2, 4), random(3, 2, 5, 4, seed=1), random(3, 2, 5, 3)
    lengths = I64([5, 3, 1])
    is_seen = np.arange(5) <= np.arange(2)[:, None] + lengths.reshape(3, 1, 1, 1) - 2
    weights = np.exp(q @ k.swapaxes(2, 3) / 2) * is_seen
    expected = weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-30)
    inputs = [q, k, v, None, None, None, lengths]
    for free_dims in (False, True):
        check_node("Attention", inputs, [expected], opset=24, is_causal=1, free_dims=free_dims)


@pytest.mark.parametrize(("scale", "expected"), [(0.5, [0, 3, 6]), (0.6, [0, 2, 4, 6]), (0.2, [0])])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_aligned_corners_meet_whatever_the_scale_leaves_over(scale, expected, mode):
    inputs = [np.arange(7, dtype=F32)[None], None, F32([1, scale])]
    transform = {"coordinate_transformation_mode": "align_corners"}
    check_node("Resize", inputs, [F32([expected])], mode=mode, **transform)


@pytest.mark.parametrize("equation", ["ijk,jkl->il", "ijk,jki->i", "ijk,kjl->"])
@pytest.mark.parametrize("ones", [(), (1,), (2,), (3,), (1, 4), (2, 3), (1, 2, 3, 4)])
@pytest.mark.parametrize("free_dims", [False, True])
def test_einsum_broadcasts_the_axes_that_it_sums(equation, ones, free_dims):
    sizes = [1 if axis in ones else 3 for axis in range(6)]
    a, b = random(*sizes[:3]), random(*sizes[3:], seed=1)
    expected = np.einsum(equation, a, b)
    check_node("Einsum", [a, b], [expected], equation=equation, free_dims=free_dims)


@pytest.mark.parametrize("count", [41, 47, 55, 61])
def test_a_mean_of_whole_numbers_is_exact(count):
    x = np.ones((1, 20, 1, count), F32)
    check_node("AveragePool", [x], [x[..., :1]], kernel_shape=[1, count], rtol=0, atol=0)
    rows = np.random.default_rng(count).integers(0, 9, (count, 50, 7)).astype(F32)
    rows[0, :, 0] += 9 * 7 * count - rows.sum((0, 2))
    expected = [np.full(50, 9, F32)]
    check_node("ReduceMean", [rows, I64([0, 2])], expected, keepdims=0, rtol=0, atol=0)


def test_a_recognised_norm_divides_exactly():
    body = "s = Mul(x, x) m = ReduceMean(s, last) e = Add(m, eps) r = Sqrt(e) y = Div(x, r)"
    model = model_of("float[n,2] x", body, last=I64([-1]), eps=F32(1e-12))
    assert "RMSNormalization" in compiled_text(model)
    x = np.arange(1, 100, dtype=F32)[:, None] * F32([1, -1])
    check_exactly(model, {"x": x}, np.sign(x))


def test_a_factor_next_to_one_is_not_lost_in_an_activation():
    model = model_of("float[1] x", "s = Sigmoid(x) t = Mul(x, s) y = Mul(t, c)", c=F32(1 + 2**-20))
    check_exactly(model, {"x": F32([64])}, F32([64 + 2**-14]))


def test_halves_are_rounded_on_their_way_to_a_floor():
    body = "a = Mul(x, tenth) b = Sub(a, far) c = Relu(b) u = Floor(c) y = Sub(b, u)"
    constants = {"tenth": np.float16(0.1), "far": np.float16(-100)}
    x = np.arange(0, 2000, 10).astype(np.float16)
    b = x * constants["tenth"] - constants["far"]
    check_exactly(model_of("float16[200] x", body, **constants), {"x": x}, b - np.floor(b))
