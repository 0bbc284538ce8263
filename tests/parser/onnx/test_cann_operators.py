"""The operators that CANN has built in, against what ONNX Runtime computes from standard ones."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import openatc
from error_helpers import refused
from onnx_helpers import (
    Const,
    assert_close,
    compiled_text,
    node_model,
    onnxruntime_session,
    parse,
    random,
    run,
    run_node,
)


def judge(op, inputs, **attributes):
    model, feeds = node_model(op, inputs, **attributes)
    return onnxruntime_session(model).run(None, feeds)[0]


def random_boxes(*shape, side):
    corners = np.random.default_rng(shape).random((*shape, 2, 2), np.float32) * side
    return np.sort(corners, -2).reshape(*shape, 4)


def best_boxes(boxes, scores, per_class, total):
    limits = [np.array([per_class]), np.float32([0.4]), np.float32([0.3])]
    outputs = [np.zeros((len(boxes), total, *more), scores.dtype) for more in ([4], [], [])]
    counts = np.zeros(len(boxes), np.int32)
    for image in range(len(boxes)):
        found = []
        for label in range(scores.shape[2]):
            sides, column = boxes[image, :, label % boxes.shape[2]], scores[image, :, label]
            wide = [sides[None].astype(np.float32), column[None, None].astype(np.float32)]
            picked = judge("NonMaxSuppression", wide + limits)[:, 2]
            found += [(sides[i], column[i], label) for i in picked]
        found = sorted(found, key=lambda row: -row[1])[:total]
        counts[image] = len(found)
        for output, values in zip(outputs, zip(*found, strict=True), strict=False):
            output[image, : len(found)] = values
    return [*outputs, counts]


@pytest.mark.parametrize(
    ("dtype", "sets", "per_class", "total"),
    [(np.float32, 3, 100, 100), (np.float16, 3, 4, 10), (np.float16, 1, 100, 20)],
)
def test_batch_multi_class_nms(dtype, sets, per_class, total):
    # These areas are beyond float16. The last image has nothing above the threshold.
    boxes = random_boxes(3, 40, sets, side=1300).astype(dtype)
    scores = np.random.default_rng(1).random((3, 40, 3)).astype(dtype)
    scores[2] /= 4
    attributes = {"iou_threshold": 0.4, "score_threshold": 0.3, "image_size": [2048, 2048]}
    attributes |= {"max_size_per_class": per_class, "max_total_size": total, "opset": 11}
    expected = best_boxes(boxes, scores, per_class, total)
    for count, free in ((4, False), (3, True)):
        result = run_node(
            "BatchMultiClassNMS", [boxes, scores], outputs=count, free_dims=free, **attributes
        )
        assert_close(result, expected[:count], 0, 0)


SCALES = [0.25, 0.125, 0.0625, 0.03125]
MAPS = [random(2, 3, int(512 * scale), int(640 * scale)) for scale in SCALES]
# The last three: exactly on the second level, on the last, and the zeros that pad a list.
CORNERS = np.float32(
    [*random_boxes(20, side=500), [8, 8, 120, 120], [-9, 0, 660, 500], [0, 0, 0, 0]]
)
ROIS = np.column_stack([np.arange(len(CORNERS)) % 2, CORNERS]).astype(np.float32)


@pytest.mark.parametrize(
    ("levels", "aligned", "samples", "growth"), [(4, 1, 0, 0), (4, 0, 2, 1.5), (1, 0, 0, 0)]
)
def test_roi_extractor(levels, aligned, samples, growth):
    sizes = CORNERS[:, 2:] - CORNERS[:, :2]
    level = np.clip(np.floor(np.log2(np.sqrt(sizes.prod(1)) / 56 + 1e-6)), 0, levels - 1)
    assert len(set(level)) == levels
    margin = sizes * (growth - 1 if growth else 0) / 2
    by_level = [
        judge(
            "RoiAlign",
            [x, CORNERS + np.hstack([-margin, margin]), ROIS[:, 0].astype(np.int64)],
            coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
            **{"output_height": 3, "output_width": 2, "sampling_ratio": samples},
            spatial_scale=scale,
            opset=16,
        )
        for x, scale in zip(MAPS, SCALES, strict=True)
    ]
    attributes = {"aligned": aligned, "sample_num": samples, "roi_scale_factor": growth}
    attributes |= {"pooled_height": 3, "pooled_width": 2, "spatial_scale": SCALES[:levels]}
    for free in (False, True):
        (y,) = run_node("RoiExtractor", [*MAPS[:levels], ROIS], free_dims=free, **attributes)
        assert_close(y, np.stack(by_level)[level.astype(int), np.arange(len(ROIS))], atol=1e-4)


def test_roi_extractor_takes_the_largest_sample_and_mixed_types():
    x = np.float16([[[[0, 4, 8, 12]]]])
    attributes = {"pooled_height": 1, "pooled_width": 1, "sample_num": 2, "spatial_scale": [1.0]}
    (y,) = run_node(
        "RoiExtractor", [x, np.float32([[0, 0, 0, 4, 1]])], pool_mode="max", **attributes
    )
    assert_close(y, np.float16([[[[10]]]]))


@pytest.mark.parametrize(
    ("attributes", "standard", "size"),
    [
        ({}, {}, (5, 5)),
        (
            {"strides": [2, 1], "pads": [1, 2], "dilations": [1, 2], "deformable_groups": 2},
            {"strides": [2, 1], "pads": [1, 2, 1, 2], "dilations": [1, 2], "offset_group": 2},
            (4, 8),
        ),
        (
            {"strides": 2, "pads": 1, "groups": 2, "defomable_groups": 4},
            {"strides": [2, 2], "pads": [1] * 4, "group": 2, "offset_group": 4},
            (4, 4),
        ),
        (
            {"strides": [1, 1, 2, 1], "bias": 0, "im2col_step": 32, "data_format": "NCHW"},
            {"strides": [2, 1]},
            (3, 5),
        ),
    ],
)
def test_deformable_conv(attributes, standard, size):
    x, weights = random(2, 4, 7, 6), random(6, 4 // standard.get("group", 1), 3, 2)
    samples = 6 * standard.get("offset_group", 1)
    shifts, mask = 2 * random(2, 2 * samples, *size), random(2, samples, *size)
    bias = None if "bias" in attributes else random(6)
    expected = judge("DeformConv", [x, weights, shifts, bias, mask], **standard)
    offset = np.concatenate([shifts[:, 1::2], shifts[:, ::2], mask], 1)
    for free in (False, True):
        inputs = [x, Const(weights), offset, bias]
        result = run_node("DeformableConv2D", inputs, opset=11, free_dims=free, **attributes)
        assert_close(result, [expected], atol=1e-4)


def packed(scales):
    return scales.view(np.uint32).astype(np.uint64)


def test_quant_and_dequant_alone():
    x = np.arange(-300, 300, dtype=np.float32) / 4
    expected = np.rint(x * 2 + 3).clip(-128, 127).astype(np.int8)
    for given in (x, x.astype(np.float16)):
        result = run_node("AscendQuant", [given], scale=2.0, offset=3.0, quant_bit=8, opset=11)
        assert_close(result, [expected])
    sums, scales = np.arange(-12, 12, dtype=np.int32).reshape(2, 3, 2, 2), random(3)
    expected = sums.astype(np.float32) * scales[:, None, None]
    for given in (scales, Const(packed(scales))):
        assert_close(run_node("AscendDequant", [sums, given]), [expected])
    with pytest.raises(openatc.Error, match="bits set above its float32"):
        run_node("AscendDequant", [sums, Const(packed(scales) | np.uint64(3 << 32))])
    result = run_node("AscendDequant", [sums, scales[:1]], relu_flag=1, dtype=1)
    assert_close(result, [np.maximum(sums * scales[0], 0).astype(np.float16)], rtol=1e-3)


@pytest.mark.parametrize(
    ("nodes", "x_shape", "w_shape", "kernel"),
    [
        ("s = Conv<pads=[1,1,1,1], group=2>(q, w, b)", (2, 8, 5, 5), (6, 4, 3, 3), "PackedIntConv"),
        ("s = ConvTranspose<strides=[2,2]>(q, w, b)", (2, 8, 5, 5), (8, 6, 2, 2), "Conv"),
        ("s = Gemm<transB=1>(q, w, b)", (3, 32), (6, 32), "IntLinear"),
        ("p = MatMul(q, w) s = Add(p, b)", (2, 3, 32), (32, 6), "IntLinear"),
        ("p = MatMul(q, w) s = Add(b, p)", (2, 3, 32), (32, 6), "IntLinear"),
    ],
)
def test_a_layer_of_amct(nodes, x_shape, w_shape, kernel):
    x, scales = random(*x_shape), abs(random(6)) / 1000
    weights = {"w": (random(*w_shape) * 30).astype(np.int8), "b": np.int32(random(6) * 999)}
    head = f"g (float{list(x_shape)} x) => (y)"
    body = f"q = AscendQuant<scale=32.0, offset=-20.0>(x) {nodes} y = AscendDequant(s, d)"
    model = parse(f"{head} {{ {body} }}", 11, weights | {"d": packed(scales)})
    floats = {name: value.astype(np.float32) for name, value in weights.items()}
    plain = parse(f"{head} {{ q = Identity(x) {nodes} y = Identity(s) }}", 11, floats)
    levels = np.rint(x * 32 - 20).clip(-128, 127) + 20
    (sums,) = onnxruntime_session(plain).run(None, {"x": levels})
    assert_close(run(model, [x]), [sums * (scales[:, None, None] if x.ndim == 4 else scales)])
    assert kernel in compiled_text(model)


def test_a_product_of_two_quantised_inputs():
    def model(offset):
        text = f"""g (float[2,4] x, float[4,3] w) => (y) {{
            a = AscendQuant<scale=8.0, offset=3.0>(x)
            b = AscendQuant<scale=4.0, offset={offset}>(w)
            s = MatMul(a, b)
            y = AscendDequant(s, d)
        }}"""
        return parse(text, 11, {"d": packed(np.float32([1 / 32]))})

    x, w = np.rint(random(2, 4) * 8) / 8, np.rint(random(4, 3) * 4) / 4
    assert_close(run(model(0.0), [x, w]), [x @ w])
    with refused("second input", "offset", code="UNSUPPORTED"):
        run(model(5.0), [x, w])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "phrase"),
    [
        ("AscendQuant", [random(2)], {"scale": 1.0, "offset": 0.0, "quant_bit": 4}, "quant_bit=4"),
        ("AscendDequant", [np.int32([1]), random(1)], {"sqrt_mode": 1}, "sqrt_mode=1"),
        ("DeformableConv2D", [random(1, 1, 1, 1)] * 3, {"pads": [0, 1, 2, 3]}, "GE's"),
        ("DeformableConv2D", [random(1, 1, 1, 1)] * 3, {"data_format": "NHWC"}, "data_format"),
    ],
)
def test_other_forms_are_refused_by_name(op, inputs, attributes, phrase):
    with refused(phrase, code="UNSUPPORTED"):
        run_node(op, inputs, **attributes)


def test_shapes_that_do_not_fit():
    limits = {"max_size_per_class": 1, "max_total_size": 1}
    limits |= {"iou_threshold": 0.5, "score_threshold": 0.5}
    with refused("[1,5,2,4]", "[1,5,3]"):
        run_node("BatchMultiClassNMS", [random(1, 5, 2, 4), random(1, 5, 3)], **limits)
    with refused("4 feature maps, and 1 values"):
        run_node("RoiExtractor", [*MAPS, ROIS], spatial_scale=[0.25])
    with refused("the offset", "[1,3,?,?]"):
        run_node("DeformableConv2D", [random(1, 1, 1, 1)] * 2 + [random(1, 2, 1, 1)])


def test_a_function_of_the_model_comes_first():
    model, feeds = node_model("RoiExtractor", [random(3)])
    body = [helper.make_node("Neg", ["a"], ["b"])]
    model.functions.append(
        helper.make_function("", "RoiExtractor", ["a"], ["b"], body, model.opset_import)
    )
    assert_close(run(model, feeds), [-random(3)])


def test_a_python_operator_comes_first(tmp_path):
    onnx.save(node_model("RoiExtractor", [random(3)])[0], tmp_path / "net.onnx")
    script = """import openatc, numpy
@openatc.operator
class RoiExtractor:
    def infer_shape(self, x):
        return x
    def compute(self, x):
        return 2 * x
model = openatc.Model(openatc.compile("net.onnx", "net"))
print(model.run([numpy.float32([1, 2, 3])])[0].tolist())"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "[2.0, 4.0, 6.0]\n"
