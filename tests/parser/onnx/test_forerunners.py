"""Operators that ONNX has withdrawn, and ONNX Runtime's own plain ones, against ONNX Runtime."""

import numpy as np
import pytest

import openatc
from onnx_helpers import Const, check_node, random, run_node

X = random(2, 3, 5, 6)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Affine", {"alpha": 2.0, "beta": -1.0}),
        ("Crop", {"border": [1, 2, 0, 1]}),
        ("Crop", {"border": [2, 1, 0, 0], "scale": [2, 3]}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("MeanVarianceNormalization", {"across_channels": 0, "normalize_variance": 1}),
        ("MeanVarianceNormalization", {"across_channels": 1, "normalize_variance": 0}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
    ],
)
def test_withdrawn(op, attributes):
    check_node(op, [X], opset=8, free_dims=True, **attributes)


def test_dynamic_slice():
    check_node("DynamicSlice", [X, *np.int64([[1, -3], [9, -1], [1, 3]])], opset=9)


@pytest.mark.parametrize(
    "attributes", [{"border": [3, 0, 4, 0]}, {"border": [0, 4, 0, 0], "scale": [2, 2]}]
)
def test_a_crop_outside_the_image(attributes):
    with pytest.raises(openatc.InvalidError):
        run_node("Crop", [X], opset=8, free_dims=True, **attributes)


SHORTS = (random(2, 4, 4) * 3000).astype(np.int16)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("CDist", [random(4, 3), random(5, 3, seed=1)], {"metric": "sqeuclidean"}),
        ("CDist", [random(4, 3), random(5, 3, seed=1)], {"metric": "euclidean"}),
        ("ExpandDims", [X, Const(np.int32(-2))], {}),
        ("GatherND", [X, np.int32([[1, 2], [0, 0]])], {}),
        ("GridSample", [X, random(2, 4, 3, 2)], {}),
        ("GridSample", [X, random(2, 4, 3, 2)], {"mode": "bicubic", "align_corners": 1}),
        ("Inverse", [random(2, 3, 6, 6)], {}),
        ("Inverse", [np.float64([[0, 2], [4, 0]])], {}),
        ("MatMulInteger16", list(SHORTS), {}),
        ("Pad", [X[0, 0], np.int64([1, 0, 0, 2]), np.float32([7])], {}),
        ("Range", [np.int32(2), np.int32([6])], {}),
        ("TransposeMatMul", [X, X], {"transA": 1, "alpha": 0.5}),
        ("Trilu", [X, np.int64(-1)], {"upper": 0}),
        ("Unique", [np.float32([3, 1, 3, 2, 1, 3])], {"outputs": 3}),
    ],
)
def test_plain_operators_of_onnx_runtime(op, inputs, attributes):
    check_node(op, inputs, domain="com.microsoft", free_dims=True, atol=1e-4, **attributes)


def test_close_points_keep_their_distance():
    points = [np.float32([[1000, 1000]]), np.float32([[1000.25, 1000]])]
    check_node("CDist", points, [np.float32([[0.25]])], domain="com.microsoft", metric="euclidean")


@pytest.mark.parametrize(
    ("domain", "op"),
    [
        ("com.microsoft.nchwc", "ReorderInput"),
        ("com.microsoft", "NhwcMaxPool"),
        ("com.ms.internal.nhwc", "Conv"),
    ],
)
def test_private_layouts_get_their_remedy(domain, op):
    with pytest.raises(openatc.Error, match="save it again at the extended level"):
        run_node(op, [X], domain=domain)
