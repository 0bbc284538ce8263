"""Gathers, scatters and selections, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import openatc
from onnx_helpers import check, check_node, node_model, random, run_node

MIN = -(2**63)


def values(*shape, dtype=np.float32, seed=0):
    numbers = np.random.default_rng(seed).integers(0, 4, shape)
    return numbers.astype(str).astype(object) if dtype is object else numbers.astype(dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64, object])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_gathers(dtype, index_type):
    x = values(3, 4, 5, dtype=dtype)
    indices = np.array([[-3, 2], [0, -1]], index_type)
    for axis in (0, 1, -1):
        check_node("Gather", [x, indices], [np.take(x, indices, axis)], axis=axis)
    check_node("Gather", [x, index_type(-1)], [x[-1]])
    check_node("Gather", [x, indices[:0]], [x[indices[:0]]])
    along = values(2, 7, 3, dtype=index_type) - 2
    expected = np.take_along_axis(x[:2, :, :3], along, 1)
    check_node("GatherElements", [x, along], [expected], axis=1)
    check_node("GatherND", [x, indices], [x[indices[:, 0], indices[:, 1]]])


@pytest.mark.threaded
def test_gather_on_two_threads():
    x, indices = random(7, 500, 9), np.random.default_rng(0).integers(-500, 500, 3001)
    check(*node_model("Gather", [x, indices], axis=1), [x[:, indices]], threads=2)


def test_gather_nd_with_batch_axes():
    x, indices = random(2, 3, 4, 5), values(2, 3, 6, 1, dtype=np.int64) - 3
    check_node("GatherND", [x, indices], [np.take_along_axis(x, indices, 2)], batch_dims=2)


REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(
    "dtype", [np.bool_, np.int8, np.uint64, ml_dtypes.bfloat16, np.float32, np.float64]
)
def test_scatters_reduce_repeated_indices(reduction, dtype):
    x, updates = values(3, 2, dtype=dtype), values(4, 2, dtype=dtype, seed=1)
    rows = np.array([[2], [0], [-1], [2]])
    expected = x.copy()
    REDUCTIONS[reduction].at(expected, rows[:, 0], updates)
    check_node("ScatterND", [x, rows, updates], [expected], reduction=reduction)
    check_node("ScatterElements", [x, rows.repeat(2, 1), updates], [expected], reduction=reduction)


def test_scatter_edge_cases():
    x, first = np.complex64([1 + 2j, 3]), np.array([[0]])
    check_node("ScatterND", [x, first, x[:1]], [np.complex64([-3 + 4j, 3])], reduction="mul")
    check_node("ScatterND", [x, first[:0], x[:0]], [x])
    texts = np.array(["a", "b"], object)
    check_node("ScatterND", [texts, first, texts[1:]], [np.array(["b", "b"], object)])
    nan = np.float32([np.nan])
    check_node("ScatterND", [np.float32([1]), first, nan], [nan], reduction="max")


def test_one_hot_ignores_indices_out_of_range():
    indices, off_on = np.float32([-4, -3, 1.9, 3]), np.array(["off", "on"], object)
    expected = off_on[np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]])]
    check_node("OneHot", [indices, np.int32(3), off_on], [expected])
    check_node("OneHot", [indices, np.int32(3), off_on], [expected.T], axis=0)


def test_selections():
    x = np.float32([[0, -0.0, np.nan], [2, 0, -1]])
    check_node("NonZero", [x], [np.array(np.nonzero(x))])
    check_node("NonZero", [np.zeros((2, 0), bool)], [np.zeros((2, 0), np.int64)])
    check_node("NonZero", [np.float32(1)], [np.zeros((0, 1), np.int64)])
    check_node("NonZero", [np.complex64([0, 1j])], [np.array([[1]])])
    check_node("Compress", [x, np.array([False, True])], [x[:, 1:2]], axis=-1)
    check_node("Compress", [x, np.array([False])], [np.float32([])])


@pytest.mark.parametrize(
    ("x", "axis"),
    [
        (np.float32([np.nan, 1, -np.inf, 0, np.nan, -2, 1]), None),
        (np.uint64([2**64 - 1, 3, 2**63, 2**64 - 2, 3]), None),
        (np.array(["b", "", "ab", "b"], object), None),
        (np.complex64([1 + 1j, 1, 1j, 1]), None),
        (np.float32([]), None),
        (values(2, 40, 2, dtype=np.int8) // 2 - 1, 1),
    ],
)
def test_unique(x, axis):
    expected = list(np.unique(x, True, True, True, axis))
    check_node("Unique", [x], expected, outputs=4, **({} if axis is None else {"axis": axis}))


@pytest.mark.parametrize("index", [3, -4, MIN, -MIN - 1])
@pytest.mark.parametrize(
    "op", ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"]
)
def test_an_index_out_of_range_is_an_error(op, index):
    indices = np.array([[index]] if op.endswith("ND") else [index])
    updates = [random(1)] if op.startswith("Scatter") else []
    with pytest.raises(openatc.Error, match=rf"index {index} is out of range \[-3, 2\]"):
        run_node(op, [random(3), indices, *updates])


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Gather", [random(0), np.array([0])], "index 0 is out of range"),
        ("GatherElements", [random(2, 2), np.zeros((1, 3), int)], "reach past the data"),
        ("GatherND", [random(2), np.zeros((1, 2), int)], "more coordinates"),
        ("ScatterND", [random(2, 2), np.zeros((1, 1), int), random(1, 3)], r"shape \[1,2\]"),
        ("Compress", [random(1), np.array([False, True])], "index 1, which is out of range"),
        ("TensorScatter", [random(1, 4, 2), random(1, 2, 2), np.array([3])], r"3 .* \[0, 2\]"),
    ],
)
def test_inputs_that_do_not_fit_are_errors(op, inputs, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, inputs, opset=24, free_dims=True)
