"""The layers of SSD, Faster R-CNN and R-FCN, against OpenCV."""

import numpy as np
import pytest

import openatc
from caffe_helpers import check_layer, inputs, layer, load, run_opencv, write
from error_helpers import refused
from onnx_helpers import assert_close, random

MAP, IMAGE = random(2, 4, 3, 5), random(2, 3, 30, 40)
VARIANCES = "variance: [0.1, 0.15, 0.2, 0.25]"


def in_order(detections):
    """OpenCV pads with rows of zeros."""
    rows = detections.reshape(-1, 7)
    rows = rows[rows[:, 2] != 0]
    return rows[np.lexsort((-rows[:, 2], rows[:, 1], rows[:, 0]))]


@pytest.mark.parametrize(
    "text",
    [
        f"min_size: 10 clip: false {VARIANCES}",
        f"min_size: 9.5 max_size: 20 aspect_ratio: [2, 3, 0.5, 1] clip: true {VARIANCES}",
        f"min_size: [8, 16] max_size: [12, 24] aspect_ratio: 2 flip: false clip: false {VARIANCES}",
        f"min_size: 10 step: 7 offset: 0.25 clip: false {VARIANCES}",
        "min_size: 10 step_h: 7 step_w: 9 clip: false variance: 0.3",
    ],
)
def test_prior_box(tmp_path, text):
    check_layer(tmp_path, "PriorBox", f"prior_box_param {{ {text} }}", [MAP, IMAGE])


def test_prior_box_with_the_size_of_the_image_and_the_defaults(tmp_path):
    corners = [-0.125, -0.5, 0.625, 1, 0.375, -0.5, 1.125, 1]
    corners += [-0.125, 0, 0.625, 1.5, 0.375, 0, 1.125, 1.5]
    text = "prior_box_param { min_size: 30 img_h: 20 img_w: 40 }"
    for feeds in ([random(1, 1, 2, 2)], [random(1, 1, 2, 2), IMAGE]):
        check_layer(tmp_path, "PriorBox", text, feeds, [], [[[corners, [0.1] * 16]]])


def detector(text, sets=1, nms=""):
    """Four classes, and 3 priors at each of 15 positions."""
    net = inputs(map=MAP.shape, image=IMAGE.shape, loc=[2, 180 * sets], conf=[2, 180])
    priors = f"prior_box_param {{ min_size: 16 aspect_ratio: 2 clip: false {VARIANCES} }}"
    net += layer("PriorBox", priors, "map image", "priors")
    text = f"num_classes: 4 nms_param {{ nms_threshold: 0.4 {nms} }} {text}"
    net += layer("DetectionOutput", f"detection_output_param {{ {text} }}", "loc conf priors")
    scores = np.random.default_rng(0).random((2, 180), np.float32)
    return net, {"map": MAP, "image": IMAGE, "loc": random(2, 180 * sets) / 2, "conf": scores}


USUAL = "share_location: true background_label_id: 0 keep_top_k: 200"


@pytest.mark.parametrize(
    ("text", "sets", "nms"),
    [
        (f"{USUAL} code_type: CENTER_SIZE confidence_threshold: 0.3", 1, ""),
        (f"{USUAL} code_type: CENTER_SIZE", 1, "top_k: 9"),
        (f"{USUAL} code_type: CENTER_SIZE clip: true", 1, ""),
        (f"{USUAL} code_type: CORNER", 1, ""),
        ("share_location: false background_label_id: 2 keep_top_k: 11 code_type: CORNER", 4, ""),
    ],
)
def test_detection_output(tmp_path, text, sets, nms):
    net, feeds = detector(text, sets, nms)
    (result,) = load(tmp_path, net).run(feeds)
    expected = in_order(run_opencv(tmp_path, feeds)[0])
    assert 10 < len(expected) < 2 * 3 * 45
    assert_close(result, expected[None, None])


def test_no_detections_give_a_row_for_each_image(tmp_path):
    net, feeds = detector("confidence_threshold: 1")
    feeds["conf"][0, 5] = np.nan
    assert load(tmp_path, net).run(feeds)[0].tolist() == [[[[0] + [-1] * 6, [1] + [-1] * 6]]]


def detect(folder, text, boxes, offsets):
    """One class besides the background, with falling scores."""
    scores = np.array([[0, 1 / (i + 1)] for i in range(len(boxes))], np.float32).reshape(1, -1)
    priors = np.array([[np.ravel(boxes), np.full(4 * len(boxes), 0.5)]], np.float32)
    feeds = {"loc": np.array(offsets, np.float32).reshape(1, -1), "conf": scores, "priors": priors}
    net = inputs(**{name: value.shape for name, value in feeds.items()})
    text = f"detection_output_param {{ num_classes: 2 {text} }}"
    net += layer("DetectionOutput", text, "loc conf priors")
    return load(folder, net).run(feeds)[0][0, 0, :, 3:].tolist()


def test_what_opencv_lacks(tmp_path):
    assert detect(tmp_path, "code_type: 3", [[0, 0, 2, 4]], [1, 2, 3, 4]) == [[1, 4, 5, 12]]
    encoded = "code_type: CORNER_SIZE variance_encoded_in_target: true"
    assert detect(tmp_path, encoded, [[0, 0, 2, 4]], [1, 2, 3, 4]) == [[2, 8, 8, 20]]
    # They overlap by 0.75, and the first one lowers the threshold to 0.72.
    boxes, still = [[0, 0, 4, 1], [0, 0, 3, 1]], np.zeros(8)
    assert detect(tmp_path, "nms_param { nms_threshold: 0.8 }", boxes, still) == boxes
    assert detect(tmp_path, "nms_param { nms_threshold: 0.8 eta: 0.9 }", boxes, still) == boxes[:1]


class MobileNetSsd:
    """A quarter as wide as the published one, and with the same layers."""

    def __init__(self):
        self.text = inputs(data=[1, 3, 300, 300])
        self.weights = {}
        self.channels = {"data": 3}
        x = self.conv("data", 8, 3, 2)
        maps = []
        widths = [16, 32, 32, 64, 64, *[128] * 6, 256, 256]
        for i, width in enumerate(widths, 1):
            x = self.conv(self.conv(x, None, 3, 2 if i in (2, 4, 6, 12) else 1), width, 1)
            maps += [x] if i in (11, 13) else []
        for width in (128, 64, 64, 32):
            maps.append(self.conv(self.conv(maps[-1], width // 2, 1), width, 3, 2))
        self.add_heads(maps)

    def add(self, kind, text, *bottoms):
        top = f"{kind}{len(self.text)}"
        self.text += layer(kind, text, " ".join(bottoms), top)
        return top

    def conv(self, x, width, kernel, stride=1, has_relu=True):
        group = 1 if width else self.channels[x]
        width, depth = width or group, self.channels[x] // group
        text = f"num_output: {width} kernel_size: {kernel} pad: {kernel // 2} stride: {stride}"
        y = self.add("Convolution", f"convolution_param {{ {text} group: {group} }}", x)
        weights = random(width, depth, kernel, kernel, seed=len(self.weights))
        self.weights[y] = [weights * (2 / depth) ** 0.5 / kernel, random(width) / 10]
        self.channels[y] = width
        if has_relu:
            self.text += layer("ReLU", "", y, y, name=f"{y}/relu")
        return y

    def head(self, x, width):
        y = self.conv(x, width, 1, has_relu=False)
        return self.add("Flatten", "", self.add("Permute", "permute_param { order: [0,2,3,1] }", y))

    def add_heads(self, maps):
        locations, scores, priors = [], [], []
        for i, x in enumerate(maps):
            count, size = (6 if i else 3), 60 + 45 * i
            locations.append(self.head(x, 4 * count))
            scores.append(self.head(x, 21 * count))
            text = f"min_size: {size} aspect_ratio: 2 clip: false variance: [0.1, 0.1, 0.2, 0.2]"
            text += f" max_size: {size + 45} aspect_ratio: 3" if i else ""
            priors.append(self.add("PriorBox", f"prior_box_param {{ {text} }}", x, "data"))
        rows = "reshape_param { shape { dim: [0, -1, 21] } }"
        conf = self.add("Reshape", rows, self.add("Concat", "", *scores))
        conf = self.add("Flatten", "", self.add("Softmax", "softmax_param { axis: 2 }", conf))
        text = "num_classes: 21 share_location: true background_label_id: 0 code_type: CENTER_SIZE"
        text += " nms_param { nms_threshold: 0.45 top_k: 100 }"
        self.add(
            "DetectionOutput",
            f"detection_output_param {{ {text} keep_top_k: 100 confidence_threshold: 0.1 }}",
            self.add("Concat", "", *locations),
            conf,
            self.add("Concat", "concat_param { axis: 2 }", *priors),
        )


def test_mobilenet_ssd_gives_the_detections_of_opencv(tmp_path):
    net = MobileNetSsd()
    fixed = load(tmp_path, net.text, net.weights)
    free = load(tmp_path, net.text, net.weights, input_shape="data:-1,3,-1,-1")
    for model, images in ((fixed, random(1, 3, 300, 300)), (free, random(2, 3, 200, 260))):
        expected = in_order(run_opencv(tmp_path, {"data": images})[0])
        assert len(expected) == 100 * len(images) and len(set(expected[:, 1])) > 2
        assert_close(model.run([images]), [expected[None, None]], atol=1e-4)


ROIS = np.array(
    [
        [0, 0, 0, 39, 29],
        [1, 4.6, 3.2, 21.4, 27.7],
        [1, 30, 20, 60, 50],  # partly outside
        [0, 50, 50, 60, 60],
        [0, 9, 9, 9, 9],
    ],
    np.float32,
)
FEATURES = random(2, 18, 8, 10)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ROIPooling", "roi_pooling_param { pooled_h: 3 pooled_w: 2 spatial_scale: 0.25 }"),
        ("PSROIPooling", "psroi_pooling_param { output_dim: 2 group_size: 3 spatial_scale: 0.25 }"),
    ],
)
def test_pools_of_regions(tmp_path, kind, text):
    check_layer(tmp_path, kind, text, [FEATURES, ROIS])
    expected = run_opencv(tmp_path, {"x0": FEATURES, "x1": ROIS})
    check_layer(tmp_path, kind, text, [FEATURES, ROIS[..., None, None]], [], expected)
    with pytest.raises(openatc.InvalidError, match="batch index 2"):
        openatc.Model(tmp_path / "net.om").run([FEATURES, ROIS[..., None, None] + 1])


RPN = {
    "scores": np.random.default_rng(0).random((1, 18, 20, 25), np.float32),
    "deltas": random(1, 36, 20, 25) / 10,
    "info": np.array([[320, 400, 1]], np.float32),
}
RPN_INPUTS = inputs(**{name: value.shape for name, value in RPN.items()})
ANCHORS = "ratio: [0.5, 1, 2] scale: [8, 16, 32]"


def proposal(text, tops="rois"):
    return layer("Proposal", f"proposal_param {{ {text} }}", "scores deltas info", tops)


def python_proposal(text):
    param = f'module: "rpn.proposal_layer" layer: "ProposalLayer" param_str: "{text}"'
    return layer("Python", f"python_param {{ {param} }}", "scores deltas info", "rois")


def test_proposal(tmp_path):
    text = "feat_stride: 8 base_size: 10 ratio: [0.4, 1, 3] scale: [3, 4, 9] nms_thresh: 0.5"
    text += " pre_nms_topn: 900 post_nms_topn: 50 min_size: 0"
    rois, scores = load(tmp_path, RPN_INPUTS + proposal(text, "rois s")).run(RPN)
    assert_close(rois, run_opencv(tmp_path, RPN)[0], atol=1e-3)
    assert scores.shape == (50, 1) and scores[0] == RPN["scores"][:, 9:].max()
    assert (np.diff(scores, axis=0) <= 0).all()


@pytest.mark.parametrize(
    ("text", "anchors"),
    [
        ("'feat_stride': 16", ANCHORS),
        (
            r"'feat_stride': 16 \n'scales': !!python/tuple [4, 8, 16]",
            "ratio: [0.5, 1, 2] scale: [4, 8, 16]",
        ),
    ],
)
def test_the_python_layer_of_the_published_networks(tmp_path, text, anchors):
    (rois,) = load(tmp_path, RPN_INPUTS + python_proposal(text)).run(RPN)
    write(tmp_path, RPN_INPUTS + proposal(anchors))
    assert len(rois) > 50
    assert_close(rois, run_opencv(tmp_path, RPN)[0][: len(rois)], atol=1e-3)


@pytest.mark.parametrize("scales", [[2], [2, 3]])
def test_small_proposals_are_dropped(tmp_path, scales):
    """OpenCV ignores min_size."""
    feeds = RPN | {"info": np.array([[320, 400, *scales]], np.float32)}
    shapes = inputs(**{name: value.shape for name, value in feeds.items()})
    text = "nms_thresh: 1 post_nms_topn: 6000 min_size: "
    every, large = (load(tmp_path, shapes + proposal(text + n)).run(feeds)[0] for n in ("0", "60"))
    sizes = every[:, 3:] - every[:, 1:3] + 1
    assert 0 < len(large) < len(every) == 9 * 20 * 25
    assert_close(large, every[(sizes >= 60 * np.array(scales[::-1])).all(1)])


def test_the_head_of_faster_r_cnn_takes_any_number_of_regions(tmp_path):
    feeds = RPN | {"x": random(1, 4, 20, 25)}
    net = RPN_INPUTS + inputs(x=feeds["x"].shape) + proposal(f"{ANCHORS} post_nms_topn: 20")
    pool = "roi_pooling_param { pooled_h: 2 pooled_w: 2 spatial_scale: 0.0625 }"
    net += layer("ROIPooling", pool, "x rois", "pooled")
    net += layer("InnerProduct", "inner_product_param { num_output: 5 }", "pooled", "logits")
    net += layer("Softmax", "loss_param { ignore_label: -1 normalize: true }", "logits")
    model = load(tmp_path, net, {"logits": [random(5, 16), random(5)]})
    assert_close(model.run(feeds), run_opencv(tmp_path, feeds))
    assert model.run(feeds | {"info": RPN["info"] * np.float32([1, 1, 99])})[0].shape == (0, 5)


def test_refusals(tmp_path):
    net, _ = detector("")
    with refused('layer "y" (DetectionOutput)', "45 priors and 5 classes", "[2,225]"):
        load(tmp_path, net.replace("num_classes: 4", "num_classes: 5"))
    with refused("objectness_score", code="UNSUPPORTED"):
        load(tmp_path, detector("objectness_score: 0.01")[0])
    with refused('layer "priors" (PriorBox)', "1 min_size and 2 max_size"):
        load(tmp_path, net.replace("clip:", "max_size: [20, 30] clip:"))
    with refused('layer "rois" (Proposal)', "3 anchors"):
        load(tmp_path, RPN_INPUTS + proposal("ratio: 1"))
    with refused("param_str", '"ratios"', code="UNSUPPORTED"):
        load(tmp_path, RPN_INPUTS + python_proposal("'feat_stride': 16, 'ratios': [1]"))
    with pytest.raises(openatc.Error, match="Python"):
        load(tmp_path, RPN_INPUTS + python_proposal("").replace("rpn.", "my."))
