"""Reductions, running totals, ranking and the losses, against NumPy."""

import itertools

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
    random,
    run_node,
    run_reference,
)

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, **how: np.sum(abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
}


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_set_of_axes_given_at_run_time(op, dtype):
    x = 1 + random(2, 3, 1, 4, 3, dtype=dtype) / 8
    for count, keepdims in itertools.product(range(1, 6), [0, 1]):
        model = load(node_model(op, [x, np.arange(count)], keepdims=keepdims)[0])
        for axes in itertools.combinations(range(-5, 0), count):
            expected = REDUCTIONS[op](x, axis=axes, keepdims=bool(keepdims))
            assert_close(model.run([x, np.array(axes)]), [expected])


@pytest.mark.parametrize("op", REDUCTIONS)
def test_other_types_and_old_opsets(op):
    x = np.random.default_rng(0).integers(1, 4, (3, 5, 300))
    expected = REDUCTIONS[op](x.astype(np.float64), axis=1)
    for dtype in [np.int32, np.int64, np.uint32, np.uint64, np.float16]:
        inputs = [x.astype(dtype)]
        check_node(op, inputs, [expected.astype(dtype)], rtol=1e-3, opset=11, axes=[1], keepdims=0)


@pytest.mark.parametrize("op", REDUCTIONS)
def test_no_axes(op):
    x = 1 + abs(random(2, 3))
    check_node(op, [x], [REDUCTIONS[op](x, axis=None, keepdims=True)])
    check_node(op, [x, np.int64([])], [REDUCTIONS[op](x, axis=())], noop_with_empty_axes=1)
    check_node(op, [x[0, 0]], [REDUCTIONS[op](x[0, 0])])


@pytest.mark.parametrize(
    ("op", "value"),
    [
        ("ReduceSum", np.float32(0)),
        ("ReduceMean", np.float64("nan")),
        ("ReduceProd", np.int64(1)),
        ("ReduceMax", np.float64("-inf")),
        ("ReduceMax", np.int8(-128)),
        ("ReduceMin", np.uint32(2**32 - 1)),
        ("ReduceMin", np.True_),
        ("ReduceMax", np.False_),
        ("ReduceLogSumExp", np.float32("-inf")),
    ],
)
def test_empty_sets(op, value):
    x = np.zeros((2, 3, 0), value.dtype)
    check_node(op, [x, Const([0, 2])], [np.full(3, value)], keepdims=0, free_dims=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_values(dtype):
    inf, nan = np.inf, np.nan
    x = np.array([[1000, 1000], [-1000, -inf], [inf, 1], [-inf, -inf], [nan, 1], [1, nan]], dtype)
    expected = np.array([1000 + np.log(2), -1000, inf, -inf, nan, nan], dtype)
    check_node("ReduceLogSumExp", [x, Const([1])], [expected], rtol=1e-6, keepdims=0)
    check_node("ReduceMax", [x, Const([1])], [x.max(1)], keepdims=0)
    check_node("ReduceMin", [x, Const([1])], [x.min(1)], keepdims=0)


def test_long_sums_do_not_drift():
    x = np.full((300_000, 2), 0.1, np.float32)
    exact = x.astype(np.float64)
    check_node("ReduceSum", [x, Const([0])], [np.float32([exact.sum(0)])], rtol=1e-6)
    check_node("CumSum", [x, Const(0)], [np.float32(exact.cumsum(0))], rtol=1e-6)
    check_node("ReduceMean", [np.int32([2**31 - 1] * 3)], [np.int32([2**31 - 1])])
    check_node("ReduceL2", [np.float16([300, 400])], [np.float16([500])])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint64])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_arg_extremes_break_ties(dtype, axis):
    x = np.random.default_rng(0).integers(-3, 3, (4, 9, 300)).astype(dtype)
    if x.dtype.kind == "f":
        x[x == 0] = np.nan
    for op, find in [("ArgMax", np.argmax), ("ArgMin", np.argmin)]:
        check_node(op, [x], [find(x, axis, keepdims=True)], axis=axis)
        last = x.shape[axis] - 1 - find(np.flip(x, axis), axis)
        check_node(op, [x], [last], axis=axis, keepdims=0, select_last_index=1)


@pytest.mark.parametrize(
    ("op", "total", "first"), [("CumSum", np.cumsum, 0), ("CumProd", np.cumprod, 1)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_running_totals(op, total, first, dtype):
    x = (3 * random(2, 40 if dtype == np.int32 else 4, 300)).astype(dtype)
    check_node(op, [x, np.int32(1)], [total(x, 1, dtype)], opset=26)
    shifted = np.concatenate([np.full_like(x[:, :1], first), x[:, :0:-1]], 1)
    expected = total(shifted, 1, dtype)[:, ::-1]
    check_node(op, [x, np.int64(-2)], [expected], opset=26, exclusive=1, reverse=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_a_stable_sort(dtype, largest):
    x = np.random.default_rng(0).integers(-60, 60, (3, 2000, 4)).astype(dtype)
    order = np.argsort(x.astype(np.float64) * (-1 if largest else 1), axis=1, kind="stable")
    model = load(node_model("TopK", [x, np.array([1])], outputs=2, axis=1, largest=largest)[0], 3)
    for k in [0, 1, 7, 300, 2000]:
        indices = order[:, :k]
        assert_close(model.run([x, np.array([k])]), [np.take_along_axis(x, indices, 1), indices])


def test_top_k_puts_nan_on_top_and_ties_the_zeros():
    x = np.float32([-0.0, np.nan, -np.inf, 0, np.inf])
    order = np.int64([1, 4, 0, 3, 2])
    check_node("TopK", [x], [x[order], order], outputs=2, opset=1, k=5)


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses_with_free_dims(op, reduction):
    targets = np.int32([[0, -100], [2, 1], [-100, 3]])
    inputs = [random(3, 4, 2), targets, abs(random(4))]
    options = {"reduction": reduction, "ignore_index": -100, "free_dims": True}
    check(*node_model(op, inputs, **options), run_reference)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("ReduceSum", [random(2, 3), np.array([2])], {}, "axis 2"),
        ("ReduceMean", [np.zeros(0, np.int64)], {}, "mean of no integers"),
        ("ArgMax", [random(2, 0)], {"axis": 1, "free_dims": True}, "no element"),
        ("TopK", [random(3), np.array([4])], {"outputs": 2}, "cannot take 4"),
        ("TopK", [random(3), np.array([-1])], {"outputs": 2}, "cannot take -1"),
        ("TopK", [random(3), np.array([1, 1])], {"outputs": 2}, "one number"),
        ("CumSum", [random(3), np.array(1)], {}, "axis 1"),
        ("CumSum", [random(3), np.int64([])], {}, "one number"),
        ("NegativeLogLikelihoodLoss", [random(1, 3), np.array([3])], {}, "3"),
    ],
)
def test_errors(op, inputs, options, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, inputs, **options)
