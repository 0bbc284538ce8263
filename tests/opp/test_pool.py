"""Pools in both layouts: with 1 channel they stay as they are, and with 17 go channels-last."""

import numpy as np
import pytest

import openatc
from tests.support.onnx_helpers import check_node, random, run_node

WINDOWS = [
    ((9,), {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1}),
    ((4,), {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1}),
    ((2, 2), {"kernel_shape": [1, 1], "strides": [2, 2], "ceil_mode": 1}),
    ((7, 8), {"kernel_shape": [2, 3], "dilations": [2, 2], "pads": [1, 0, 0, 2]}),
    ((7, 8), {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ((7, 8), {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ((12, 11), {"kernel_shape": [10, 9], "auto_pad": "VALID"}),
    ((4, 5, 6), {"kernel_shape": [2, 3, 2], "strides": [1, 2, 3], "pads": [1, 1, 0, 0, 1, 1]}),
]
POOLS = [
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {"p": 3}),
]


@pytest.mark.parametrize(("sizes", "window"), WINDOWS)
@pytest.mark.parametrize(("op", "attributes"), POOLS)
def test_matches_onnxruntime(op, attributes, sizes, window):
    if attributes.get("count_include_pad") and "ceil_mode" in window:
        window = {**window, "ceil_mode": 0}  # The next test has those, from the specification.
    check_node(op, [random(2, 1, *sizes)], **window, **attributes)
    check_node(op, [random(2, 5, *sizes)], free_dims=True, **window, **attributes)
    check_node(op, [random(1, 17, *sizes)], **window, **attributes)


@pytest.mark.parametrize("channels", [1, 17])
def test_the_overhang_of_ceil_mode_is_not_counted(channels):
    x, y = (np.tile(np.float32(row), (1, channels, 1)) for row in ([1, 2, 3, 4], [1, 3, 2]))
    check_node("AveragePool", [x], [y], count_include_pad=1, **WINDOWS[1][1])


@pytest.mark.parametrize("channels", [1, 17])
def test_the_overhang_of_a_dilated_window_is_counted(channels):
    x, y = (np.tile(np.float32(row), (1, channels, 1)) for row in ([3, 0, 6, 0, 9, 0], [6, 5]))
    window = {"kernel_shape": [3], "strides": [2], "dilations": [2], "ceil_mode": 1}
    check_node("AveragePool", [x], [y], count_include_pad=1, **window)


@pytest.mark.parametrize("channels", [1, 17])
def test_nan_wins_a_maximum(channels):
    rows = ([np.nan, 1, 2, np.nan, -np.inf, -np.inf], [np.nan, np.nan, -np.inf])
    x, y = (np.tile(np.float32(row), (1, channels, 1)) for row in rows)
    check_node("MaxPool", [x], [y], kernel_shape=[2], strides=[2])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_windows_of_hundreds_of_pixels(op):
    check_node(op, [random(1, 2, 700)], kernel_shape=[300], strides=[70])
    check_node(op, [random(1, 2, 300, 20)], kernel_shape=[290, 2])


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
@pytest.mark.parametrize(("sizes", "window"), [WINDOWS[3], WINDOWS[7]])
def test_indices(sizes, window, dtype, storage_order):
    x = (3 * random(2, 3, *sizes)).astype(dtype)
    check_node("MaxPool", [x], outputs=2, storage_order=storage_order, **window)


@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 4, 3, 2, 5)])
def test_global_pools(shape):
    x = random(*shape)
    over = {"axis": tuple(range(2, x.ndim)), "keepdims": True}
    check_node("GlobalAveragePool", [x], [x.mean(**over)], free_dims=True)
    check_node("GlobalMaxPool", [x], [x.max(**over)])
    check_node("GlobalLpPool", [x], [np.cbrt((np.abs(x) ** 3).sum(**over))], p=3)


@pytest.mark.parametrize("shape", [(2, 3, 4, 6), (2, 3, 5, 8)])
def test_unpool_undoes_a_pool(shape):
    x = random(*shape)
    window = {"kernel_shape": [2, 3], "strides": [2, 3]}
    y, indices = run_node("MaxPool", [x], outputs=2, **window)
    expected = [np.where(np.isin(x, y), x, np.float32(0))]
    check_node("MaxUnpool", [y, indices, np.int64(shape)], expected, **window)
    if shape[2] % 2 == 0:
        check_node("MaxUnpool", [y, indices], expected, **window)


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ([[[[0, 3]]]], "index 3 is outside"),
        ([[[[-1, 0]]]], "index -1 is outside"),
        ([[[[0]]]], "differ in shape"),
        ([[[[0, 1]]], [1, 2]], "does not have the rank"),
    ],
)
def test_unpool_refusals(rest, message):
    with pytest.raises(openatc.Error, match=message):
        run_node("MaxUnpool", [random(1, 1, 2), *map(np.int64, rest)], kernel_shape=[2])
