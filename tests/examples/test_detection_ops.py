"""The detection package, built out of tree and loaded as a user would."""

import os
import subprocess

import numpy as np
import pytest

from example_builds import build_example
from onnx_helpers import Const, assert_close, node_model, random, run_onnxruntime, run_reference


@pytest.fixture(scope="module")
def package(install_prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    return build_example("detection_ops", install_prefix, folder) / "package"


@pytest.fixture
def run(package, install_prefix, tmp_path):
    """Compiles and runs one node with the installed programs. A failure raises their message."""

    def call(program, *arguments):
        result = subprocess.run(
            [install_prefix / "bin" / program, *arguments],
            cwd=tmp_path,
            env={**os.environ, "ASCEND_CUSTOM_OPP_PATH": str(package)},
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise RuntimeError(result.stderr)

    def run_node(origin, inputs, outputs=1, **attributes):
        domain, op = origin.split("::")
        model, feeds = node_model(
            op, inputs, outputs=outputs, domain=domain, free_dims=True, **attributes
        )
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        for name, value in feeds.items():
            np.save(tmp_path / name, value)
        call("atc", "--model=model.onnx", "--framework=5", "--output=model")
        call("omtool", "run", "model.om", *(f"{name}.npy" for name in feeds), "--output=.")
        return [np.load(tmp_path / f"output_{i}.npy") for i in range(outputs)]

    return run_node


DEFORM_CONV = "mmdeploy::MMCVModulatedDeformConv2d"


def test_deform_conv_with_every_attribute(run):
    x, weight, bias = random(2, 6, 9, 8), random(4, 3, 3, 2), random(4)
    offset, mask = random(2, 36, 5, 9) * 2, random(2, 18, 5, 9)
    reference = {"strides": [2, 1], "pads": [1, 2, 1, 2], "dilations": [1, 3]}
    inputs = [x, weight, offset, bias, mask]
    expected = run_onnxruntime(
        *node_model("DeformConv", inputs, group=2, offset_group=3, **reference)
    )
    attributes = {"stride": [2, 1], "padding": [1, 2], "dilation": [1, 3]}
    inputs = [x, offset, mask, Const(weight), Const(bias)]
    assert_close(run(DEFORM_CONV, inputs, groups=2, deform_groups=3, **attributes), expected)


def test_deform_conv_without_a_bias(run):
    x, weight = random(1, 2, 5, 5), random(3, 2, 2, 2)
    offset, mask = random(1, 8, 4, 4), random(1, 4, 4, 4)
    offset[0, :2, 0, 0] = [1e9, -1e9]
    expected = run_reference(*node_model("DeformConv", [x, weight, offset, None, mask]))
    assert_close(run(DEFORM_CONV, [x, offset, mask, weight]), expected)


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding", [(0, "zeros"), (1, "border"), (2, "reflection")])
@pytest.mark.parametrize("mode", [(0, "linear"), (1, "nearest"), (2, "cubic")])
def test_grid_sampler(run, mode, padding, align_corners):
    inputs = [random(2, 3, 5, 6), random(2, 7, 4, 2) * 1.5]
    names = {"mode": mode[1], "padding_mode": padding[1], "align_corners": align_corners}
    numbers = {"interpolation_mode": mode[0], "padding_mode": padding[0]}
    expected = run_onnxruntime(*node_model("GridSample", inputs, **names))
    actual = run("mmdeploy::grid_sampler", inputs, align_corners=align_corners, **numbers)
    assert_close(actual, expected)


def test_grid_sampler_on_volumes(run):
    inputs = [random(2, 2, 3, 4, 5), random(2, 2, 3, 4, 3)]
    expected = run_onnxruntime(*node_model("GridSample", inputs))
    assert_close(run("mmdeploy::grid_sampler", inputs), expected)


NMS = {"score_threshold": 0.6, "iou_threshold": 0.3, "plugin_version": "1", "outputs": 4}


def suppress(corners, scores, limit, class_agnostic):
    """One image. Takes the best candidate that is left, and strikes out all that overlap it."""
    anchors, labels = np.nonzero(scores >= NMS["score_threshold"])
    boxes, scores = corners[anchors, labels], scores[anchors, labels]
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    is_left, kept = np.ones(len(boxes), bool), []
    while is_left.any() and len(kept) < limit:
        best = np.argmax(scores * is_left)
        kept.append(best)
        sides = np.minimum(boxes[:, 2:], boxes[best, 2:]) - np.maximum(
            boxes[:, :2], boxes[best, :2]
        )
        shared = np.prod(sides.clip(0), axis=1)
        overlaps = shared / (areas + areas[best] - shared) >= NMS["iou_threshold"]
        is_left &= ~(overlaps & ((labels == labels[best]) | bool(class_agnostic)))
    results = [boxes[kept], scores[kept], np.int32(labels[kept])]
    padded = [np.pad(x, [(0, limit - len(x))] + [(0, 0)] * (x.ndim - 1)) for x in results]
    return np.int32([len(kept)]), *padded


@pytest.mark.parametrize(
    ("box_shape", "limit", "options"),
    [
        ((2, 40), 60, {}),
        ((2, 40, 1), 5, {"box_coding": 1, "score_activation": 1}),
        ((2, 40, 3), 60, {"background_class": 1, "class_agnostic": 1}),
    ],
)
def test_efficient_nms(run, box_shape, limit, options):
    centres, sizes = random(*box_shape, 2), np.abs(random(*box_shape, 2, seed=1)) + 1
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)
    boxes = np.concatenate([centres, sizes], axis=-1) if options.get("box_coding") else corners
    logits = random(2, 40, 3)
    scores = 1 / (1 + np.exp(-logits))
    inputs = [boxes, logits if options.get("score_activation") else scores]
    actual = run("TRT::EfficientNMS_TRT", inputs, max_output_boxes=limit, **NMS, **options)

    scores = scores * (np.arange(3) != options.get("background_class"))
    corners = np.broadcast_to(corners.reshape(2, 40, -1, 4), (2, 40, 3, 4))
    images = [suppress(corners[i], scores[i], limit, options.get("class_agnostic")) for i in (0, 1)]
    assert_close(actual, [np.stack(parts) for parts in zip(*images, strict=True)])
    assert 0 < actual[0].sum() < (scores >= NMS["score_threshold"]).sum()


@pytest.mark.parametrize(
    ("origin", "shapes", "attributes", "message"),
    [
        (DEFORM_CONV, [(1, 2, 5, 5), (1, 8, 3, 4), (1, 4, 4, 4), (3, 2, 2, 2)], {}, "each tap"),
        (DEFORM_CONV, [(1, 1, 1, 1)] * 4, {"stride": [0, 1]}, "out of range"),
        ("mmdeploy::grid_sampler", [(1, 1, 2, 2), (2, 2, 2, 2)], {}, "the grid must be"),
        ("mmdeploy::grid_sampler", [(1, 1, 2, 2), (1, 2, 2, 2)], {"padding_mode": 0.5}, "padding_"),
        ("TRT::EfficientNMS_TRT", [(1, 4, 4), (1, 5, 2)], {"max_output_boxes": 3, **NMS}, "boxes"),
    ],
)
def test_bad_nodes_are_refused(run, origin, shapes, attributes, message):
    with pytest.raises(RuntimeError, match=message):
        run(origin, [random(*shape) for shape in shapes], **attributes)
