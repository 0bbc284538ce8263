"""Products keep what plain float32 keeps: exact sums, zeros, signs and isolation."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.onnx_helpers import compiled_text, parse, random, run

F = np.float32


def convolved(x, w):
    """With padding that keeps the size, in float64."""
    pad = w.shape[-1] // 2
    padded = np.pad(x.astype("f8"), [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = sliding_window_view(padded, w.shape[2:], axis=(2, 3))
    with np.errstate(invalid="ignore"):
        return np.einsum("nchwij,ocij->nohw", windows, w.astype("f8"))


def conv_model(w, b=None):
    bias = "" if b is None else ", b"
    text = f"""g (float[1,{w.shape[1]},32,32] x) => (float[] y) {{
        y = Conv<pads=[1,1,1,1]>(x, w{bias}) }}"""
    return parse(text, initializers={"w": w} | ({} if b is None else {"b": b}))


@pytest.mark.parametrize("no_data", [np.nan, -np.inf, -9999, 3e38])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_no_data_region_leaves_valid_outputs_alone(no_data, threads):
    w, x = random(16, 15, 3, 3) / 8, random(1, 15, 32, 32)
    model = conv_model(w)
    assert "winograd" in compiled_text(model)
    is_missing = np.add.outer(np.arange(32), np.arange(32)) < 14
    x[..., is_missing] = no_data
    (y,) = run(model, [x], threads=threads)
    is_valid = convolved(is_missing[None, None], np.ones((1, 1, 3, 3)))[0, 0] == 0
    np.testing.assert_allclose(y[..., is_valid], convolved(x, w)[..., is_valid], atol=2e-5)


def test_a_window_of_zeros_gives_the_bias():
    w, b, x = random(16, 16, 3, 3), random(16), np.zeros((1, 16, 32, 32), F)
    x[0, 3, ::5, ::7] = 80
    model = conv_model(w, b)
    assert "winograd" in compiled_text(model)
    (y,) = run(model, [x])
    is_empty = convolved(x, np.ones((1, 16, 3, 3)))[0, 0] == 0
    assert is_empty.any() and (y[0][:, is_empty] == b[:, None]).all()
    np.testing.assert_allclose(y, convolved(x, w) + b[:, None, None], atol=1e-4)


def test_a_channel_of_large_numbers_hides_no_outlier_in_another():
    w, x = random(16, 15, 3, 3) / 8, random(1, 15, 32, 32)
    w[:, 0] *= 1e-5
    x[0, 0] *= 1e5
    x[0, 5, 10, 10] = -1e5
    model = conv_model(w)
    assert "winograd" in compiled_text(model)
    (y,) = run(model, [x])
    y[..., 9:12, 9:12] = convolved(x, w)[..., 9:12, 9:12]
    np.testing.assert_allclose(y, convolved(x, w), atol=2e-5)


@pytest.mark.parametrize(
    ("kernel", "image"), [((7, 1), (32, 20)), ((1, 5), (20, 32)), ((3, 3, 3), (40, 4, 4))]
)
def test_a_lone_outlier_under_a_faint_weight_stays_out(kernel, image):
    w, x = random(64, 64, *kernel) / 8, random(1, 64, *image)
    w.reshape(64, 64, -1)[7, 5, 0] = 1e-20
    text = f"g (float{list(x.shape)} x) => (y) {{ y = Conv(x, w) }}"
    model = parse(text, initializers={"w": w})
    assert "winograd" in compiled_text(model)
    for step in range(4):
        place = tuple(min(step, size - taps) for size, taps in zip(image, kernel, strict=True))
        window = tuple(slice(at, at + taps) for at, taps in zip(place, kernel, strict=True))
        spiked = x.copy()
        spiked[0, 5][place] = 1e12
        expected = np.sum(x[(0, ..., *window)].astype("f8") * w[7])
        assert run(model, [spiked])[0][0, 7][place] == pytest.approx(expected, abs=1e-4)


def test_many_outliers_under_one_zero_weight_stay_out():
    w, x = random(16, 16, 3, 3) / 8, random(1, 16, 32, 32)
    w[7, 5, 1, 1] = 0
    x[0, 5, ::2, ::2] = 1e12
    (y,) = run(conv_model(w), [x])
    np.testing.assert_allclose(y[0, 7, ::2, ::2], convolved(x, w)[0, 7, ::2, ::2], atol=1e-4)


@pytest.mark.parametrize("is_designed", [False, True])
def test_each_group_must_suit_winograd(is_designed):
    w, x = random(96, 32, 3, 3) / 8, random(1, 96, 32, 32)
    if is_designed:
        w[70] = abs(w[70])
    text = "g (float[1,96,32,32] x) => (y) { y = Conv<pads=[1,1,1,1], group=3>(x, w) }"
    model = parse(text, initializers={"w": w})
    assert ("winograd" in compiled_text(model)) != is_designed
    groups = map(convolved, np.split(x, 3, axis=1), np.split(w, 3))
    np.testing.assert_allclose(run(model, [x])[0], np.hstack([*groups]), atol=1e-4)


def designed_filters():
    w = random(16, 16, 3, 3)
    masked, halved, pruned = w.copy(), w.copy(), w.copy()
    pruned[:, 5, 0, 0] = 0
    masked[:, :, 2, 2] = 0
    halved[:8, 8:] = 0
    return {"faint": np.where(halved == 0, w * 1e-7, w)} | {
        "one sign": abs(w),
        "masked": masked,
        "pruned": pruned,
        "blocks": halved,
        "eighths": np.round(w * 8) / 8,
    }


@pytest.mark.parametrize("kind", designed_filters())
def test_designed_filters_stay_direct(kind):
    assert "winograd" not in compiled_text(conv_model(designed_filters()[kind]))


def test_eighths_of_bytes_add_up_exactly():
    w = designed_filters()["eighths"]
    x = np.random.default_rng(0).integers(0, 256, (1, 16, 32, 32)).astype(F)
    assert np.array_equal(run(conv_model(w), [x])[0], convolved(x, w))


# Each sums the 41 inputs, into `s`.
SUMS = {
    "Conv": ("s = Conv(x, w)", (2, 41, 1)),
    "ConvTranspose": ("s = ConvTranspose(x, w)", (41, 2, 1)),
    "MatMul": ("r = Flatten(x) s = MatMul(r, w)", (41, 2)),
    "Gemm": ("r = Flatten(x) s = Gemm<transB=1>(r, w)", (2, 41)),
    "ConvInteger": (
        "q = Cast<to=2>(x) v = Cast<to=2>(w) i = ConvInteger(q, v) s = Cast<to=1>(i)",
        (2, 41, 1),
    ),
    "MatMulInteger": (
        """r = Flatten(x) q = Cast<to=2>(r) i = MatMulInteger(q, levels) f = Cast<to=1>(i)
        one = Constant<value_float=1.0>() s = Mul(f, one)""",
        (41, 2),
    ),
}
STEPS = {
    "mean": [("Div", 41)],
    "share": [("Mul", 3), ("Div", 123)],
    "centred": [("Sub", 4100), ("Div", 0.3)],
    "centred and scaled": [("Add", -4100), ("Mul", 0.1)],
    "two offsets": [("Add", 0.1), ("Sub", 4100)],
}
ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def with_steps(head, steps, shape, initializers):
    names = ["s", *(f"t{i}" for i in range(len(steps) - 1)), "y"]
    tail = " ".join(f"{names[i + 1]} = {op}({names[i]}, c{i})" for i, (op, _) in enumerate(steps))
    constants = {f"c{i}": F(value) for i, (_, value) in enumerate(steps)}
    text = f"g (float[{shape}] x) => (float[] y) {{ {head} {tail} }}"
    return parse(text, initializers=initializers | constants)


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("product", SUMS)
def test_arithmetic_on_exact_sums_keeps_the_models_order(product, steps):
    head, shape = SUMS[product]
    weights = {"w": np.ones(shape, F), "levels": np.ones(shape, np.int8)}
    x = np.repeat(np.arange(256, dtype=F), 41).reshape(256, 41, 1)
    expected = x.sum(1)
    for op, value in STEPS[steps]:
        expected = ARITHMETIC[op](expected, F(value))
    (y,) = run(with_steps(head, STEPS[steps], "256,41,1", weights), [x])
    np.testing.assert_array_equal(y.reshape(256, 2), expected.repeat(2, 1))


@pytest.mark.parametrize("product", ["Conv", "MatMul"])
def test_adding_and_subtracting_a_large_number_still_rounds(product):
    head, shape = SUMS[product]
    steps = [("Add", 12582912), ("Sub", 12582912)]
    (y,) = run(with_steps(head, steps, "9,41,1", {"w": random(*shape)}), [random(9, 41, 1)])
    assert np.array_equal(y, np.round(y))


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = Gemm<alpha=0.01>(x, w)", F(0.01) * F(50 * 255)),
        ("n = Constant<value_float=255.0>() d = Div(x, n) y = MatMul(d, w)", 50),
    ],
)
def test_a_factor_stays_out_of_counting_weights(nodes, expected):
    text = f"g (float[1,100] x) => (float[] y) {{ {nodes} }}"
    x = np.tile(F([0, 255]), (1, 50))
    assert (run(parse(text, initializers={"w": np.ones((100, 2), F)}), [x])[0] == expected).all()


def test_batch_normalization_of_a_picked_value_subtracts_first():
    text = """g (float[1,1,3] x) => (float[] y) {
        c = Conv(x, one) y = BatchNormalization<epsilon=0.0>(c, scale, zero, mean, variance) }"""
    values = {"scale": 1, "zero": 0, "mean": 101325, "variance": 0.09}
    weights = {"one": np.ones((1, 1, 1), F)} | {name: F([v]) for name, v in values.items()}
    x = F([[[101324.75, 101325, 101326.25]]])
    np.testing.assert_allclose(
        run(parse(text, initializers=weights), [x])[0], (x - 101325) / 0.3, rtol=1e-6
    )


def test_an_integer_sum_on_a_tie_rounds_to_even():
    head, shape = SUMS["ConvInteger"]
    text = f"g (float[256,41,1] x) => (uint8[] y) {{ {head} y = QuantizeLinear(s, step) }}"
    x = np.repeat(np.arange(256, dtype=F), 41).reshape(256, 41, 1)
    (y,) = run(parse(text, initializers={"w": np.ones(shape, F), "step": F(82)}), [x])
    np.testing.assert_array_equal(y[:, 0, 0], np.round(np.arange(256) / 2))


@pytest.mark.parametrize("size", [3, 7, 41])
@pytest.mark.parametrize("pool", ["AveragePool<kernel_shape=[{0},{0}]>", "GlobalAveragePool"])
@pytest.mark.parametrize("head", ["c = Identity(x)", "c = Conv(x, one)"])
def test_the_average_of_equal_bytes_is_that_byte(head, pool, size):
    text = (
        f"g (float[256,1,{size},{size}] x) => (float[] y) {{ {head} y = {pool.format(size)}(c) }}"
    )
    x = np.arange(256, dtype=F).reshape(256, 1, 1, 1) * np.ones((size, size), F)
    (y,) = run(parse(text, initializers={"one": np.ones((4, 1, 1, 1), F)}), [x])
    assert (y == x[..., :1, :1]).all()


def test_a_faint_tap_lets_no_large_value_through():
    w, x = random(32, 32, 3, 3) * F(1e-7), random(1, 32, 32, 32)
    w[..., 1, 1] = random(32, 32)
    x[..., ::3, ::3] = -1e7
    (y,) = run(conv_model(w), [x])
    np.testing.assert_allclose(y[..., 1::3, :], convolved(x, w)[..., 1::3, :], atol=1e-4)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("scale", [1, 0])
def test_terms_that_cancel_leave_the_bias(op, scale):
    sobel = F([[[[1, 0, -1], [2, 0, -2], [1, 0, -1]]]]) * scale
    text = f"g (float[1,1,9,9] x) => (float[] y) {{ y = {op}(x, w, b) }}"
    model = parse(text, initializers={"w": sobel, "b": F([1e-6])})
    (y,) = run(model, [np.full((1, 1, 9, 9), 200, F)])
    assert (y[..., 2:-2, 2:-2] == F(1e-6)).all()


@pytest.mark.parametrize("product", ["Conv", "MatMul"])
def test_a_picked_weight_gives_its_exact_quotient(product):
    w = random(41, 64)
    w[0] = 41 * np.arange(64)
    x = np.eye(1, 41, dtype=F)[..., None]
    weights = {"w": w if product == "MatMul" else w.T[..., None]}
    (y,) = run(with_steps(SUMS[product][0], [("Div", 41)], "1,41,1", weights), [x])
    np.testing.assert_array_equal(y.ravel(), np.arange(64))


def test_an_epsilon_among_other_biases_is_kept():
    text = "g (float[1,64] x) => (float[] y) { p = MatMul(x, w) y = Add(p, b) }"
    b = F([1, 1, 1, 1e-42])
    (y,) = run(parse(text, initializers={"w": random(64, 4), "b": b}), [np.zeros((1, 64), F)])
    np.testing.assert_array_equal(y[0], b)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_taps_in_the_padding_still_multiply_zeros(threads):
    text = """g (float[1,64,5,17] x) => (float[] y) { y = Conv<pads=[6,1,6,1]>(x, w, b) }"""
    w, x = random(64, 64, 3, 3), random(1, 64, 5, 17)
    w[40, 9, 0, 0] = np.inf
    model = parse(text, initializers={"w": w, "b": np.full(64, -0.0, F)})
    (y,) = run(model, [x], threads=threads)
    assert np.isnan(y[0, 40, :6]).all()
    padding_alone = np.delete(y[0, :, :4], 40, axis=0)
    assert not padding_alone.view(np.uint32).any()


def test_bfloat16_rounding_stays_inside_a_window_of_five():
    text = "g (float[1,64,32,32] x) => (float[] y) { y = Conv<pads=[2,2,2,2]>(x, w) }"
    model, x = parse(text, initializers={"w": random(64, 64, 5, 5) / 40}), random(1, 64, 32, 32)
    (before,) = run(model, [x], precision="bf16")
    x[..., 15] *= 8
    (after,) = run(model, [x], precision="bf16")
    np.testing.assert_allclose(after[..., :13], before[..., :13], atol=1e-4)


@pytest.mark.parametrize("is_constant", [False, True])
def test_an_infinite_weight_of_a_transposed_convolution_reaches_only_its_outputs(is_constant):
    w, x = F([[[[1, 1], [1, np.inf]]]]), np.ones((1, 1, 2, 2), F)
    inputs = "float[1,1,2,2] x" + ("" if is_constant else ", float[1,1,2,2] w")
    text = f"g ({inputs}) => (float[] y) {{ y = ConvTranspose(x, w) }}"
    model = parse(text, initializers={"w": w} if is_constant else {})
    (y,) = run(model, [x] if is_constant else [x, w])
    np.testing.assert_array_equal(y[0, 0], [[1, 2, 1], [2, np.inf, np.inf], [1, np.inf, np.inf]])


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("group_channels", [1, 4, 32])
def test_an_infinite_weight_makes_nan_of_the_padding(group_channels, is_constant):
    w, x = np.ones((32, group_channels, 3, 3), F), np.ones((1, 32, 3, 3), F)
    w[5, 0, 0, 0] = np.inf
    inputs = "float[1,32,3,3] x" + ("" if is_constant else f", float[32,{group_channels},3,3] w")
    conv = f"Conv<pads = [1,1,1,1], group = {32 // group_channels}>(x, w)"
    text = f"g ({inputs}) => (float[] y) {{ y = {conv} }}"
    model = parse(text, initializers={"w": w} if is_constant else {})
    (y,) = run(model, [x] if is_constant else [x, w])
    expected = np.tile(np.outer([2, 3, 2], [2, 3, 2]).astype(F) * group_channels, (32, 1, 1))
    expected[5] = [[np.nan] * 3, [np.nan, np.inf, np.inf], [np.nan, np.inf, np.inf]]
    np.testing.assert_array_equal(y[0], expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_zeros_and_a_negative_zero_add_up_to_zero(threads):
    text = """g (float[1,8,9,30] x) => (float[] y) {
        y = ConvTranspose<strides=[2,2], pads=[1,0,0,1]>(x, w, b) }"""
    model = parse(text, initializers={"w": random(8, 64, 3, 3), "b": np.full(64, -0.0, F)})
    (y,) = run(model, [np.zeros((1, 8, 9, 30), F)], threads=threads)
    assert not y.view(np.uint32).any()
