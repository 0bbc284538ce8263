"""Results that a float holds, although a step of the plain formula overflows or rounds away."""

import numpy as np
import pytest

from onnx_helpers import check_node, random, run_node, run_reference

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = [np.float32, np.float64]
RELATIVE = {"rtol": 1e-5, "atol": 0, "opset": 29}


@pytest.mark.parametrize("dtype", [np.float16, *FLOATS])
@pytest.mark.parametrize(("op", "function"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_functions_near_zero(op, function, dtype):
    x = np.array([1e-7, -1e-20, -0.0, -1, -2, 0.5, 800, np.inf, -np.inf, np.nan]).astype(dtype)
    (y,) = check_node(op, [x], [function(x.astype(np.float64)).astype(dtype)], **RELATIVE)
    assert np.signbit(y[2])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["Elu", "Selu", "Celu", "Softplus", "Mish"])
def test_activations_keep_small_results(op, dtype):
    x = np.array([-1e-20, -1e-8, -1e-4, -0.1, -20, -60, 100], dtype)
    check_node(op, [x], run_reference, **RELATIVE)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, 1])
def test_the_logarithm_of_a_probability_near_one(axis, dtype):
    x = random(7, 37, dtype=dtype) - 40
    x[:, 5] = x[1, 36] = 0
    x[2, 0], x[4, 2], x[5] = -np.inf, np.nan, -np.inf
    check_node("LogSoftmax", [x if axis else x.T.copy()], run_reference, axis=axis, **RELATIVE)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, -1])
def test_running_log_sum_exp(axis, dtype):
    x = random(6, 300, dtype=dtype) * 500
    x[0, :3], x[1, 4:6], x[2, 7:9] = -np.inf, np.inf, [np.nan, np.inf]
    expected = np.logaddexp.accumulate(x.astype(np.float64), axis).astype(dtype)
    check_node("LogCumSumExp", [x], [expected], axis=axis, **RELATIVE)


def with_extreme_units(x, dtype):
    """Scales three samples to be huge, ordinary and tiny."""
    info = np.finfo(dtype)
    units = np.array([2.0 ** (info.maxexp - 8), 1, 2.0 ** (info.minexp + 8)])
    units = units.reshape(3, *[1] * (x.ndim - 1))
    return (x * units).astype(dtype), units


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axes", [(1,), (3,), (1, 3), (2, 3)])
def test_norms_of_huge_and_tiny_values(axes, dtype):
    plain = random(3, 4, 2, 5).astype(np.float64)
    x, units = with_extreme_units(plain, dtype)
    norms = np.sqrt((plain**2).sum(axes, keepdims=True))
    check_node("ReduceL2", [x, np.int64(axes)], [(norms * units).astype(dtype)], **RELATIVE)
    if len(axes) == 1:
        expected = (plain / norms).astype(dtype)
        check_node("LpNormalization", [x], [expected], axis=axes[0], **RELATIVE)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [1, 2, 3, 40])
def test_a_global_norm_of_huge_and_tiny_values(p, dtype):
    plain = random(3, 2, 5).astype(np.float64)
    plain[:, 0] = 0
    x, units = with_extreme_units(plain, dtype)
    expected = np.linalg.norm(plain, p, axis=2, keepdims=True) * units
    check_node("GlobalLpPool", [x], [expected.astype(dtype)], p=p, **RELATIVE)


def test_a_whole_norm_is_exact():
    x = np.float32([[5, 12], [0, 0], [np.inf, 1], [np.nan, 1]])
    expected = np.float32([[13], [0], [np.inf], [np.nan]])
    check_node("ReduceL2", [x, np.int64([1])], [expected], rtol=0, atol=0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_mean_whose_sum_overflows(dtype):
    big = np.finfo(dtype).max
    x = np.array([[big, big, big], [big, big, -np.inf], [1, 2, 3], [np.inf, 0, -np.inf]], dtype)
    expected = np.array([[big], [-np.inf], [2], [np.nan]], dtype)
    check_node("ReduceMean", [x, np.int64([1])], [expected], **RELATIVE)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64, np.float16, *FLOATS])
def test_scattered_means(dtype):
    info = (np.iinfo if np.issubdtype(dtype, np.integer) else np.finfo)(dtype)
    data = np.array([[info.max, 1], [info.min, 2], [5, 6]], dtype)
    updates = np.array([[info.max, 4], [3, 9], [info.max, 2]], dtype)
    rows = np.int32([[0], [-2], [0]])
    options = {"reduction": "mean", "opset": 29, "rtol": 0, "atol": 0}
    expected = check_node("ScatterND", [data, rows, updates], run_reference, **options)
    check_node("ScatterElements", [data, rows.repeat(2, 1), updates], expected, **options)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_signed_shifts(direction, dtype):
    info = np.iinfo(dtype)
    x = np.array([[info.min], [-5], [0], [5], [info.max]], dtype)
    by = np.array([info.min, -1, 0, 1, info.bits - 1, info.bits, info.max], dtype)
    check_node("BitShift", [x, by], run_reference, direction=direction, opset=28)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_floored_remainder_has_the_sign_of_the_divisor(dtype):
    values = np.array([0.0, -0.0, 4, -4, 2, -2.5, np.inf, -np.inf, np.nan], dtype)
    expected = np.mod(values[:, None], values)
    (y,) = run_node("Mod", [values[:, None], values], opset=28)
    np.testing.assert_array_equal(y, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(y[numbers]), np.signbit(expected[numbers]))
