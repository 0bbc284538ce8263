"""Resizing and sampling images, against ONNX Runtime and ONNX's reference."""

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
    run_onnxruntime,
    run_reference,
)

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]


@pytest.mark.parametrize("transform", [*TRANSFORMS, "asymmetric"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "linear"},
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
        {"mode": "cubic", "antialias": 1},
    ],
)
def test_resize_interpolates_along_any_axes(transform, attributes):
    rng = np.random.default_rng(0)
    model, _ = node_model(
        "Resize",
        [random(1, 1, 1, 1), None, None, np.ones(4, np.int64)],
        free_dims=True,
        coordinate_transformation_mode=transform,
        **attributes,
    )
    compiled = load(model)
    for _ in range(4):
        feeds = {"x0": random(*rng.integers(1, 8, 4)), "x3": rng.integers(2, 8, 4)}
        assert_close(compiled.run(feeds), run_reference(model, feeds))


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("transform", ["half_pixel", "asymmetric"])
def test_resize_nearest_with_inexact_scales(rounding, transform):
    inputs = [random(1, 2, 10, 15), np.float32([]), np.float32([1, 2, 0.7, 0.6])]
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    check_node("Resize", inputs, opset=11, **attributes)


def test_resize_with_the_nearest_transform_of_opset_11():
    # The float 0.6 is a little more than 0.6, so 4.5 and 7.5 divided by it fall short of a tie.
    # ONNX Runtime takes them for ties.
    inputs = [np.arange(15, dtype=np.float32), np.float32([]), np.float32([0.6])]
    check_node(
        "Resize",
        inputs,
        [np.floor((inputs[0][:9] + np.float32(0.5)) / inputs[2] + 0.5)],
        opset=11,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="round_prefer_ceil",
    )


def test_resize_types():
    twice = Const(np.float32([2]))
    texts = np.array(["a", "bc"], object)
    check_node("Resize", [texts, None, twice], [texts.repeat(2)])
    for dtype in (np.float16, np.float64, np.uint8, np.int32):
        expected = np.array([0, 2, 6, 8], dtype)
        check_node("Resize", [np.array([0, 8], dtype), None, twice], [expected], mode="linear")
    # A cubic overshoots, which must not wrap around.
    edge = np.uint8([0, 0, 255, 255])
    check_node("Resize", [edge, None, twice], run_reference, mode="cubic")


@pytest.mark.threaded
def test_resize_on_two_threads():
    inputs = [random(1, 7, 61, 67), None, np.float32([1, 1, 2, 1.5])]
    check(*node_model("Resize", inputs, mode="linear"), threads=2)


def test_crop_and_resize_extrapolates_on_both_sides():
    inputs = [random(5, 6), np.float32([-0.3, 1.2, 1.4, -0.1]), None, np.array([7, 8])]
    attributes = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    check_node("Resize", inputs, run_reference, extrapolation_value=9.0, **attributes)


def test_old_resizes_are_asymmetric():
    x, scales = np.float32([[[[0, 4]]]]), [1.0, 1.0, 1.0, 2.0]
    y = [np.float32([[[[0, 2, 4, 4]]]])]
    check_node("Upsample", [x], y, opset=1, mode="bilinear", height_scale=1.0, width_scale=2.0)
    check_node("Upsample", [x], y, opset=7, mode="linear", scales=scales)
    check_node("Upsample", [x, np.float32(scales)], y, opset=9, mode="linear")
    check_node("Resize", [random(1, 1, 5, 7), np.float32([1, 1, 1.7, 0.6])], opset=10)


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_grid_sample(mode, padding_mode, align_corners):
    inputs = [random(2, 3, 5, 4), 1.5 * random(2, 19, 17, 2)]
    attributes = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    check_node("GridSample", inputs, opset=16, **attributes)


def test_grid_sample_in_one_dimension_and_far_outside():
    x, grid = np.float16([[[2, 6]]]), np.float32([0, np.inf, -1e30, np.nan]).reshape(1, 4, 1)
    check_node("GridSample", [x, grid], [np.float16([[[4, 0, 0, 0]]])])


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align(opset, ratio):
    rois = np.float32([[1, 2, 14, 9], [-9, -7, 30, 40], [5, 5, 5.5, 5.2]])
    inputs = [random(2, 3, 8, 9), rois, np.array([1, 0, 1])]
    attributes = {"output_height": 3, "output_width": 2, "sampling_ratio": ratio}
    if opset == 10:
        expected = run_onnxruntime(
            *node_model(
                "RoiAlign",
                inputs,
                opset=16,
                coordinate_transformation_mode="output_half_pixel",
                spatial_scale=0.5,
                **attributes,
            )
        )
        check_node("RoiAlign", inputs, expected, opset=10, spatial_scale=0.5, **attributes)
    else:
        for mode in ("avg", "max"):
            check_node("RoiAlign", inputs, opset=16, mode=mode, **attributes)


@pytest.mark.parametrize("side", [9, 70])
def test_roi_align_with_many_channels_on_small_and_large_maps(side):
    rois = np.float32([[1, 2, 8, 7], [-3, -2, 30, 12], [80, 80, 90, 90], [4, 4, 4, 4]])
    inputs = [random(2, 37, side, side), rois, np.array([1, 0, 1, 1])]
    check_node("RoiAlign", inputs, opset=16, output_height=4, output_width=5)


def test_max_roi_pool():
    rois = np.float32([[1, 1, 2, 14, 9], [0, -9, -7, 30, 40], [1, 50, 50, 60, 60]])
    inputs = [random(2, 3, 8, 9), rois]
    check_node("MaxRoiPool", inputs, opset=21, pooled_shape=[3, 2], spatial_scale=0.5)


@pytest.mark.parametrize("center", [0, 1])
def test_non_max_suppression(center):
    boxes, scores = np.abs(random(2, 200, 4)), random(2, 3, 200).round(1)
    limits = [np.array([20]), np.float32([0.3]), np.float32([0.1])]
    check_node("NonMaxSuppression", [boxes, scores, *limits], center_point_box=center)
    check_node("NonMaxSuppression", [boxes, scores], [np.zeros((0, 3), np.int64)])


def test_deform_conv_with_groups():
    x, w = random(2, 6, 5, 4), random(4, 3, 2, 3)
    inputs = [x, w, random(2, 36, 3, 2), random(4), random(2, 18, 3, 2)]
    attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
    check_node("DeformConv", inputs, run_reference, group=2, offset_group=3, **attributes)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int8])
def test_col2im_adds_overlaps(dtype):
    x = np.array([[[1, 2, 3], [10, 20, 30]]], dtype)
    check_node("Col2Im", [x, np.array([4]), np.array([2])], [np.array([[[1, 12, 23, 30]]], dtype)])


IMAGE = random(1, 1, 2, 2)
ROI = np.float32([[0, 0, 1, 1]])


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Resize", [IMAGE], "exactly one of scales and sizes"),
        ("Resize", [IMAGE, None, np.float32([2, 2])], "must have 4 entries"),
        ("Resize", [IMAGE, None, np.float32([1, 1, 1, np.nan])], "scale nan is out of range"),
        ("Resize", [random(0), None, None, np.array([2])], "cannot resize the empty"),
        ("GridSample", [IMAGE, random(1, 2, 2, 3)], "does not fit the images"),
        ("AffineGrid", [random(1, 2, 2), np.array([1, 1, 2, 2])], "does not fit the size"),
        ("RoiAlign", [IMAGE, ROI, np.array([1])], r"batch index 1 .* \[0, 0\]"),
        ("RoiAlign", [IMAGE, ROI * 1e30, np.array([0])], "coordinate .* is out of range"),
        ("Col2Im", [random(1, 2, 2), np.array([4]), np.array([2])], "does not hold blocks"),
        ("DeformConv", [IMAGE, IMAGE, IMAGE], r"offset must have the shape \[1,8,1,1\]"),
        ("NonMaxSuppression", [random(1, 2, 4), random(1, 1, 3)], "do not fit"),
    ],
)
def test_inputs_that_do_not_fit_are_errors(op, inputs, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, inputs, free_dims=True)
