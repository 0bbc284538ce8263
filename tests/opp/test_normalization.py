import numpy as np
import pytest

import openatc
from onnx_helpers import check, check_node, parse, random, run_node

FLOATS = [np.float16, np.float32, np.float64]


def check_exactly(op, inputs, expected, **options):
    """Against values in double, within a few roundings of the first input's type."""
    dtype = inputs[0].dtype
    tolerance = 2 * np.finfo(dtype).eps if dtype == np.float16 else 32 * np.finfo(dtype).eps
    expected = [value.astype(dtype) for value in expected]
    check_node(op, inputs, expected, rtol=tolerance, atol=tolerance, free_dims=True, **options)


def standardized(x, axes, epsilon=0.25):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}, {"axis": 2}])
def test_softmax_flattens_before_opset_13(op, opset, axis):
    check_node(op, [random(2, 3, 5)], opset=opset, free_dims=True, **axis)


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_types(dtype):
    x = random(3, 4, 2, dtype=dtype)
    expected = np.exp(x.astype(np.float64))
    expected /= expected.sum(1, keepdims=True)
    check_exactly("Softmax", [x], [expected], axis=1)
    check_exactly("LogSoftmax", [x], [np.log(expected)], axis=1)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("parameters", [(3, 5), (5,), (3, 1), (), (2, 1, 5)])
def test_layer_and_rms_norm_broadcast_their_parameters(dtype, parameters):
    x = random(2, 3, 5, dtype=dtype)
    scale, bias = (random(*parameters, dtype=dtype, seed=seed) for seed in (1, 2))
    expected = standardized(x, (1, 2)) * scale + bias
    check_exactly("LayerNormalization", [x, scale, bias], [expected], axis=1, epsilon=0.25)
    expected = x / np.sqrt((x.astype(np.float64) ** 2).mean((1, 2), keepdims=True) + 0.25) * scale
    check_exactly("RMSNormalization", [x, scale], [expected], axis=-2, epsilon=0.25, opset=23)


def test_layer_norm_statistics_of_half_floats_are_float32():
    x = random(2, 5, dtype=np.float16)
    _, mean, inverse = run_node("LayerNormalization", [x, x[0]], outputs=3, epsilon=0.25)
    assert mean.dtype == inverse.dtype == np.float32
    wide = x.astype(np.float64)
    np.testing.assert_allclose(mean, wide.mean(1, keepdims=True), rtol=1e-6)
    np.testing.assert_allclose(inverse, (wide.var(1, keepdims=True) + 0.25) ** -0.5, rtol=1e-6)


def test_a_decomposed_layer_norm_stays_accurate_far_from_zero():
    model = parse("""g (float[N, 384] x) => (float[N, 384] y)
        <int64[1] last = {-1}, float two = {2}, float epsilon = {0.25}> {
        mean = ReduceMean(x, last)
        centered = Sub(x, mean)
        square = Pow(centered, two)
        variance = ReduceMean(square, last)
        sum = Add(variance, epsilon)
        root = Sqrt(sum)
        y = Div(centered, root)
    }""")
    x = random(5, 384) + 10_000
    check(model, {"x": x}, [standardized(x, 1).astype(np.float32)], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_channel_norms(dtype):
    x = random(2, 6, 5, dtype=dtype)
    scale, bias, mean, variance = abs(random(4, 6, dtype=dtype))
    wide = [value.astype(np.float64) for value in (x, mean, variance)]

    def affine(unit):
        return unit.reshape(x.shape) * scale[:, None] + bias[:, None]

    inputs = [x, scale, bias]
    check_exactly("InstanceNormalization", inputs, [affine(standardized(x, 2))], epsilon=0.25)
    expected = affine(standardized(x.reshape(2, 3, -1), 2))
    check_exactly("GroupNormalization", inputs, [expected], epsilon=0.25, num_groups=3)

    inputs += [mean, variance]
    expected = affine((wide[0] - wide[1][:, None]) / np.sqrt(wide[2][:, None] + 0.25))
    check_exactly("BatchNormalization", inputs, [expected], epsilon=0.25)
    trained = [
        affine(standardized(x, (0, 2))),
        0.75 * wide[1] + 0.25 * wide[0].mean((0, 2)),
        0.75 * wide[2] + 0.25 * wide[0].var((0, 2)),
    ]
    options = {"epsilon": 0.25, "momentum": 0.75, "outputs": 3}
    check_exactly("BatchNormalization", inputs, trained, training_mode=1, **options)
    check_exactly("BatchNormalization", inputs, trained, opset=9, **options)


def test_batch_norm_with_wider_parameters():
    x = random(3, 2, dtype=np.float16)
    scale, bias, mean, variance = abs(random(4, 2))
    expected = (x - mean.astype(np.float64)) / np.sqrt(variance + 0.25) * scale + bias
    check_exactly("BatchNormalization", [x, scale, bias, mean, variance], [expected], epsilon=0.25)


def test_old_forms_of_the_parameters():
    x = random(2, 4, 3)
    check_node("BatchNormalization", [x, *abs(random(4, 4, 3))], opset=7, spatial=0)
    scale, bias = random(2, 2)
    expected = standardized(x.reshape(2, 2, -1), 2) * scale[:, None] + bias[:, None]
    options = {"opset": 18, "num_groups": 2, "epsilon": 0.25}
    check_exactly("GroupNormalization", [x, scale, bias], [expected.reshape(x.shape)], **options)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1, 2, 5, 99])
def test_lrn(dtype, size):
    x = random(2, 6, 11, dtype=dtype)
    squares = x.astype(np.float64) ** 2
    sums = [squares[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1].sum(1) for c in range(6)]
    expected = x / (2 + 0.5 / size * np.stack(sums, 1)) ** 0.75
    check_exactly("LRN", [x], [expected], size=size, alpha=0.5, bias=2.0)


def test_vector_norms():
    x = np.array([[3, -4], [0, 0]], np.float16) * 100
    check_exactly("LpNormalization", [x], [x.astype(np.float64) / 500])
    check_exactly("LpNormalization", [x], [x.astype(np.float64) / 700], p=1, axis=1)
    x = random(2, 3, 4)
    check_exactly("MeanVarianceNormalization", [x], [standardized(x, (0, 2), 0)], axes=[0, -1])


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("Softmax", [(2, 3)], {"axis": 2}, "axis"),
        ("LayerNormalization", [(2, 3), (2,)], {}, "does not broadcast"),
        ("InstanceNormalization", [(2, 3, 4), (3,), (4,)], {}, "each channel"),
        ("GroupNormalization", [(2, 3), (3,), (3,)], {"num_groups": 2}, "equal groups"),
        ("BatchNormalization", [(2, 3), *[(3,)] * 4], {"outputs": 3}, "only training"),
        ("LRN", [(2, 3, 4)], {"size": 0}, "not positive"),
        ("LpNormalization", [(2, 3)], {"p": 3}, "1 or 2"),
    ],
)
def test_refusals(op, shapes, attributes, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, [random(*shape) for shape in shapes], **attributes)


def test_an_infinite_scale_of_a_group_gives_infinities():
    x = random(3, 2, 5, 7)
    signs = np.sign(x - x.mean((1, 2, 3), keepdims=True))
    inputs = [x, np.float32([np.inf, np.inf]), np.float32([1, 2])]
    check_node("GroupNormalization", inputs, [signs * np.inf], num_groups=1)
